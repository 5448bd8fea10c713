"""Functions as kinds, and `ctx.call`, `once`, `now`, `sleep` and `progress`."""

import asyncio
import errno
import subprocess
import sys
import threading
import uuid
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pytest
from pydantic import BaseModel

from tests.harness.midway import FLAVORS, define, deploy, new_app
from workyard import Context, DefinitionError, Finish, InvalidInput, Retry, TransientError, UnknownKind
from workyard.schemas.errors import PhaseError


class Payment(BaseModel):
    id: str


class Receipt(BaseModel):
    order: str
    at: datetime
    label: str


class CardDeclined(Exception):
    def __init__(self, reason, code):
        super().__init__(reason)
        self.code = code


class Busy(TransientError):
    pass


@pytest.fixture(params=FLAVORS)
def flavor(request):
    return request.param


def test_an_order_flow_is_one_function(workyard):
    app, done = new_app(), []

    @app.tool(retry=Retry(attempts=5, never=[CardDeclined]))
    def charge(order: str, cents: int) -> Payment:
        done.append("charge")
        return Payment(id=f"p-{order}")

    @app.tool()
    def refund(payment: str) -> None:
        done.append(f"refund {payment}")

    def print_label(order):
        return f"label {order}"

    @app.function()
    def checkout(order: str, cents: int, ctx: Context) -> Receipt:
        payment = ctx.call(charge, order, cents)
        ctx.compensate("refund", {"payment": payment.id})
        assert ctx.receive("paid", timeout=3 * 86400) == {"ref": "x"}
        ctx.sleep(3600)
        return Receipt(order=order, at=ctx.now(), label=ctx.once(print_label, order))

    yard = workyard(app, crash_everywhere=True)
    job = yard.manager.start("checkout", {"order": "A-1", "cents": 4200}, idempotency_key="A-1")
    yard.manager.send(yard.manager.find("A-1").id, "paid", {"ref": "x"}, idempotency_key="event")
    assert yard.finish(job.id).output["label"] == "label A-1"
    assert yard.run(checkout, {"order": "A-2", "cents": 1}).error.code == "WAIT_TIMEOUT"
    assert done == ["charge", "charge", "refund p-A-2"]


def test_parameters_are_the_input_whatever_their_names(workyard):
    app = new_app()

    @app.function
    def echo(json: Decimal, _id: Payment, model_name: str = "m", *, copy: tuple[int, ...] = (1,)):
        return repr((json, _id, model_name, copy))

    yard = workyard(app)
    assert (
        yard.run(echo, {"json": "1.10", "_id": {"id": "x"}}).output == "(Decimal('1.10'), Payment(id='x'), 'm', (1,))"
    )
    with pytest.raises(InvalidInput, match="'jsno' was unexpected"):
        yard.run(echo, {"json": 1, "_id": {"id": "x"}, "jsno": 1})
    with pytest.raises(UnknownKind, match="Decorate it"):
        yard.run(print)
    with pytest.raises(DefinitionError, match="by name"):
        app.function(name="starred")(lambda *args: None)


@pytest.mark.parametrize(("hint", "value"), [(int, "many"), (None, Finish(1, partial=True)), (None, object())])
def test_a_result_that_cannot_be_the_output_fails_the_job(workyard, hint, value):
    def wrong():
        return value

    wrong.__annotations__ = {"return": hint} if hint else {}
    (app := new_app()).function(wrong)
    assert workyard(app).run(wrong).error.code == "INVALID_RESULT"


@pytest.mark.parametrize(
    "error",
    [CardDeclined("No funds", 51), FileNotFoundError(errno.ENOENT, "Gone", "a.txt"), KeyError("k"), Busy("Later")],
    ids=lambda error: type(error).__name__,
)
@pytest.mark.parametrize("how", ["call", "once"])
def test_a_handler_sees_the_users_own_error_on_every_run(workyard, flavor, how, error):
    app, seen, names = new_app(), [], ["errno", "filename", *vars(error)]

    def facts(error):
        return str(error), error.args, *(getattr(error, name, None) for name in names)

    @app.tool(retry=Retry(1))
    def failing():
        raise error

    async def job(c, ctx):
        try:
            await getattr(c, how)(failing)
        except type(error) as caught:
            seen.append((*facts(caught), how == "once" or isinstance(caught, PhaseError)))
        await c.sleep(1)

    assert workyard(define(app, flavor, job)).run("job").error is None
    assert seen == [(*facts(error), True)] * 2


