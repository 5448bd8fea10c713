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


def act(state, ctx):
    Ledger().write("step", job=ctx.job_id)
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


@signals.task_received.connect
def received(request, **_):
    Ledger().write("received", job=request.args[0])


@signals.task_prerun.connect
def before_the_claim(args, **_):
    if args[0] == os.environ.get("TEST_SIGTERM_BEFORE"):
        os.killpg(0, signal.SIGTERM)
