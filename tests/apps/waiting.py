"""Jobs that spend their time waiting, for the async pool."""

import asyncio
import threading
import time

from tests.harness.ledger import Ledger
from workyard import App, Context, ToolContext

app = App(builtins=["agent"])
arrived = []


@app.tool(timeout=120)
async def meet(count: int) -> int:
    arrived.append(1)
    while len(arrived) < count:
        await asyncio.sleep(0.05)
    return threading.active_count()


@app.function
async def crowd(ctx: Context, count: int) -> int:
    return (await ctx.aio.gather([(meet, {"count": 2 * count})] * 2))[0]


@app.tool(capacity=1)
async def hang(ctx: ToolContext) -> None:
    Ledger().write("began", job=ctx.job_id)
    try:
        await asyncio.Event().wait()
    finally:
        Ledger().write("unwound", job=ctx.job_id)


@app.function
async def stuck(ctx: Context) -> None:
    await ctx.aio.call(hang)


@app.function(timeout=1)
async def late(ctx: Context) -> None:
    await hang(ctx)


@app.tool
def at_gate(ctx: ToolContext) -> str:
    Ledger().write("began", job=ctx.job_id)
    Ledger().pass_gate("sync")
    return threading.current_thread().name


@app.function
def plain(ctx: Context) -> str:
    return ctx.call(at_gate)


@app.function
async def mixed(ctx: Context) -> str:
    return await ctx.aio.call(at_gate)


@app.function
async def gated(ctx: Context) -> int:
    Ledger().write("began", job=ctx.job_id)
    await asyncio.to_thread(Ledger().pass_gate, "async")
    return ctx.attempt


@app.function
def count(ctx: Context, to: int) -> int:
    """Count, and wait at the end."""
    ctx.progress(1, to, "pages")
    Ledger().pass_gate("count")
    return to


@app.function
def asks(ctx: Context) -> str:
    return ctx.ask("Who?")


@app.function
async def rude() -> None:
    while not Ledger().read("enough"):
        time.sleep(0.05)
