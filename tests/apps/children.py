"""A kind that grows any tree of jobs on request, and writes each run in the ledger."""

import os
import signal

from pydantic import BaseModel

from tests.harness.ledger import Ledger
from workyard import App, FatalError, Finish
from workyard.reference import add_reference_setup
from workyard.store.store import Store

app = App(builtins=["tool"])
add_reference_setup(app, observe=lambda what, tool, ctx: Ledger().write(what, job=ctx.job_id))


class Node(BaseModel):
    name: str = "root"
    children: list["Node"] = []
    wait: bool = True
    stall_after: int | None = None
    """Stop at the gate "starting" once this many children are started."""
    gate: str | None = None
    ask: bool = False
    play: float | None = None
    fail: bool = False
    """Fail until the gate "mended" is open."""
    partial: bool = False


def leaves(count, **fields):
    return [{"name": f"leaf {n}", **fields} for n in range(count)]


@app.workflow("node", state=Node).phase
def grow(state, ctx):
    ledger = Ledger()
    ledger.write("run", name=state.name, job=ctx.job_id)
    ids = []
    for child in state.children:
        ids.append(ctx.start("node", child))
        if len(ids) == state.stall_after:
            ledger.write("stalled")
            ledger.pass_gate("starting")
    results = ctx.wait(ids) if state.wait else []
    if state.gate:
        ledger.pass_gate(state.gate)
    if state.ask:
        ctx.ask("Go on?")
    if state.play is not None:
        ctx.call_tool("SongTool", {"title": state.name, "seconds": state.play})
    if state.fail and not (ledger.folder / "gate-mended").exists():
        raise FatalError(f"{state.name} broke.", code="BROKE")
    outputs = [result.output or result.error.code for result in results]
    return Finish(outputs or state.name, partial=state.partial)


def run_or_die(store, script, run=Store.run, /, **arguments):
    """Take the whole worker down right after the script that woke a parent, and lose the parent's message with it."""
    reply = run(store, script, **arguments)
    if script == "steps/commit" and store.send(("DEL", store.key.message_list("node", 2))):
        os.killpg(os.getppid(), signal.SIGKILL)
    return reply


if os.environ.get("DIE_BEFORE_WAKING_PARENT"):
    Store.run = run_or_die
