"""Kinds whose phases misbehave on request, and write each run in the ledger."""

import ctypes
import os
import signal
import time

from pydantic import BaseModel

from tests.harness.ledger import Ledger
from workyard import App, Finish

app = App(builtins=[])


class Script(BaseModel):
    """What the middle phase does."""

    gate: str | None = None
    sleep: float = 0
    hog: int = 0
    die: bool = False
    heed_cancel: bool = False
    trail: list[str] = []


def act(state, ctx, phase):
    Ledger().write(phase, job=ctx.job_id, attempt=ctx.attempt)
    state.trail.append(f"{phase}:{os.getpid()}")


three = app.workflow("three", state=Script)


@three.phase()
def first(state, ctx):
    act(state, ctx, "first")


@three.phase()
def middle(state, ctx):
    act(state, ctx, "middle")
    if state.die:
        os.kill(os.getpid(), signal.SIGKILL)
    if state.gate:
        Ledger().pass_gate(state.gate)
    if state.hog:
        ctypes.PyDLL(None).sleep(state.hog)  # PyDLL keeps the GIL through the call
    while state.heed_cancel and not ctx.canceled:
        time.sleep(0.02)
    time.sleep(state.sleep)
    Ledger().write("middle done", job=ctx.job_id)


@three.phase()
def last(state, ctx):
    act(state, ctx, "last")


def hang(state, ctx):
    act(state, ctx, "hang")
    ctx.save_artifact("draft.txt", "half")
    Ledger().pass_gate("hang")


def deliver_draft(state, ctx):
    return Finish(ctx.load_artifact("draft.txt").decode(), partial=True)


for name, action in {"fail": "fail", "continue": "continue", "partial": "partial", "custom": deliver_draft}.items():
    slow = app.workflow(f"slow_{name}", state=Script)
    slow.phase(timeout=1, on_timeout=action)(hang)
    slow.phase(last)

app.workflow("slow_job", state=Script, timeout=1).phase(hang)

single = app.workflow("single", state=Script)
single.phase(name="only")(lambda state, ctx: None)

renamed = App(builtins=[])
renamed.workflow("single", state=Script).phase(name="other")(lambda state, ctx: None)
