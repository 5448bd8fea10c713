import os

from workyard import App, Context

app = App(builtins=["agent"])
app.model("openai:scripted", token_rate=os.environ.get("BENCH_TOKEN_RATE"))


@app.tool
async def look_up(n: int) -> str:
    return f"entry {n}"


@app.function
def ask(text: str, ctx: Context) -> str:
    return ctx.model.complete(text, stream=True)
