"""Tools that write in the ledger when they begin and end, so that a test need not take Redis's word for it."""

import time
from typing import Any

from pydantic import BaseModel

from tests.harness.ledger import Ledger
from workyard import App, Finish, ToolContext

app = App(builtins=["tool"])
app.group("screen", capacity=1)
app.group("gpu", slots=["cuda:0", "cuda:1"])

TOOLS = {
    "map": {"capacity": 1, "group": "screen", "idempotent": True},
    "film": {"capacity": 1, "group": "screen", "confirm": lambda risky: risky},
    "song": {"capacity": 2},
    "train": {"group": "gpu"},
    "charge": {"capacity": 3, "lock_key": lambda customer: customer},
    "weather": {"idempotent": True},
}


def add(name):
    @app.tool(name=name, **TOOLS[name])
    def tool(
        ctx: ToolContext, customer: str = "", risky: bool = False, gate: str | None = None, doomed: bool = False
    ) -> str:
        """The first run of a `doomed` call waits to be killed."""
        ledger = Ledger()
        call = {"tool": name, "call": ctx.idempotency_key, "job": ctx.job_id}
        doomed = doomed and not ledger.read("began", **call)
        ledger.write("began", slot=ctx.slot, customer=customer, token=ctx.fencing_token, doomed=doomed, **call)
        ctx.log("Working")
        if doomed or gate:
            ledger.pass_gate("never" if doomed else gate)
            time.sleep(0.01)
        ledger.write("ended", **call)
        return name


for name in TOOLS:
    add(name)


@app.tool(capacity=1, timeout=0.2)
def hang() -> None:
    Ledger().write("hanging")
    Ledger().pass_gate("never")


class Errand(BaseModel):
    calls: list[tuple[str, dict[str, Any]]] = []
    hold: str | None = None
    ask: str | None = None


@app.workflow("errand", state=Errand).phase()
def run(state, ctx):
    if state.ask:
        return Finish(ctx.ask(state.ask))
    if state.hold:
        with ctx.hold(state.hold):
            return Finish([ctx.call_tool(*call) for call in state.calls])
    return Finish([ctx.call_tool(*call) for call in state.calls])
