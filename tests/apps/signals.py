"""Functions for the tests of signals, compensation and progress through the command line and HTTP."""

import math

from workyard import App, Context

app = App(builtins=[])


@app.tool()
def release(item: str) -> str:
    return item


@app.function()
def order(item: str, ctx: Context):
    ctx.compensate(release, {"item": item})
    ctx.progress(1, 4, "reserved")
    paid = ctx.receive("paid", timeout=3600)
    if paid == "declined":
        raise ValueError("Declined")
    return paid


@app.function()
def limits(ctx: Context, fail: bool = False):
    ctx.log("limit", most=math.inf)
    if fail:
        raise ValueError("As asked")
    return {"most": math.inf, "mean": math.nan}
