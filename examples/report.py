"""Two phases in a loop, with an artifact at the end."""

from pydantic import BaseModel

from workyard import App, Context, Finish, Goto

app = App()


class Report(BaseModel):
    topic: str
    sections: list[str] = []


report = app.workflow("report", state=Report)


@report.phase(timeout=60)
def write(state: Report, ctx: Context) -> None:
    state.sections.append(f"## {state.topic}, part {len(state.sections) + 1}")


@report.phase()
def review(state: Report, ctx: Context) -> Goto | Finish:
    if len(state.sections) < 3:
        return Goto("write")
    ctx.save_artifact("report.md", "\n\n".join(state.sections))
    return Finish(output={"sections": len(state.sections)})
