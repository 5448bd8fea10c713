"""Writes the dump of the current stored format: `python -m tests.formats.dump`.

Run it once, when `FORMAT` is raised. A dump that has been released is never written again.
"""

import json
from contextlib import closing
from pathlib import Path

from pydantic import BaseModel

from tests.harness.model_server import ModelServer, call, calls
from tests.harness.server import Server
from tests.harness.stepped import RealYard
from workyard import App, FatalError, Finish, Goto, ToolContext
from workyard.orchestrator.execution.step import Step
from workyard.store.keys import FORMAT

READERS = {"string": ["GET"], "hash": ["HGETALL"], "set": ["SMEMBERS"], "list": ["LRANGE", 0, -1]}
READERS |= {"zset": ["ZRANGE", 0, -1, "WITHSCORES"], "stream": ["XRANGE", "-", "+"]}
WRITERS = {"string": "SET", "hash": "HSET", "set": "SADD", "list": "RPUSH", "zset": "ZADD"}


class Order(BaseModel):
    then: str = ""
    receipt: str = ""


def make_app(effects, *, broken=False):
    app = App()
    app.group("dock", slots=["north"])

    @app.tool
    def charge(ctx: ToolContext) -> str:
        effects.append("charge")
        return "receipt №1"

    @app.tool(group="dock", confirm=True)
    def ship(ctx: ToolContext) -> str:
        effects.append("ship")
        return f"from {ctx.slot}"

    order = app.workflow("order", state=Order)

    @order.phase
    def pay(state, ctx):
        state.receipt = ctx.call_tool("charge")
        ctx.save_artifact("receipt.bin", bytes([0, 255]))
        ctx.note("Paid.")
        if state.then == "fail" and broken:
            raise FatalError("The warehouse is closed.")
        if state.then in ("ship", "ask"):
            return Finish(ctx.call_tool("ship") if state.then == "ship" else ctx.ask("Where to?"))
        if state.then == "split":
            return Finish([child.output for child in ctx.wait([ctx.start("order", {"then": "ask"})])])
        return Goto("close", after=3600 if state.then == "sleep" else None)

    @order.phase
    def close(state, ctx):
        return Finish(state.receipt)

    return app


def start_a_job_in_every_state(yard, model):
    jobs = {"completed": yard.run("order", idempotency_key="first", labels={"team": "ops"})}
    for name, then in [
        ("failed", "fail"),
        ("timer", "sleep"),
        ("confirm", "ship"),
        ("lock", "ship"),
        ("parent", "split"),
    ]:
        jobs[name] = yard.start("order", {"then": then})
    model.script(calls(call("charge")), calls(call("ship")))
    jobs["agent"] = yard.start("agent", {"goal": "Charge for the crate, then ship it."})
    jobs["diagram"] = yard.manager.start("diagram", {"text": "Cart -> Checkout -> Warehouse -> Carrier"})
    yard.work(steps=3)
    jobs["running"], jobs["queued"] = yard.manager.start("order"), yard.manager.start("order")
    workflow = yard._runner.registry.workflows["order"]
    assert Step(yard._store, jobs["running"].id, 1, None).claim(workflow, workflow.phases["pay"], "gone") == "claimed"
    return {name: job.id for name, job in jobs.items()}


def as_text(value):
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else [as_text(item) for item in value]


def restore(store, keys):
    for key, (kind, value) in keys.items():
        if kind == "stream":
            commands = [["XADD", key, entry_id, *fields] for entry_id, fields in value]
        else:
            commands = [[WRITERS[kind], key, *([value] if kind == "string" else value[:: -1 if kind == "zset" else 1])]]
        for command in commands:
            store.send(tuple(word.encode(errors="surrogateescape") for word in command))


def main():
    with (
        closing(Server()) as server,
        closing(ModelServer()) as model,
        RealYard(make_app([], broken=True), server, **model.settings) as yard,
    ):
        jobs, keys = start_a_job_in_every_state(yard, model), {}
        for key in sorted(server.client.keys()):
            kind = server.client.type(key)
            command, *arguments = READERS[kind]
            keys[key] = kind, as_text(yard._store.send((command, key, *arguments)))
        lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in keys.items())
        head = json.dumps({"time": server.client.time()[0] + 1, "jobs": jobs})[:-1]
    Path(__file__).with_name(f"format-{FORMAT}.json").write_text(f'{head}, "keys": {{\n{lines}\n}}}}\n')


if __name__ == "__main__":
    main()
