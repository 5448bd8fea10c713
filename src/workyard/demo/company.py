"""What `workyard demo --web` runs: a simulated company with tenants, GPU hosts, a shop and schedules."""

import random
import time
from decimal import Decimal

from pydantic import BaseModel

from workyard import Context, FatalError, Goto, ToolContext, TransientError
from workyard.orchestrator.definitions.registry import Registry
from workyard.workers.apps import add_builtins

app = Registry()  # an App would read the user's settings, for its built-in tools
add_builtins(app, ["diagram"])
app.group("gpu", per_host=True, order="fair")


@app.tool(group="gpu", slots=lambda gpus: gpus, idempotent=True)
def train(dataset: str, gpus: int, ctx: ToolContext) -> float:
    """Train on some GPUs of one host, and give the loss."""
    for epoch in range(random.randint(3, 9)):
        ctx.sleep(2)
        ctx.log(f"Epoch {epoch + 1} on {ctx.host}")
    if random.random() < 0.1:
        raise FatalError(f"{dataset} does not fit in the memory of {gpus} GPUs.", code="OUT_OF_MEMORY")
    return round(random.uniform(0.1, 0.6), 3)


@app.function(key="tenant", concurrency=3, text_field="dataset")
def finetune(dataset: str, ctx: Context, gpus: int = 1) -> float:
    """Fine-tune a model for a tenant."""
    return ctx.call(train, dataset, gpus)


class Report(BaseModel):
    title: str
    rows: int = 0
    drafts: int = 0
    url: str | None = None


report = app.workflow("report", state=Report, key="tenant", concurrency=2, text_field="title")


@app.tool(capacity=2, idempotent=True)
def warehouse(ctx: ToolContext) -> int:
    """Run a query. The warehouse takes two at once."""
    ctx.sleep(random.uniform(0.5, 2.5))
    if random.random() < 0.1:
        raise TransientError("The warehouse did not answer.", code="NETWORK_ERROR")
    return random.randint(100, 9000)


@report.phase
def querying(state: Report, ctx: Context) -> None:
    state.rows = ctx.call(warehouse)


@report.phase
def drafting(state: Report, ctx: Context) -> None:
    for page in range(4):
        ctx.progress(page + 1, 4, f"Page {page + 1}")
        time.sleep(0.2)
    state.drafts += 1


@report.phase
def reviewing(state: Report, ctx: Context) -> Goto | None:
    return Goto("drafting") if state.drafts < 3 and random.random() < 0.3 else None


@report.phase
def publishing(state: Report, ctx: Context) -> None:
    state.url = f"https://reports.example/{ctx.job_id[:8]}"


@app.tool(lock_key=lambda order: order, idempotent=True)
def stock(order: str, change: int, ctx: ToolContext) -> None:
    """Reserve an order's items, or put them back."""
    ctx.sleep(0.5)


@app.tool(idempotent=True)
def ship(order: str) -> str:
    """Hand an order to the carrier."""
    if random.random() < 0.25:
        raise FatalError("The carrier does not deliver to this address.", code="UNDELIVERABLE")
    return f"{order} is on its way"


@app.function(text_field="order")
def checkout(order: str, ctx: Context) -> str:
    """A saga: what it has reserved is put back if it fails or is canceled."""
    ctx.compensate(stock, {"order": order, "change": 1})
    ctx.call(stock, order, -1)
    ctx.receive("paid", timeout=600)
    return ctx.call(ship, order)


@app.tool(confirm=True)
def refund(order: str, amount: Decimal) -> str:
    """Give a customer their money back."""
    return f"Refunded {amount} for {order}"


@app.function(text_field="order")
def refunding(order: str, amount: Decimal, ctx: Context) -> str:
    """Ask a person whether to refund an order."""
    return ctx.call(refund, order, amount)


app.schedule("usage", "report", {"title": "Usage of the last half minute"}, every=30, labels={"tenant": "staff"})
app.schedule("weekly", "report", {"title": "Weekly summary"}, cron="0 9 * * MON", labels={"tenant": "staff"})
