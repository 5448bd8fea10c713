"""A small kind for the command line's tests."""

from pydantic import BaseModel

from workyard import App, FatalError, Finish

app = App(builtins=[])
print("what an app prints as it is imported is not a record")


class Note(BaseModel):
    text: str


@app.workflow("note", state=Note).phase()
def write(state, ctx):
    ctx.log(state.text)
    if state.text == "fail":
        raise FatalError("It was asked to.", code="ASKED")
    ctx.save_artifact("note.txt", state.text)
    return Finish(state.text.upper(), partial=state.text == "partial")
