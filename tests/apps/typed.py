"""For mypy, which in strict mode also reports an `ignore` that was not needed."""

from typing import assert_type

from workyard import App, Context, ToolContext

app = App(builtins=[])


@app.tool()
def plain(order: str, cents: int = 0) -> int:
    return cents


@app.tool()
async def first(ctx: ToolContext, order: str) -> str:
    return order


@app.tool()
def last(order: str, cents: int, ctx: ToolContext) -> float:
    return cents


@app.function()
def blocking(ctx: Context) -> None:
    assert_type(ctx.call(plain, "a", cents=1), int)
    assert_type(ctx.call(first, order="a"), str)
    assert_type(ctx.call(last, "a", 1), float)
    assert_type(ctx.once(plain, "a"), int)
    assert_type(ctx.receive("paid", model=int), int)
    ctx.call(plain, 1)  # type: ignore
    ctx.call(plain, "a", cnets=1)  # type: ignore
    ctx.call(first)  # type: ignore
    ctx.call(last, "a", "b")  # type: ignore
    ctx.call(last, "a")  # type: ignore


@app.function()
async def awaiting(ctx: Context) -> None:
    assert_type(await ctx.aio.call(plain, "a"), int)
    assert_type(await ctx.aio.call(first, "a"), str)
    assert_type(await ctx.aio.call(last, "a", 1), float)
    await ctx.aio.call(last, 1, 1)  # type: ignore
