"""Kinds for faults of Redis itself."""

from tests.harness.ledger import Ledger
from workyard import App, Context, ToolContext

app = App(builtins=["tool"])


@app.tool(capacity=1)
def charge(ctx: ToolContext, gate: str | None = None) -> None:
    Ledger().write("charge", job=ctx.job_id)
    if gate:
        Ledger().pass_gate(gate)


@app.function()
def order(ctx: Context, gate: str | None = None, pad: str = "", first: str | None = None) -> int:
    if first:
        ctx.receive(first)
    ctx.call(charge, gate)
    ctx.save_artifact("pad.txt", pad)
    return len(pad)