def test_an_uncaught_error_of_a_tool_fails_the_job_with_our_code(workyard):
    app = new_app()

    @app.tool()
    def charge():
        raise CardDeclined("No funds", 51)

    app.function(name="job")(lambda ctx: ctx.call(charge))
    error = workyard(app).run("job").error
    assert (error.code, error.message) == ("TOOL_FAILED", 'Tool "charge" raised CardDeclined: No funds')


def test_once_keeps_types_and_runs_again_only_if_its_error_failed_the_job(workyard, flavor):
    tokens, answers = [], iter([0, 4])

    async def job(c, ctx):
        tokens.append(await c.once(uuid.uuid4))
        return await c.once(lambda: 8 // next(answers))

    yard = workyard(define(new_app(), flavor, job))
    assert "ZeroDivisionError" in (result := yard.run("job")).error.message
    assert yard.finish(yard.manager.retry(result.id).id).output == 2
    assert (type(tokens[0]), tokens[0]) == (uuid.UUID, tokens[1])


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (lambda ctx: ctx.once(lambda: ctx.now()), "cannot make recorded calls"),
        (lambda ctx: ctx.once(uuid.uuid4()), "takes a function"),
        (lambda ctx: ctx.once(threading.Lock), "return hint"),
        (lambda ctx: ctx.call(print), "Use ctx.once"),
        (lambda ctx: ctx.sleep(datetime.now(UTC).replace(tzinfo=None)), "time zone"),
        (lambda ctx: ctx.sleep(timedelta(hours=1)), "number of seconds"),
        (lambda ctx: ctx.progress("half"), "takes numbers"),
        (lambda ctx: ctx.compensate("absent"), "no tool 'absent'"),
    ],
)
def test_a_mistake_fails_the_job_by_its_cause(workyard, body, cause):
    (app := new_app()).function(name="job")(body)
    assert cause in workyard(app).run("job").error.message


def test_a_sleep_says_when_it_ends_and_a_deploy_does_not_move_that(workyard, flavor):
    start, seconds = datetime(2030, 1, 1, tzinfo=UTC), 100

    async def job(c, ctx):
        await c.sleep(start - timedelta(days=1))
        await c.sleep(seconds)

    yard = workyard(app := define(new_app(), flavor, job), now=start)
    waiting = (started := yard.start("job")).waiting
    assert (waiting.reason, round((waiting.until - start).total_seconds(), -2)) == ("sleep", 100)
    seconds = 10**6
    deploy(yard, app)
    yard.advance(101)
    assert yard.manager.status(started.id).status == "completed"


def test_async_calls_leave_the_loop_free_and_may_overlap(workyard):
    app, barrier = new_app(), threading.Barrier(2, timeout=10)

    def meet(n):
        barrier.wait()
        return n

    @app.function()
    async def job(ctx):
        met = await asyncio.gather(ctx.aio.once(meet, 1), ctx.aio.once(meet, 2))
        await asyncio.gather(ctx.aio.sleep(5), ctx.aio.sleep(9))
        return met

    assert workyard(app).run(job).output == [1, 2]


def test_progress_in_a_tight_loop_costs_few_writes_and_ends_on_its_last_value(workyard):
    app, scripts = new_app(), []

    @app.function()
    def job(ctx):
        for n in range(100_000):
            ctx.progress(n + 1, 100_000, "rows")

    yard = workyard(app)
    run = yard._store.run
    yard._store.run = lambda script, **arguments: scripts.append(script) or run(script, **arguments)
    assert tuple(dict(yard.start(job).progress).values()) == (100_000, 100_000, "rows")
    assert 1 <= scripts.count("steps/record") < 100


@pytest.mark.slow
@pytest.mark.timeout(600)  # with no cache, mypy reads every library
def test_mypy_checks_the_arguments_and_knows_the_result_of_a_call():
    sample = Path(__file__).parents[2] / "apps/typed.py"
    done = subprocess.run([sys.executable, "-m", "mypy", sample], cwd=sample.parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
