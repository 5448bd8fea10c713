"""What a task can do, and how its job starts, fails and is retried."""

import asyncio
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest
from celery import chain, chord, group, signals, signature
from celery.exceptions import Reject, TaskRevokedError
from kombu.exceptions import EncodeError
from pydantic import BaseModel

from tests.workers.kinds.canvas.conftest import calls, get
from workyard import App, AsyncGeneralManager, Context, FatalError, InvalidInput, current_context


def test_values_keep_the_types_that_kombu_keeps(yard, t):
    found = get(yard, t.price.s(Decimal("1.10"), date(2030, 2, 3)) | t.echo.s())

    at = datetime(2030, 1, 1, tzinfo=UTC)
    assert found == [{"total": Decimal("2.20"), "day": date(2030, 2, 3), "at": at, "raw": b"\xff"}]


def test_a_job_is_named_for_its_tasks_and_takes_the_options_of_start(yard, t):
    def canvas():
        return chain(t.add.s(1, 1), group(t.mul.s(n) for n in (2, 3)), t.tsum.s())

    job = yard.manager.start_canvas(canvas(), idempotency_key="k", labels={"a": "b"}, priority="high")

    assert yard.manager.start_canvas(canvas(), idempotency_key="k").id == job.id
    assert (job.title, job.labels, job.priority) == ("add | group(mul × 2) | tsum", {"a": "b"}, "high")
    assert yard.finish(job.id).output == 10
    shown = [event.data["label"] for event in yard.manager.events(job.id) if event.type == "phase.started"]
    assert shown == ["add", "group(mul × 2)", "group(mul × 2)", "tsum"]  # a group's step parks, and runs again


def test_a_router_that_raises_fails_the_job_after_the_task_before_is_committed(celery, open_yard, t, ledger):
    def router(name, args, kwargs, options, task=None):
        return {"queue": ["celery"][args[0]]} if name == "mul" else None

    celery.conf.task_routes = [router]
    yard = open_yard()
    job = yard.manager.start_canvas(t.add.s(1, 1) | t.mul.s(2))
    assert "IndexError" in yard.finish(job.id).error.message
    yard.manager.retry(job.id)

    assert (yard.finish(job.id).status, calls(ledger)) == ("failed", ["add"])


def test_the_json_of_a_signature_starts_a_job_on_fakeredis(app, workyard):
    assert workyard(app).run("canvas", {"canvas": {"task": "add", "args": [2]}, "args": [3]}).output == 5


def test_the_async_manager_starts_and_reads_a_canvas(yard, t, server):
    async def main():
        async with AsyncGeneralManager(server.url) as manager:
            job = await manager.start_canvas(t.add.s(2), (3,))
            yard.work()
            return await manager.canvas_result(job.id)

    assert asyncio.run(main()) == 5


@pytest.mark.parametrize(
    ("build", "said"),
    [
        (lambda t: signature("ad"), 'no task "ad". Did you mean "add"'),
        (lambda t: t.add.s(1, 1).set(link=signature("os.system")), 'no task "os.system"'),
        (lambda t: signature("celery.chord_unlock"), "no task"),
        (lambda t: t.add.s(1, 1) | t.add.s(1).set(priority=3), 'option "priority" of add'),
        (lambda t: group(t.add.s(1, 1).set(exchange="x")), 'option "exchange"'),
        (lambda t: t.add.s(1, 1).set(serializer="pickle"), "serializer"),
        (lambda t: t.add.s(1, 1).set(countdown="soon"), "countdown"),
        (lambda t: t.add.s(1, 1).set(queue="nowhere"), 'no queue "nowhere"'),
        (lambda t: t.add.s({1}, 1), "kombu's JSON"),
        (lambda t: chord([t.add.s(1, 1)]), "needs a body"),
        (lambda t: chain(), "empty chain"),
        (lambda t: t.add, "is a signature"),
        (lambda t: {"task": "add", "args": 1}, "not a Celery signature"),
        (lambda t: {"task": "celery.map"}, "not a Celery signature"),
        (lambda t: {"task": "x", "subtask_type": "loop"}, '"loop" is not supported'),
    ],
)
def test_what_cannot_run_is_refused_at_start_by_name(app, workyard, t, build, said):
    manager = workyard(app).manager
    with pytest.raises(InvalidInput, match=said):
        manager.start_canvas(build(t))
    assert not manager.list().items


