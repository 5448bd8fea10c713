"""Kinds whose jobs belong to tenants, for the benchmarks of keys, schedules and bulk actions."""

import time

from pydantic import BaseModel

from benchmarks.apps.shape import PHASES
from tests.harness.ledger import Ledger
from workyard import App, FatalError, TransientError

LIMITS = {"ordered": 1, "limited": 3}

app = App(builtins=[])


class State(BaseModel):
    tenant: str = ""
    text: str = ""
    count: int = 0
    pause: float = 0
    number: int = 0
    flaky: bool = False


def count(state, ctx):
    state.count += 1


for prefix, options in {"unkeyed": {}, "keyed": {"key": "tenant", "concurrency": 4}}.items():
    for phases in (1, PHASES):
        workflow = app.workflow(f"{prefix}-{phases}", state=State, **options)
        for number in range(phases):
            workflow.phase(name=f"phase{number}")(count)


@app.workflow("noted", state=State, key="tenant").phase
def note(state, ctx):
    Ledger().write("begin", tenant=state.tenant)
    time.sleep(state.pause)


def work(state, ctx, last=False):
    ledger, job = Ledger(), {"tenant": state.tenant, "number": state.number}
    ledger.write("begin", **job)
    if state.flaky and ctx.attempt == 1:
        raise TransientError("The first attempt always fails.", code="NETWORK_ERROR")
    time.sleep(state.pause)
    ledger.write("done" if last else "end", **job)


for kind, limit in LIMITS.items():
    workflow = app.workflow(kind, state=State, key="tenant", concurrency=limit)
    workflow.phase(name="first")(lambda state, ctx: work(state, ctx))
    workflow.phase(name="last")(lambda state, ctx: work(state, ctx, last=True))


@app.workflow("ticked", state=State, key="tenant").phase
def tick(state, ctx):
    Ledger().write("tick", schedule=state.tenant, due=round(1000 * ctx.scheduled_for.timestamp()), job=ctx.job_id)


@app.workflow("failing", state=State, key="tenant").phase
def fail(state, ctx):
    raise FatalError("It always fails.", code="OUT_OF_ORDER")
