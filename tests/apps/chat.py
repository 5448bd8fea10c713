"""Kinds named as chat expects, which need no model and end at once."""

from pydantic import BaseModel

from workyard import App, Finish

app = App(builtins=[])


class Drawing(BaseModel):
    text: str


class Goal(BaseModel):
    goal: str


@app.workflow("diagram", state=Drawing).phase()
def draw(state, ctx):
    ctx.save_artifact("picture.svg", "<svg/>")


@app.workflow("agent", state=Goal).phase()
def think(state, ctx):
    if "explode" in state.goal:
        raise ValueError("It exploded")
    return Finish({"answer": f"Done: {state.goal}"})
