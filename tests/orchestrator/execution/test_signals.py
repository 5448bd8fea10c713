"""A signal is kept in order until it is received, once."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest
from pydantic import BaseModel

from tests.harness.midway import new_app
from workyard import Conflict, Finish, InvalidInput, LimitExceeded, RecoverableError, WaitTimeout


class Paid(BaseModel):
    amount: Decimal


app = new_app()


@app.function()
def listen(names: list[str], ctx):
    return repr([ctx.receive(name) for name in names])


@app.function()
def typed(ctx):
    return repr(ctx.receive("paid", model=Paid))


@app.function()
def impatient(ctx):
    try:
        return ctx.receive("word", timeout=60)
    except WaitTimeout:
        return ["late", ctx.receive("word", timeout=0)]


def test_each_name_has_its_own_order(workyard):
    yard = workyard(app)
    job = yard.start(listen, {"names": ["b", "a", "a", "b"]})
    for name, data in [("a", 1), ("a", None), ("c", 0), ("b", (Decimal("1.0"), {2}))]:
        yard.send(job.id, name, data)
    assert yard.manager.status(job.id).waiting.signal == "b"
    yard.send(job.id, "b", [])
    assert yard.finish(job.id).output == "[(Decimal('1.0'), {2}), 1, None, []]"


def test_data_that_does_not_fit_fails_the_job_and_a_retry_takes_the_next_signal(workyard):
    yard = workyard(app)
    job = yard.send(yard.start(typed).id, "paid", {"amuont": 1})
    assert (job.error.code, "amount: Field required" in job.error.message) == ("INVALID_SIGNAL", True)
    yard.manager.retry(job.id)
    yard.send(job.id, "paid", Paid(amount="1.10"))
    assert yard.finish(job.id).output == "Paid(amount=Decimal('1.10'))"


@pytest.mark.parametrize(("sent_after", "output"), [(50, 1), (70, ["late", 1])])
def test_when_a_signal_was_sent_decides_and_not_when_a_worker_came(workyard, sent_after, output):
    yard = workyard(app)
    job = yard.start(impatient)
    yard._store.skew += sent_after
    yard.manager.send(job.id, "word", 1)
    yard.advance(1000)
    assert yard.finish(job.id).output == output


def test_a_rollback_receives_the_same_signal_and_a_later_phase_the_next(workyard):
    class Words(BaseModel):
        words: list[int] = []

    flow = (own := new_app()).workflow("flow", state=Words)

    @flow.phase()
    def first(state, ctx):
        state.words.append(ctx.receive("word"))
        if ctx.attempt == 1:
            raise RecoverableError("Again")

    flow.phase(name="second")(lambda state, ctx: Finish([*state.words, ctx.receive("word")]))
    yard = workyard(own)
    job = yard.manager.start("flow", delay=5)
    for word in (1, 2, 3):
        yard.send(job.id, "word", word)
    assert yard.finish(job.id).output == [1, 2]


def test_a_refused_signal_is_not_kept(workyard):
    yard = workyard(app, max_signals=1, max_input_bytes=2000)
    job = yard.start(listen, {"names": ["go", "a"]})
    for name, data in [("a b", 1), ("a", object()), ("a", "x" * 3000)]:
        with pytest.raises(InvalidInput):
            yard.send(job.id, name, data)
    yard.send(job.id, "a", datetime(2030, 1, 1, tzinfo=UTC), "key")
    with pytest.raises(Conflict, match="another signal"):
        yard.send(job.id, "a", 2, "key")
    with pytest.raises(LimitExceeded, match="WORKYARD_MAX_SIGNALS"):
        yard.send(job.id, "a", 3)
    yard.send(job.id, "go")  # the one that it waits for gets in, or a full inbox would never empty
    assert yard.finish(job.id).output.startswith("[None, datetime.datetime(2030, 1, 1")
