"""The storm's jobs in Workyard."""

import random
from concurrent.futures import ThreadPoolExecutor

from pydantic import BaseModel, create_model

from benchmarks.apps import storm_work as work
from workyard import App, Goto, TransientError

app = App(builtins=[])
app.group("gpus", capacity=work.CAPACITIES["gpu"])


@app.tool()
def charge(job: str) -> str:
    """Not idempotent."""
    work.charge(job)
    return work.receipt_of(job)


@app.tool(capacity=work.CAPACITIES["trainer"], idempotent=True)
def trainer() -> None:
    """Runs a subprocess."""
    work.train()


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
    receipts: dict[str, str] = {}


FIELDS = {f"since_{number}": (str, "") for number in range(1, work.release() + 1)}
mixed = app.workflow("mixed", state=create_model("State", __base__=State, **FIELDS))


@mixed.phase()
def first(state, ctx):
    with work.running(state.name, state.trail, state.pause):
        for name in FIELDS:
            setattr(state, name, state.name)
        return Goto("middle", after=0.2) if state.flavor == "timer" else None


@mixed.phase()
def middle(state, ctx):
    with work.running(state.name, state.trail, state.pause):
        if state.flavor == "charge":
            ctx.call_tool("charge", {"job": state.name})
        elif state.flavor == "pair":
            payers = random.sample(work.payers(state.name), 2)
            with ThreadPoolExecutor(2) as pool:
                receipts = pool.map(lambda payer: ctx.call_tool("charge", {"job": payer}), payers)
                state.receipts = dict(zip(payers, receipts, strict=True))
            if ctx.attempt == 1:
                raise TransientError("The calls are replayed, perhaps in the other order.", code="NETWORK_ERROR")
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
