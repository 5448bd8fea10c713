"""Jobs in the middle of every kind of wait, written with the first release's names alone.

`format-1-waits.json` is what that release stored for them. In a checkout of it: `python PATH/waits.py OUTPUT`.
"""

import itertools
import json
import sys
from contextlib import closing
from pathlib import Path

from pydantic import BaseModel

from tests.formats.dump import READERS, as_text
from tests.harness.server import Server
from tests.harness.stepped import RealYard
from workyard import App, FatalError, Finish, ToolContext, ToolError, TransientError

CLOCK = itertools.count()


class Job(BaseModel):
    name: str = ""


def make_app(effects, *, before=None):
    """`before` is for the first release: a function that puts the clock forward."""
    app = App(builtins=[])
    app.group("dock", slots=["north"])

    def do(what: str, at: int = 0) -> str:
        effects.append(what)
        return f"did {what}"

    app.tool(do)
    app.tool(name="edit", lock_key=lambda what: what, confirm=True)(do)
    app.tool(name="rated", rate="1/h")(do)

    @app.tool(group="dock")
    def load(ctx: ToolContext, what: str) -> str:
        return f"{do(what)} at {ctx.slot}"

    @app.tool
    def refuse() -> None:
        effects.append("refuse")
        raise ValueError("No.")

    @app.tool
    def cut_off() -> str:
        if before:
            before(6)
        return do("cut off")

    def call(ctx, what, tool="do"):
        return ctx.call_tool(tool, {"what": what, "at": next(CLOCK) + 1000 * (not before)})

    def kind(function, **options):
        app.workflow(function.__name__, state=Job).phase(**options)(function)

    @kind
    def holding(state, ctx):
        with ctx.hold("dock", timeout=3000):
            first = ctx.call_tool("load", {"what": f"{state.name} 1"})
            return Finish([first, ctx.ask("More?"), ctx.call_tool("load", {"what": f"{state.name} 2"})])

    @kind
    def handler(state, ctx):
        try:
            ctx.call_tool("refuse")
        except ToolError:
            return Finish([call(ctx, "apology"), ctx.ask("Sorry?"), call(ctx, "refund")])

    @kind
    def own_handler(state, ctx):
        try:
            raise KeyError(call(ctx, "before"))
        except KeyError:
            inside = [call(ctx, "inside"), ctx.ask("One?")]
        return Finish([*inside, ctx.ask("Two?"), call(ctx, "after")])

    @kind
    def backoff(state, ctx):
        try:
            if before:
                raise TransientError("Busy.", retry_after=900)
        except TransientError:
            call(ctx, "warning")
            raise
        return Finish(call(ctx, "order"))

    @kind
    def keyed(state, ctx):
        return Finish(ctx.call_tool("edit", {"what": "page"}))

    @kind
    def rated(state, ctx):
        return Finish(call(ctx, state.name, "rated"))

    @kind
    def unknown(state, ctx):
        return Finish(ctx.call_tool("cut_off"))

    def slow(state, ctx):
        call(ctx, "slow")
        before(3)

    kind(slow, timeout=2, on_timeout=lambda state, ctx: Finish([call(ctx, "clean up"), ctx.ask("Late?")]))

    @kind
    def child(state, ctx):
        return Finish(ctx.ask("Who?"))

    @kind
    def parent(state, ctx):
        children = [ctx.start("child", {"name": name}) for name in "ab"]
        if before:
            raise FatalError("Not now.")
        return Finish([result.output for result in ctx.wait(children)])

    return app


def main():
    with closing(Server()) as server, RealYard(make_app([], before=lambda s: yard._pass_time(s)), server) as yard:
        names = "unknown slow holding holding handler own_handler backoff keyed keyed rated rated parent parent"
        jobs, keys = {}, {}
        for kind in names.split():
            name = f"second {kind}" if kind in jobs else kind
            jobs[name] = yard.start(kind, {"name": name}).id
        yard.answer(jobs["own_handler"], "reply", text="one")
        jobs["delayed"] = yard.start("child", delay=600).id
        for key in sorted(server.client.keys()):
            command, *arguments = READERS[kind := server.client.type(key)]
            keys[key] = kind, as_text(yard._store._commands((command, key, *arguments)))
        lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in keys.items())
        statuses = {name: yard.manager.status(job).status for name, job in jobs.items()}
        head = json.dumps({"time": server.client.time()[0] + yard._store.skew + 1, "jobs": jobs, "were": statuses})[:-1]
    Path(sys.argv[1]).write_text(f'{head}, "keys": {{\n{lines}\n}}}}\n')


if __name__ == "__main__":
    main()
