"""An app that reaches every state which the dashboard shows."""

import base64
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import AfterValidator, BaseModel, Field, SecretStr

from tests.harness.ledger import Ledger
from workyard import App, Context, FatalError, Finish, ToolContext, TransientError
from workyard.reference import add_reference_setup

app = App()
add_reference_setup(app)


@app.tool(confirm=True)
def refund(order: int, reason: str, notify: bool = True) -> dict[str, Any]:
    """Give a customer their money back."""
    return {"order": order, "reason": reason, "notify": notify}


@app.tool(timeout=0.2)
def charge(ctx: ToolContext) -> str:
    """Charge a card. The first try hangs, so that nobody knows how it ended."""
    if not Ledger().read("charge", job=ctx.job_id):
        Ledger().write("charge", job=ctx.job_id)
        ctx.sleep(60)
    return "Charged"


@app.tool()
def recite(gates: list[str], ctx: ToolContext) -> None:
    """Log twenty numbered lines, and twenty more after each gate."""
    for part, gate in enumerate([None, *gates]):
        if gate:
            Ledger().pass_gate(gate)
        for number in range(20 * part, 20 * part + 20):
            ctx.log(f"line {number}")


class Text(BaseModel):
    text: str


@app.workflow("interview", state=Text).phase()
def asking(state: Text, ctx: Context) -> Finish:
    return Finish(ctx.ask(state.text))


report = app.workflow("report", state=Text)


@report.phase()
def gathering(state: Text, ctx: Context) -> None:
    Ledger().write("gathering", job=ctx.job_id)
    ctx.log("Reading the sources", sources=3)
    if len(Ledger().read("gathering", job=ctx.job_id)) == 1:
        raise TransientError("The warehouse did not answer.", code="NETWORK_ERROR")


@report.phase()
def publishing(state: Text, ctx: Context) -> None:
    Ledger().write("publishing", job=ctx.job_id)
    if len(Ledger().read("publishing", job=ctx.job_id)) == 1:
        raise FatalError("The wiki refused the page.", code="AUTHENTICATION_FAILURE")


@app.workflow("parrot", state=Text).phase()
def repeating(state: Text, ctx: Context) -> None:
    """Put the text everywhere that a job can put text."""
    ctx.log(state.text, field=state.text)
    ctx.note(state.text)
    ctx._step.emit("agent.todos", {"todos": [{"content": state.text, "status": state.text}]})
    ctx._step.emit("model.called", {"text": state.text, "tool_calls": [{"name": state.text}]})
    ctx.ask(state.text)
    raise FatalError(state.text, code="PARROT")


class Script(BaseModel):
    events: list[tuple[str, dict[str, Any]]]
    times: int = 1


@app.workflow("emitter", state=Script).phase()
def emitting(state: Script, ctx: Context) -> None:
    for _ in range(state.times):
        for event_type, data in state.events:
            ctx._step.emit(event_type, data)


class Cities(BaseModel):
    cities: list[str]


@app.workflow("forecast", state=Cities).phase()
def fanning_out(state: Cities, ctx: Context) -> None:
    ctx.wait([ctx.start("tool", {"tool": "WeatherTool", "args": {"city": city}}) for city in state.cities])


class Attachment(BaseModel):
    name: str
    data: str


class Survey(BaseModel):
    """Has a field of every sort."""

    text: str = Field(description="What to look into.")
    depth: int = Field(default=2, ge=1)
    tone: Literal["plain", "formal"] = "plain"
    urgent: bool = False
    topics: list[str] = []
    extra: dict[str, Any] | None = None
    attachments: list[Attachment] = []


@app.workflow("survey", state=Survey).phase()
def keeping(state: Survey, ctx: Context) -> None:
    for attachment in state.attachments:
        ctx.save_artifact(attachment.name, base64.b64decode(attachment.data))


def _known(payee: str) -> str:
    if payee == "nobody":
        raise ValueError("there is no such payee")
    return payee


@app.tool(confirm=True)
def pay(payee: Annotated[str, AfterValidator(_known)], amount: Decimal) -> str:
    return f"{amount} to {payee}"


@app.tool(confirm=True, confirm_timeout=600)
def urgent() -> None: ...


@app.tool(lock_key=lambda account: account)
def reconcile(account: str, ctx: ToolContext) -> None:
    ctx.sleep(600)


@app.tool()
def release(order: str) -> None: ...


@app.function(key="tenant", concurrency=5)
def order(ctx: Context, tenant: str = "") -> Any:
    ctx.compensate(release, {"order": "A-1"})
    ctx.progress(1, 4, "Reserved")
    return ctx.receive("paid", timeout=3600)


@app.function()
def even(number: int) -> int:
    if number % 2:
        raise FatalError(f"{number} is odd.", code="ODD")
    return number


@app.function()
def evens(numbers: list[int], ctx: Context) -> None:
    ctx.wait([ctx.start(even, {"number": number}) for number in numbers])


class Card(BaseModel):
    by: Literal["card"]
    number: str


class Transfer(BaseModel):
    by: Literal["transfer"]
    account: UUID


class Guest(BaseModel):
    name: str
    age: int = Field(default=30, ge=0)
    friend: "Guest | None" = None


class Booking(BaseModel):
    day: date
    payment: Card | Transfer = Field(discriminator="by")
    arrival: datetime | None = None
    guests: list[Guest] = []
    meals: list[Literal["breakfast", "lunch", "dinner"]] = ["breakfast"]
    nights: int | None = 2
    tips: dict[str, Decimal] = {}
    spot: tuple[int, str] = (1, "north")


@app.workflow("booking", state=Booking).phase()
def keeping_it(state: Booking, ctx: Context) -> None: ...


app.schedule("nightly", even, {"number": 2}, cron="0 3 1 1 *")


@app.function()
def instalments(ctx: Context) -> list[Any]:
    return [ctx.receive("paid"), ctx.receive("paid")]


@app.function()
def signing(token: SecretStr, copies: int = 1000, sealed: bool = Field(default_factory=lambda: True)) -> str:
    return token.get_secret_value()[::-1]
