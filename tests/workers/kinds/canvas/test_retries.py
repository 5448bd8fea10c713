"""A task that asks for a retry does not repeat its finished calls of `ctx`."""

import time
from contextlib import suppress

import pytest
from celery.exceptions import TaskRevokedError

from tests.workers.kinds.canvas.conftest import get
from workyard import ToolError, current_context


@pytest.fixture
def made(app):
    """The calls of the tools."""
    made = []

    def add(name, result, **options):
        def tool(note: str = "") -> int:
            made.append(name)
            return result(made.count(name))

        app.tool(name=name, **options)(tool)

    add("charge", int)
    add("refund", int)
    add("pay", int, confirm=True)
    add("poll", int, idempotent=True)
    add("reserve", int, idempotent=True, undo=lambda: made.append("release"))
    add("ship", lambda count: 1 // (count // 3))
    return made


def use(tool, **args):
    return current_context().call_tool(tool, args)


def test_autoretry_keeps_its_count_and_delays_and_asks_for_approval_once(celery, open_yard, made):
    seen = []

    @celery.task(bind=True, shared=False, autoretry_for=(OSError,), retry_backoff=100, retry_jitter=False)
    def checkout(self):
        receipt = use("pay")
        seen.append((self.request.id, self.request.retries))
        if self.request.retries < 2:
            raise OSError("no reply")
        return receipt

    yard = open_yard()
    job = yard.manager.start_canvas(checkout.s())
    yard.work()
    yard.answer(job.id, "approve")
    counts = []
    for seconds in (90, 11, 190, 11):
        yard.advance(seconds)
        counts.append(len(seen))

    assert (counts, seen) == ([1, 2, 2, 3], [(seen[0][0], n) for n in range(3)])
    assert (yard.manager.result(job.id).output, made) == (1, ["pay"])
    assert ["no reply" in error.error_message for error in yard.manager.errors(job.id)] == [True, True]


def test_a_timestamp_in_the_arguments_is_no_second_charge(celery, open_yard, made):
    @celery.task(bind=True, shared=False)
    def checkout(self):
        receipt = use("charge", note=str(time.time_ns()))
        if not self.request.retries:
            raise self.retry(countdown=0)
        return receipt

    assert (get(open_yard(), checkout.s()), made) == (1, ["charge"])


@pytest.mark.parametrize("caught", [False, True])
def test_only_the_call_that_failed_is_made_again(celery, open_yard, made, caught):
    @celery.task(bind=True, shared=False, autoretry_for=(ToolError,))
    def checkout(self):
        use("charge")
        with suppress(*[ToolError] * caught):
            return use("ship")
        raise self.retry()

    assert (get(open_yard(), checkout.s()), made) == (1, ["charge", "ship", "ship", "ship"])


def test_an_idempotent_tool_can_be_polled_more_often_than_a_phase_is_retried(celery, open_yard, made):
    @celery.task(bind=True, shared=False, max_retries=None)
    def render(self):
        use("poll"), use("charge"), use("reserve")
        return polled if (polled := use("poll")) > 20 else self.retry(countdown=3600, throw=False)

    assert (get(open_yard(), render.s()), made) == (21, ["poll", "charge", "reserve", *["poll"] * 20])


def test_a_task_that_undoes_its_work_or_has_new_arguments_starts_anew_with_a_note(celery, open_yard, made):
    @celery.task(bind=True, shared=False)
    def checkout(self, card):
        receipt = use("charge", note=card)
        if card == "old":
            raise self.retry(args=["new"])
        try:
            return receipt // (self.request.retries - 1)
        except ZeroDivisionError as error:
            use("refund")
            raise self.retry(exc=error) from error

    yard = open_yard()
    result = yard.finish(yard.manager.start_canvas(checkout.s("old")).id)
    assert (result.output, made) == (3, ["charge", "charge", "refund", "charge"])
    assert ("other arguments" in result.notes[0], '"tool refund"' in result.notes[1]) == (True, True)


def test_a_cancel_and_a_last_failure_keep_the_calls_and_the_count(celery, open_yard, made):
    counts = []

    @celery.task(bind=True, shared=False, autoretry_for=(OSError,), max_retries=2)
    def checkout(self):
        receipt = use("charge")
        counts.append(self.request.retries)
        if len(counts) < 4:
            raise OSError
        return receipt

    yard = open_yard()
    job = yard.manager.start_canvas(checkout.s())
    yard.work()
    assert yard.manager.cancel(job.id).status == "canceled"
    yard.manager.retry(job.id)
    assert yard.finish(job.id).error.code == "TASK_FAILED"
    yard.manager.retry(job.id)
    assert (yard.finish(job.id).output, counts, made) == (1, [0, 1, 2, 2], ["charge"])


def test_each_try_is_held_to_the_rate_limit_and_the_expiry(celery, open_yard, made):
    tries = []

    @celery.task(bind=True, shared=False, rate_limit="1/m", max_retries=None)
    def checkout(self):
        tries.append(use("charge"))
        raise self.retry(countdown=0)

    with pytest.raises(TaskRevokedError):
        get(open_yard(), checkout.s().set(expires=150))
    assert tries == [1, 1, 1]
