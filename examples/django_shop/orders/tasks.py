"""The shop's Celery tasks, which know nothing of Workyard."""

from celery import shared_task
from django.db.models import F

from orders.models import Order


@shared_task
def add_tax(cents):
    return round(cents * 1.2)


@shared_task
def write_invoice(total, order_id):
    invoice = f"Order {order_id}: {total / 100:.2f} with tax"
    Order.objects.filter(id=order_id).update(invoice=invoice)
    return invoice


@shared_task
def send_receipt(invoice, order_id):
    """A real shop would send mail here."""
    Order.objects.filter(id=order_id).update(emails_sent=F("emails_sent") + 1)
    return f"Sent: {invoice}"
