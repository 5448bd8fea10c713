"""What the demo's workers run: the reference setup, and one kind. Devices and steps write in the ledger."""

import os
import secrets
from typing import Literal

from workyard import Context, ToolContext
from workyard.demo.errands import TRIP, Errand
from workyard.demo.ledger import Entry, Ledger
from workyard.orchestrator.definitions.registry import Registry
from workyard.reference import add_reference_setup
from workyard.schemas.settings import load_settings


def _observe(what: Literal["began", "ended"], tool: str, ctx: ToolContext) -> None:
    ledger, job = Ledger(load_settings().home), ctx.labels["name"]
    # However slow the machine, the call that is to be interrupted lasts until it is.
    while (what, job, tool) == ("ended", TRIP.name, "NavTool") and not ledger.read("killed") and not ctx.canceled:
        ctx.sleep(0.1)
    ledger.write(Entry(what, job, tool, os.getppid()))


def _stamp(state: Errand, phase: str) -> None:
    """Mark the state with this very run, so that later steps show which runs were committed."""
    Ledger(load_settings().home).write(Entry("step", state.name, worker=os.getppid(), stamps=state.stamps))
    state.stamps.append((phase, secrets.token_hex(4)))


app = Registry()  # an App would read the user's settings, for its built-in tools
add_reference_setup(app, observe=_observe)
errand = app.workflow("errand", state=Errand)


@errand.phase
def use_devices(state: Errand, ctx: Context) -> None:
    _stamp(state, "use_devices")
    for call in state.calls:
        ctx.call_tool(call.tool, call.args | {"seconds": call.seconds})


@errand.phase
def sign_off(state: Errand, ctx: Context) -> None:
    _stamp(state, "sign_off")
