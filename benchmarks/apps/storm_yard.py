"""The storm's jobs in Workyard."""

from pydantic import BaseModel

from benchmarks.apps import storm_work as work
from workyard import App, Goto, TransientError

app = App(builtins=[])
app.group("gpus", capacity=work.CAPACITIES["gpu"])


@app.tool()
def charge(job: str) -> None:
    """Not idempotent."""
    work.charge(job)


@app.tool(capacity=work.CAPACITIES["screen"], idempotent=True)
def screen() -> None:
    """Limited by its own capacity."""
    work.use("screen")


@app.tool(group="gpus", idempotent=True)
def gpu() -> None:
    """Limited by its group's."""
    work.use("gpu")


class State(BaseModel):
    name: str
    flavor: str
    pause: float
    trail: list[str] = []


mixed = app.workflow("mixed", state=State)


@mixed.phase()
def first(state, ctx):
    with work.running(state.name, state.trail, state.pause):
        return Goto("middle", after=0.2) if state.flavor == "timer" else None


@mixed.phase()
def middle(state, ctx):
    with work.running(state.name, state.trail, state.pause):
        if state.flavor == "charge":
            ctx.call_tool("charge", {"job": state.name})
        elif state.flavor in work.CAPACITIES:
            ctx.call_tool(state.flavor)
        elif state.flavor == "flaky" and ctx.attempt == 1:
            raise TransientError("The first attempt always fails.", code="NETWORK_ERROR")
        elif state.flavor == "parent":
            ctx.wait([ctx.start("mixed", {"name": work.child_of(state.name), "flavor": "charge", "pause": 0})])


@mixed.phase()
def last(state, ctx):
    with work.running(state.name, state.trail, state.pause):
        pass
