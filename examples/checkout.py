"""An order as a saga: reserve, charge, wait three days for the bank, ship, and undo it all on failure or cancel.

The shop is an SQLite file that stands in for a warehouse, a payment provider and a carrier.
"""

import os
import sqlite3
from contextlib import closing
from datetime import datetime

from pydantic import BaseModel

from workyard import App, Context, Retry, ToolContext

app = App(builtins=[])
CARD_LIMIT = 100_000
DAY = 24 * 60 * 60


class CardDeclined(Exception):
    pass


class Payment(BaseModel):
    id: str


class Confirmation(BaseModel):
    ref: str


class Receipt(BaseModel):
    order: str
    payment: str
    ref: str
    label: str
    at: datetime


def shop(statement: str, *values: object) -> list[tuple[str, ...]]:
    with closing(sqlite3.connect(os.environ.get("SHOP_DB", "shop.db"), timeout=30)) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS book (key TEXT UNIQUE, ref TEXT, what TEXT)")
        return database.execute(statement, values).fetchall()


def book(what: str, order: str, ctx: ToolContext) -> None:
    """As a provider does, it ignores a request whose idempotency key it has seen."""
    shop("INSERT OR IGNORE INTO book VALUES (?, ?, ?)", ctx.idempotency_key, order, what)


def history(order: str) -> list[str]:
    return [what for (what,) in shop("SELECT what FROM book WHERE ref = ? ORDER BY rowid", order)]


def reverse(what: str, opposite: str, order: str, ctx: ToolContext) -> None:
    """It does nothing if there is nothing to reverse, so it can be registered before the call that it undoes."""
    past = history(order)
    if past.count(what) > past.count(opposite):
        book(opposite, order, ctx)


@app.tool(idempotent=True)
def reserve(order: str, ctx: ToolContext) -> None:
    book("reserve", order, ctx)


@app.tool(idempotent=True)
def release(order: str, ctx: ToolContext) -> None:
    reverse("reserve", "release", order, ctx)


@app.tool(idempotent=True, retry=Retry(attempts=5, never=[CardDeclined]))
def charge(order: str, cents: int, ctx: ToolContext) -> Payment:
    if cents > CARD_LIMIT:
        raise CardDeclined(f"The card cannot pay {cents} cents.")
    book("charge", order, ctx)
    return Payment(id=f"pay-{order}")


@app.tool(idempotent=True, retry=Retry(attempts=10))
def refund(order: str, ctx: ToolContext) -> None:
    reverse("charge", "refund", order, ctx)


@app.tool(idempotent=True, retry=Retry(attempts=5))
def ship(order: str, ctx: ToolContext) -> str:
    book("ship", order, ctx)
    return f"label-{order}"


@app.tool(idempotent=True)
def recall(order: str, ctx: ToolContext) -> None:
    reverse("ship", "recall", order, ctx)


@app.function()
def checkout(order: str, cents: int, ctx: Context, patience: float = 3 * DAY, cooling_off: float = 3600) -> Receipt:
    ctx.compensate(release, {"order": order})
    ctx.call(reserve, order)
    ctx.compensate(refund, {"order": order})
    payment = ctx.call(charge, order, cents)
    paid = ctx.receive("paid", timeout=patience, model=Confirmation)
    ctx.sleep(cooling_off)
    ctx.compensate(recall, {"order": order})
    label = ctx.call(ship, order)
    return Receipt(order=order, payment=payment.id, ref=paid.ref, label=label, at=ctx.now())