def test_autoretry_backs_off_on_timers_and_keeps_the_tasks_id(celery, open_yard):
    seen = []

    @celery.task(bind=True, shared=False, autoretry_for=(OSError,), retry_backoff=100, retry_jitter=False)
    def fetch(self):
        seen.append((self.request.id, self.request.retries, self.request.is_eager))
        if self.request.retries < 2:
            raise OSError
        return "fetched"

    yard = open_yard()
    job = yard.manager.start_canvas(fetch.s())
    yard.work()
    assert yard.manager.status(job.id).waiting.reason == "timer"
    counts = []
    for seconds in (90, 11, 190, 11):
        yard.advance(seconds)
        counts.append(len(seen))

    assert counts == [1, 2, 2, 3]
    assert seen == [(seen[0][0], n, False) for n in range(3)]
    assert yard.manager.result(job.id).output == "fetched"


def test_a_retry_may_change_the_arguments(celery, open_yard):
    @celery.task(bind=True, shared=False)
    def count_down(self, n):
        return self.retry(args=(n - 1,), countdown=0, throw=False) if n else self.request.retries

    assert get(open_yard(), count_down.s(3)) == 3


def test_eta_waits_and_a_task_that_has_expired_does_not_run(yard, t, ledger):
    later = datetime.now(UTC) + timedelta(hours=1)
    waiting = yard.manager.start_canvas(t.add.s(1, 1).set(eta=later))
    yard.work()
    assert abs(yard.manager.status(waiting.id).waiting.until - later) < timedelta(seconds=5)

    with pytest.raises(TaskRevokedError):
        get(yard, t.mul.s(1, 1).set(countdown=20, expires=10))
    assert calls(ledger) == []


def test_hooks_and_signals_run_as_in_a_celery_worker(yard, t, ledger):
    heard = []

    def hear(signal, **_):
        heard.append(signal.name)

    wanted = (signals.task_prerun, signals.task_retry, signals.task_failure, signals.task_postrun)
    for each in wanted:
        each.connect(hear, sender=t.hopeless)
    with pytest.raises(KeyError):
        get(yard, t.hopeless.s())

    assert heard == [f"task_{name}" for name in ("prerun", "retry", "postrun", "prerun", "failure", "postrun")]
    assert [entry["error"] for entry in ledger.read("on_failure")] == ["KeyError"]


def test_a_request_knows_its_place(celery, open_yard):
    @celery.task(bind=True, shared=False)
    def place(self, *_):
        r = self.request
        return [r.root_id, r.parent_id, r.group_index, r.headers, r.shadow]

    canvas = place.s().set(task_id="a") | group(place.s(), place.s().set(headers={"h": 1}, shadow="other"))
    assert get(open_yard(), canvas) == [["a", "a", 0, None, None], ["a", "a", 1, {"h": 1}, "other"]]


def test_ignore_ends_the_job_partial_and_nothing_after_it_runs(yard, t, ledger):
    job = yard.manager.start_canvas(chord([t.ignore.s() | t.echo.s(), t.add.s(1, 1)], t.tsum.s()))

    result = yard.finish(job.id)

    assert (result.status, result.notes) == ("partial_success", ["ignore raised Ignore, so nothing after it ran."])
    assert sorted(calls(ledger)) == ["add", "ignore"]


def test_a_task_that_empties_its_chain_ends_it(celery, open_yard, t, ledger):
    @celery.task(bind=True, shared=False)
    def enough(self):
        if self.request.chain:
            self.request.chain = None
        return "enough"

    assert get(open_yard(), enough.s() | t.echo.s()) == "enough"
    assert calls(ledger) == []


def test_reject_requeues_or_fails(celery, open_yard):
    runs = []

    @celery.task(shared=False)
    def picky():
        runs.append(1)
        raise Reject("no", requeue=len(runs) < 2)

    with pytest.raises(Reject):
        get(open_yard(), picky.s())
    assert len(runs) == 2


def test_update_state_shows_as_progress_or_an_event(celery, open_yard):
    @celery.task(bind=True, shared=False)
    def work(self):
        self.update_state(state="LOADING", meta={"file": "a"})
        self.update_state(state="PROGRESS", meta={"current": 3, "total": 4})

    yard = open_yard()
    job = yard.manager.start_canvas(work.s())
    yard.work()

    assert yard.manager.status(job.id).progress.model_dump() == {"done": 3, "total": 4, "message": "PROGRESS"}
    states = [event.data for event in yard.manager.events(job.id) if event.type == "task.state"]
    assert states == [{"state": "LOADING", "meta": {"file": "a"}}]


def test_a_result_that_is_not_json_fails_only_a_canvas_that_needs_it(celery, open_yard, t):
    @celery.task(shared=False)
    def odd():
        return object()

    yard = open_yard()

    assert get(yard, odd.s()) is None
    with pytest.raises(EncodeError):
        get(yard, odd.s() | t.echo.s())


