"""Quick kinds that write each step in the ledger, as the worker's parent does for each message that it gets."""

import os
import signal
import time

from celery import Celery, signals
from pydantic import BaseModel

from tests.harness.ledger import Ledger
from workyard import App

app = App(builtins=[])


class Script(BaseModel):
    sleep: float = 0
    gate: str | None = None
    die_once: bool = False
    own_celery: bool = False
    signal: str | None = None
    text: str = ""
    steps: int = 0


def act(state, ctx):
    if state.signal:
        ctx.receive(state.signal)
    Ledger().write("step", job=ctx.job_id)
    state.steps += 1
    if state.die_once and len(Ledger().read("step", job=ctx.job_id)) == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    if state.own_celery:
        Celery("theirs", set_as_current=True)
    if state.gate:
        Ledger().pass_gate(state.gate)
    time.sleep(state.sleep)


for name in ("left", "right"):
    app.workflow(name, state=Script).phase(act)

pair = app.workflow("pair", state=Script)
pair.phase(name="first")(act)
pair.phase(name="second")(act)

five = app.workflow("five", state=Script)
for name in "abcde":
    five.phase(name=name)(act)

across = app.workflow("across", state=Script)
across.phase(name="here", queue="left")(act)
across.phase(name="there", queue="right")(act)


@signals.task_received.connect
def received(request, **_):
    Ledger().write("received", job=request.args[0])


@signals.task_prerun.connect
def before_the_claim(args, task, **_):
    Ledger().write("task", task=task.name)
    if args[0] == os.environ.get("TEST_SIGTERM_BEFORE"):
        os.killpg(0, signal.SIGTERM)


@signals.task_postrun.connect
def after_the_commit(**_):
    Ledger().write("done")
