"""Releases of one app, for deploys. `old` comes first."""

from pydantic import BaseModel

from tests.harness.ledger import Ledger
from workyard import App, Finish


class Order(BaseModel):
    cents: int = 0
    ask: bool = False
    trail: list[str] = []


class WithCurrency(Order):
    currency: str = "USD"


class Renamed(BaseModel):
    amount_cents: int = 0
    ask: bool = False
    trail: list[str] = []


def make(release, *, state=Order, phases=("take", "pack"), queue=None, was=None, **options):
    app = App(builtins=["tool"])

    def step(state, ctx):
        if state.ask and not state.trail:
            ctx.ask("Go on?")
        Ledger().write("step", job=ctx.job_id, release=release)
        state.trail.append(f"{ctx.phase}:{release}")

    order = app.workflow("order", state=state, queue=queue, **options)
    for name in phases:
        order.phase(name=name, was=(was or {}).get(name, ()))(step)
    app.workflow("use", state=Order).phase(name="call")(lambda state, ctx: Finish(ctx.call_tool("fresh")))
    return app


old = make("old")
new = make("new", state=WithCurrency, phases=("take", "check", "pack"))
new.tool(name="fresh")(lambda: "made")
moved = make("moved", queue="orders", phases=("accept", "pack"), was={"accept": ["take"]})
renamed = make("renamed", state=Renamed)
migrated = make("migrated", state=Renamed, version=2, migrate={1: lambda s: {"amount_cents": s.pop("cents", 0), **s}})
