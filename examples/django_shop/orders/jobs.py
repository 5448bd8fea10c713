"""The shop's jobs. A worker finds this module by its name."""

from orders.models import Order
from orders.tasks import add_tax, send_receipt, write_invoice
from workyard import Context
from workyard.django import app

LARGE = 100_000


@app.tool(confirm=lambda order_id, cents: cents >= LARGE)
def charge(order_id: int, cents: int) -> None:
    """Take the payment. A large one waits for a person's approval."""
    Order.objects.filter(id=order_id).update(status="paid")


@app.function
def fulfil(ctx: Context, order_id: int, cents: int) -> str:
    """Charge for an order, write its invoice, and have the shop's own Celery worker send the receipt."""
    ctx.call(charge, order_id, cents)
    invoice = ctx.call_task(add_tax.s(cents) | write_invoice.s(order_id))
    return ctx.call_task(send_receipt.s(invoice, order_id), remote=True)
