"""Index a folder of documents: one child job each, on two named slots, merged into index.md.

    workyard run index examples/sample_documents --app examples.documents:app

See docs/how-to/child-jobs.md.
"""

import re
from collections import Counter
from pathlib import Path

from pydantic import BaseModel

from workyard import App, Context, FatalError, Finish, ToolContext

app = App(builtins=["tool"])
app.group("gpu", slots=["cuda:0", "cuda:1"])


class Analysis(BaseModel):
    words: int
    keywords: list[str]
    slot: str | None


@app.tool(group="gpu", idempotent=True)
def analyze(path: str, ctx: ToolContext) -> Analysis:
    """Find a document's keywords. Counting words stands in for a model that would run on the device `ctx.slot`."""
    words = re.findall(r"\w+", Path(path).read_text("utf-8-sig").lower())
    commonest = Counter(word for word in words if len(word) > 4).most_common(3)
    return Analysis(words=len(words), keywords=[word for word, _ in commonest], slot=ctx.slot)


class Index(BaseModel):
    """Index the .md and .txt files of a folder that the workers can read."""

    folder: str
    names: list[str] = []
    analyses: dict[str, Analysis] = {}


index = app.workflow("index", state=Index)


@index.phase
def list_folder(state: Index, ctx: Context) -> None:
    # A phase of its own: the next one runs again when it is woken, and must then see the same list.
    state.names = sorted(path.name for path in Path(state.folder).glob("*") if path.suffix.lower() in (".md", ".txt"))
    if not state.names:
        raise FatalError(f"There is no .md or .txt file in {state.folder}.", code="NO_DOCUMENTS")


@index.phase
def fan_out(state: Index, ctx: Context) -> None:
    paths = [str(Path(state.folder, name)) for name in state.names]
    children = [ctx.start("tool", {"tool": "analyze", "args": {"path": path}}) for path in paths]
    for name, result in zip(state.names, ctx.wait(children), strict=True):
        if result.error:
            ctx.note(f"{name} was left out: {result.error.message}")
        else:
            state.analyses[name] = Analysis(**result.output)


@index.phase
def merge(state: Index, ctx: Context) -> Finish:
    lines = [f"- {name}: {', '.join(found.keywords)} ({found.words} words)\n" for name, found in state.analyses.items()]
    ctx.save_artifact("index.md", "".join(["# Index\n\n", *lines]))
    output = {"documents": len(state.analyses), "words": sum(found.words for found in state.analyses.values())}
    return Finish(output, partial=len(state.analyses) < len(state.names))
