"""Agents whose tools write each run in the ledger, and whose steps can be held just before they commit."""

import base64
import random
from dataclasses import replace

from tests.harness.ledger import Ledger
from workyard import App, ToolContext
from workyard.reference import add_reference_setup
from workyard.schemas.errors import TransientError

app = App(builtins=["agent", "planner"])


def observe(what, tool, ctx):
    Ledger().write(what, tool=tool, job=ctx.job_id)
    if "gated" in ctx.labels:
        Ledger().pass_gate(ctx.job_id)


add_reference_setup(app, observe=observe)


def ran(ctx, what):
    Ledger().write("ran", call=what, job=ctx.job_id)
    return f"did {what}"


@app.tool
def note(text: str, ctx: ToolContext) -> str:
    """Write a note."""
    return ran(ctx, text)


@app.tool(confirm=True, capacity=1)
def pay(to: str, ctx: ToolContext) -> str:
    return ran(ctx, f"pay {to}")


@app.tool(confirm=True, on_reject="raise")
def propose(ctx: ToolContext) -> str:
    return ran(ctx, "propose")


@app.tool(idempotent=True)
def read_page(number: int, ctx: ToolContext, size: int = 1024) -> str:
    """Its text is random, so that it does not compress."""
    hold_if_asked(ctx, f"page {number}")
    ran(ctx, f"page {number}")
    return base64.b64encode(random.Random(number).randbytes(size)).decode()[:size]


@app.tool(capacity=1)
def explode(ctx: ToolContext, transient: bool = False) -> str:
    ran(ctx, "explode")
    raise TransientError("Try later") if transient else RuntimeError("Boom")


app.agent("clerk", instructions="You are a clerk.", tools=[note, "pay"], model="openai:clerical", max_model_calls=3)
app.planner("hasty", instructions="You are in a hurry.", tools=["note"], max_model_calls=2)


def hold_if_asked(ctx, point):
    if ctx.labels.get("hold") == point:
        Ledger().write("held", job=ctx.job_id)
        Ledger().pass_gate("hold")


def holding_before_commit(function):
    def phase(state, ctx):
        move = function(state, ctx)
        hold_if_asked(ctx, f"step {ctx.step}")
        return move

    return phase


for workflow in app.workflows.values():
    for name, phase in workflow.phases.items():
        workflow.phases[name] = replace(phase, function=holding_before_commit(phase.function))