def test_a_pydantic_task_takes_and_returns_models(celery, open_yard):
    class Point(BaseModel):
        x: int

    @celery.task(pydantic=True, shared=False)
    def move(point: Point) -> Point:
        return Point(x=point.x + 1)

    assert get(open_yard(), move.s(Point(x=1)) | move.s()) == {"x": 3}


def test_the_soft_time_limit_interrupts_a_task(yard, t):
    assert get(yard, t.patient.s()) == "interrupted"


def test_retry_goes_on_from_the_task_that_failed_however_deep(yard, t, ledger):
    inner = chord([t.mul.s(2) | t.mended.s("g").on_error(t.on_error_id.s()), t.mul.s(3)], t.tsum.s())
    job = yard.manager.start_canvas(chain(t.add.s(1, 1), chord([inner, t.mul.s(5)], t.tsum.s())))
    assert yard.finish(job.id).error.code == "TASK_FAILED"
    yard.manager.retry(job.id)
    assert "OSError" in yard.finish(job.id).error.message
    before = len(calls(ledger))

    ledger.open_gate("g")
    yard.manager.retry(job.id)

    assert yard.finish(job.id).output == 20
    assert calls(ledger)[before:] == ["mended", "tsum", "tsum"]
    assert (calls(ledger).count("mul"), len(ledger.read("errback"))) == (3, 2)


def test_cancel_stops_a_chord_and_retry_resumes_it(yard, t, ledger):
    job = yard.manager.start_canvas(chord([t.add.s(1, 1), t.mul.s(2, 2).set(countdown=60)], t.tsum.s()))
    yard.work()
    yard.manager.cancel(job.id)
    yard.advance(120)
    assert (yard.manager.status(job.id).status, calls(ledger)) == ("canceled", ["add"])

    yard.manager.retry(job.id)
    assert (yard.finish(job.id).output, calls(ledger)) == (6, ["add", "mul", "tsum"])


def test_a_job_survives_a_deploy_that_adds_a_task_and_a_queue(celery, yard, t, server):
    job = yard.manager.start_canvas(t.add.s(1, 1) | t.render.s().set(countdown=60) | t.echo.s())
    yard.work()

    @celery.task(shared=False)
    def new():
        pass

    celery.conf.task_queues = {"archive": {}, "video": {}}
    with type(yard)(App(builtins=(), celery=celery), server) as deployed:
        assert deployed.finish(job.id).output[0][:2] == [2, "media.gpu"]


def test_a_task_can_wait_for_approval_of_a_tool(celery, app, open_yard, t):
    refunds = []

    @app.tool(confirm=True)
    def refund(amount: int) -> str:
        refunds.append(amount)
        return "refunded"

    @celery.task(shared=False, autoretry_for=(Exception,))
    def settle(amount):
        return current_context().call_tool("refund", {"amount": amount})

    yard = open_yard()
    job = yard.manager.start_canvas(t.add.s(2, 3) | settle.s())
    yard.work()
    assert (yard.manager.status(job.id).status, refunds) == ("waiting_confirm", [])

    yard.answer(job.id, "approve")
    assert (yard.manager.result(job.id).output, refunds) == ("refunded", [5])
    with pytest.raises(FatalError, match="outside a job"):
        settle(1)


def test_call_task_returns_a_result_or_raises_the_tasks_exception(app, open_yard, t, ledger):
    @app.function
    async def both(ctx: Context) -> list:
        total = await ctx.aio.call_task(chord([t.add.s(1, 1), t.add.s(2, 2)], t.tsum.s()))
        try:
            ctx.call_task(t.boom.s())
        except ValueError as error:
            return [total, str(error), ctx.call_task(t.mended.s(7, "g"))]

    yard = open_yard()
    failed = yard.run("both")
    assert "broken" in failed.error.message

    ledger.open_gate("g")
    yard.manager.retry(failed.id)
    assert yard.finish(failed.id).output == [6, "boom", 7]
    assert calls(ledger) == ["add", "add", "tsum", "boom", "mended", "mended"]


def test_call_task_says_what_it_lacks(app, open_yard, workyard, t):
    def elsewhere(ctx: Context):
        return ctx.call_task(t.add.s(1, 1), remote=True)

    (bare := App(builtins=())).function(elsewhere)
    app.function(elsewhere)

    assert "App(celery=...)" in workyard(bare).run("elsewhere").error.message
    yard = open_yard()
    assert "needs a result backend" in yard.run("elsewhere").error.message
    assert "Only ctx.call_task" in yard.run("canvas", {"canvas": {"task": "any"}, "remote": True}).error.message
