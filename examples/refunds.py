"""Refund an order: a small sum goes through by itself, and a large one waits for a person.

    workyard run refund A-1002 --app examples.refunds:app

The shop and its payment provider are stand-ins, and no money moves. See docs/how-to/approvals.md.
"""

from typing import Annotated

from pydantic import BaseModel, Field

from workyard import App, Context, FatalError, Finish, ToolContext, ToolRejected

APPROVAL_ABOVE_CENTS = 5000

app = App()


class Order(BaseModel):
    customer: str
    cents: int


ORDERS = {
    "A-1001": Order(customer="ada@example.com", cents=1900),
    "A-1002": Order(customer="ada@example.com", cents=24900),
}


class Payment(BaseModel):
    reference: str
    cents: int


@app.tool(idempotent=True)
def find_order(order_id: str) -> Order | None:
    """Look up an order."""
    return ORDERS.get(order_id)


@app.tool(
    capacity=4,
    rate="60/m",
    lock_key=lambda customer: customer,
    confirm=lambda cents: cents > APPROVAL_ABOVE_CENTS,
    hold_while_confirming=False,  # other refunds go on while a person decides
    on_reject="raise",
    timeout=30,
)
def pay_refund(customer: str, cents: Annotated[int, Field(gt=0)], ctx: ToolContext) -> Payment:
    """Send money back to a customer."""
    ctx.log("Paying", customer=customer, cents=cents)
    # A real provider takes this key too, and then pays once even if a person retries an unknown outcome.
    return Payment(reference=ctx.idempotency_key, cents=cents)


@app.tool
def send_email(to: str, text: str, ctx: ToolContext) -> None:
    """Write to a customer."""
    ctx.log("Sending", to=to, text=text)


class Refund(BaseModel):
    order_id: str
    order: Order | None = None
    message: str = ""


class Request(BaseModel):
    order_id: str


refund = app.workflow(
    "refund", state=Refund, input=Request, init=lambda request: Refund(order_id=request.order_id), text_field="order_id"
)


@refund.phase()
def look_up(state: Refund, ctx: Context) -> None:
    found = ctx.call_tool("find_order", {"order_id": state.order_id})
    if found is None:
        raise FatalError(f"There is no order {state.order_id!r}.", code="UNKNOWN_ORDER")
    state.order = Order(**found)


@refund.phase()
def pay(state: Refund, ctx: Context) -> None:
    try:
        payment = ctx.call_tool("pay_refund", {"customer": state.order.customer, "cents": state.order.cents})
    except ToolRejected:
        state.message = ctx.ask(f"Order {state.order_id} is not refunded. What should the customer be told?")
    else:  # the approver may have changed the sum, so the payment has the last word
        state.message = f"We have refunded ${payment['cents'] / 100:.2f} for order {state.order_id}."


@refund.phase()
def tell(state: Refund, ctx: Context) -> Finish:
    ctx.call_tool("send_email", {"to": state.order.customer, "text": state.message})
    return Finish(state.message)
