"""Finding jobs, and acting on many at once."""

from contextlib import closing

import pytest
from pydantic import BaseModel

from tests.harness.stepped import RealYard
from workyard import Conflict, FatalError, InvalidInput, NotFound
from workyard.workers.kinds.bulk import kind as bulk


class Mail(BaseModel):
    subject: str = ""
    code: str = ""
    nap: float = 0


@pytest.fixture
def attempts():
    return []


@pytest.fixture
def yard(app, server, attempts, monkeypatch):
    for name, size in {"PAGE": 4, "PAGES_A_STEP": 2, "JOBS_A_STEP": 3}.items():
        monkeypatch.setattr(bulk, name, size)

    @app.workflow("mail", state=Mail, text_field="subject").phase
    def send(state, ctx):
        if state.nap:
            ctx.sleep(state.nap)
        attempts.append(ctx.job_id)
        if state.code:
            raise FatalError("It bounced.", code=state.code)

    with closing(RealYard(app, server)) as opened:
        yield opened


def ran(yard, count, **fields):
    jobs = yard.manager.start_many("mail", [fields] * count)
    yard.work()
    return [job.id for job in jobs]


def test_list_and_count_take_an_error_code_and_words(yard):
    down, _ = ran(yard, 5, code="DOWN", subject="March invoice"), ran(yard, 2, code="FULL", subject="Invoice, April")
    ran(yard, 1, subject="Welcome")
    count = yard.manager.count
    assert (count(), count(error_code="DOWN"), count(search="INVOICE"), count(search="invoice march")) == (8, 5, 7, 5)
    assert [job.id for job in yard.manager.list(search=down[0][:13]).items] == down[:1]
    first = yard.manager.list(error_code="DOWN", limit=3)
    rest = yard.manager.list(error_code="DOWN", limit=3, cursor=first.next_cursor)
    assert ([job.id for job in first.items + rest.items], rest.next_cursor) == (down[::-1], None)


def test_retry_all_retries_once_each_that_matched_when_it_was_asked(yard, attempts):
    down, _ = ran(yard, 20, code="DOWN"), ran(yard, 3, code="FULL")
    yard.advance(1)
    attempts.clear()
    action = yard.manager.retry_all(error_code="DOWN")
    yard._store.skew += 1
    later = yard.manager.start("mail", {"code": "DOWN"}, priority="high")
    assert yard.finish(action.id).output == {"matched": 20, "done": 20, "skipped": 0}
    assert [job_id for job_id in attempts if job_id != later.id] == down
    assert attempts.count(later.id) == 1


def test_retry_all_revives_a_canceled_job_only_if_its_status_is_named(yard):
    ran(yard, 2, code="DOWN")
    (stopped,) = ran(yard, 1, nap=600)
    yard.manager.cancel(stopped)
    yard.advance(1)
    assert yard.finish(yard.manager.retry_all(kind="mail").id).output["matched"] == 2
    assert yard.manager.status(stopped).status == "canceled"
    assert yard.finish(yard.manager.retry_all(kind="mail", status="canceled").id).output["matched"] == 1
    assert yard.manager.status(stopped).status != "canceled"


def test_a_step_that_runs_twice_retries_no_job_twice(yard, attempts, monkeypatch):
    down, act = ran(yard, 5, code="DOWN"), bulk._act

    def twice(*arguments):
        act(*arguments)
        yard.work()  # it fails again before the step is run again
        return act(*arguments)

    monkeypatch.setattr(bulk, "_act", twice)
    yard.advance(1)
    assert yard.finish(yard.manager.retry_all(kind="mail").id).output["done"] == 5
    assert sorted(attempts) == sorted(down * 2)


def test_a_rate_spreads_it_and_it_shows_progress_and_can_be_canceled(yard, attempts):
    ran(yard, 20, code="DOWN")
    attempts.clear()
    action = yard.manager.retry_all(kind="mail", rate="6/m")
    for _ in range(10):
        yard.advance(5)
    progress = yard.manager.status(action.id).progress
    assert (progress.done, progress.total) == (len(attempts), 20)
    assert 4 <= len(attempts) <= 6
    yard.manager.cancel(action.id)
    yard.advance(600)
    assert len(attempts) == progress.done


def test_cancel_all_leaves_itself_and_final_jobs(yard):
    ran(yard, 2)
    ran(yard, 9, nap=600)
    result = yard.finish(yard.manager.cancel_all(status=["queued", "running", "waiting", "completed"]).id)
    assert (result.output["done"], yard.manager.count(status="canceled")) == (9, 9)


def test_delete_leaves_no_key_of_a_job(yard):
    job = yard.start("mail", idempotency_key="once", labels={"team": "red"})
    yard.manager.delete(job.id)
    with pytest.raises(NotFound):
        yard.manager.status(job.id)
    with yard._store.redis() as client:
        assert list(client.scan_iter(f"*{job.id}*")) + list(client.scan_iter("*red*")) == []
    assert yard.manager.count() == 0
    assert yard.manager.start("mail", idempotency_key="once").id != job.id


def test_only_final_jobs_are_deleted(yard):
    ran(yard, 9)
    (sleeping,) = ran(yard, 1, nap=600)
    with pytest.raises(Conflict, match="waiting"):
        yard.manager.delete(sleeping)
    action = yard.manager.delete_all(kind="mail")
    yard.work()
    assert (yard.manager.result(action.id).output["done"], yard.manager.count(kind="mail")) == (9, 1)


@pytest.mark.parametrize("filters", [{}, {"labels": {}}, {"kind": None}, {"status": []}, {"search": " "}])
def test_an_empty_filter_is_refused(workyard, app, filters):
    manager = workyard(app).manager
    for action in (manager.retry_all, manager.cancel_all, manager.delete_all):
        with pytest.raises(InvalidInput):
            action(**filters)
    assert manager.count() == 0


@pytest.mark.parametrize("empty", [{"labels": {"tenant": ""}, "search": ""}, {"error_code": ""}, {"kind": ""}])
def test_a_filter_that_is_empty_text_does_not_widen_the_action(yard, empty):
    ran(yard, 2)
    with pytest.raises(InvalidInput):
        yard.manager.delete_all(status="completed", **empty)
