"""Workyard's kinds for speed and scale: five phases each, over 1 KB of state."""

import time

from pydantic import BaseModel

from benchmarks.apps.shape import PHASES
from workyard import App

app = App(builtins=[])


class State(BaseModel):
    text: str
    count: int = 0
    sleep: float = 0


def count(state, ctx):
    """Changes the state, as Workyard would otherwise skip the write that its peers make."""
    state.count += 1


def noop(state, ctx):
    pass


def sleep(state, ctx):
    time.sleep(state.sleep)


for function in (count, noop, sleep):
    workflow = app.workflow(function.__name__, state=State)
    for number in range(PHASES):
        workflow.phase(name=f"phase{number}")(function)

app.workflow("single", state=State).phase(count)
