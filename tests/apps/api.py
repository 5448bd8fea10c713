"""Kinds and tools for the tests of the HTTP service."""

from pydantic import BaseModel

from workyard import App, Finish

app = App(builtins=["tool"])
app.group("monitor", capacity=1)
SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><script>window.ran = true</script></svg>'


class Note(BaseModel):
    text: str = ""
    lines: int = 0
    fail: bool = False
    attachments: list[dict] = []


echo = app.workflow("echo", state=Note)


@echo.phase()
def write(state, ctx):
    for n in range(state.lines):
        ctx.log(f"line {n}")
    ctx.save_artifact("out/그림 1.svg", SVG)
    ctx.save_artifact("page.html", "<script>window.ran = true</script>")


@echo.phase()
def finish(state, ctx):
    if state.fail:
        raise ValueError("As asked")
    return Finish(state.text)


@app.workflow("ask", state=Note).phase()
def asking(state, ctx):
    return Finish(ctx.ask("What is your name?"))


@app.workflow("think", state=Note).phase()
def thinking(state, ctx):
    return Finish(ctx.model.complete(state.text))


@app.tool(group="monitor", confirm=True)
def show(title: str) -> str:
    """Show a title."""
    return title
