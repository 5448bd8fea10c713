"""What counts against a job's limits and what does not, and whose settings and capacities hold."""

import json

import pytest

from tests.harness.stepped import RealYard
from tests.orchestrator.conftest import Count, add
from workyard import App, GeneralManager, Goto, ToolContext, TransientError
from workyard.orchestrator.execution.step import Step
from workyard.orchestrator.maintenance import leases
from workyard.orchestrator.maintenance.reconciler import Reconciler
from workyard.store.keys import FORMAT
from workyard.store.scripts import workers

DAY = 24 * 60 * 60


def tick_after(yard, *pauses):
    """Unlike `advance`, a long pause here is a time when no worker was up."""
    for seconds in pauses:
        yard._store.skew += seconds
        Reconciler(yard._store).tick()


def outage(yard, seconds):
    tick_after(yard, seconds, *[1] * 4)


def pause_for(seconds):
    def pause(state, ctx):
        return Goto("add", after=seconds)

    return pause


def ask(state, ctx):
    ctx.ask("Go on?")


@pytest.mark.parametrize(("timer", "code"), [(1, None), (90, "JOB_TIMEOUT")])
def test_time_with_no_worker_does_not_count_but_a_timers_own_length_does(workyard, define, timer, code):
    yard = workyard(define(pause_for(timer), add, timeout=60))
    job = yard.start("job")
    tick_after(yard, 0)
    outage(yard, 120)
    error = yard.finish(job.id).error
    assert (error and error.code) == code


@pytest.mark.parametrize(("pauses", "status"), [([120], "completed"), ([1] * 61, "failed")])
def test_time_with_no_redis_does_not_count_against_a_running_job(workyard, define, pauses, status):
    def slow(state, ctx):
        tick_after(yard, 0, *pauses)

    yard = workyard(define(slow, add, timeout=60), lease=100)
    assert yard.run("job").status == status


def test_time_with_no_worker_does_not_count_against_a_parent(workyard, app, define):
    app.workflow("child", state=Count).phase(ask)
    yard = workyard(define(wait_for_child, timeout=60))
    job = yard.start("job")
    tick_after(yard, 0)
    outage(yard, 120)
    assert yard.manager.status(job.id).status == "waiting"
    yard.advance(50)
    assert yard.manager.status(job.id).status == "waiting"
    yard.advance(10)
    assert yard.manager.status(job.id).error.code == "JOB_TIMEOUT"


def wait_for_child(state, ctx):
    ctx.wait([ctx.start("child")])


@pytest.mark.parametrize(("failures", "status"), [(3, "completed"), (4, "failed")])
def test_progress_resets_a_steps_retries(workyard, app, define, failures, status):
    tried = []

    @app.tool(idempotent=True)
    def fetch(page: int) -> None:
        tried.append(page)
        if tried.count(page) <= (failures if page == 4 else 1):
            raise TransientError("Busy.")

    def work(state, ctx):
        for page in range(6):
            ctx.call_tool("fetch", {"page": page})

    assert workyard(define(work)).run("job").status == status
    assert tried.count(4) == 4


def test_a_full_namespace_parks_a_fan_out(workyard, app, define):
    def fan(state, ctx):
        state.n = sum(child.output["n"] for child in ctx.wait([ctx.start("leaf") for _ in range(12)]))

    app.workflow("leaf", state=Count).phase(add)
    yard = workyard(define(fan), max_unfinished_jobs=4)
    result = yard.run("job")
    assert (result.output["n"], yard.manager.errors(result.id)) == (12, [])
    assert "full" in [event.data.get("reason") for event in yard.manager.events(result.id)]


@pytest.mark.parametrize(("worker_lives", "limit"), [(True, 3), (False, 10)])
def test_a_step_is_given_more_lost_workers_than_crashes_of_its_own(workyard, define, worker_lives, limit):
    app = define(add)
    yard, workflow = workyard(app), app.workflows["job"]
    job, runs = yard.manager.start("job"), 0
    while Step(yard._store, job.id, 1, None).claim(workflow, workflow.phases["add"], "w") == "claimed":
        runs, yard._store.skew = runs + 1, yard._store.skew + 6
        if worker_lives:
            workers.renew(yard._store, steps=[], leases=[], worker="w", info="{}")
        yard._pass_time(0)
    assert (runs, yard.manager.status(job.id).error.code) == (limit, "WORKER_LOST")


def sleep(state, ctx):
    ctx.sleep(100)


@pytest.mark.parametrize(("first", "options"), [(ask, {"delay": 100}), (pause_for(100), {}), (sleep, {})])
def test_cancel_then_retry_keeps_what_is_left_of_a_wait(workyard, define, first, options):
    yard = workyard(define(first, add))
    job = yard.start("job", **options)
    for _ in range(2):
        yard.advance(30)
        yard.manager.cancel(job.id)
        yard.manager.retry(job.id)
    yard.advance(30)
    assert yard.manager.status(job.id).waiting.until == job.waiting.until
    yard.advance(11)
    assert yard.manager.status(job.id).status != "waiting"


def test_a_failing_duty_does_not_skip_the_others(workyard, define, monkeypatch):
    yard = workyard(define(add))
    job = yard.start("job", delay=10)
    monkeypatch.setattr(leases, "expire_slots", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        yard.advance(11)
    assert yard.manager.status(job.id).status == "queued"


def test_a_second_timeout_runs_its_handler_anew(workyard, app):
    cleaned = []

    def slow(state, ctx):
        yard._pass_time(11)

    def clean(state, ctx):
        ctx.call_tool("clean_up")
        raise RuntimeError("Too slow.")

    app.tool(name="clean_up")(lambda: cleaned.append(1))
    app.workflow("job", state=Count).phase(timeout=10, on_timeout=clean)(slow)
    yard = workyard(app, lease=100)
    yard.finish(yard.manager.retry(yard.run("job").id).id)
    assert cleaned == [1, 1]


def test_a_producers_own_settings_do_not_shorten_retention(server, define):
    with RealYard(define(ask), server, keep_unsuccessful=90 * DAY) as yard, GeneralManager(server.url) as producer:
        job = producer.cancel(yard.start("job").id)
        assert round(server.client.ttl(yard._store.key("job", job.id)) / DAY) == 90


@pytest.mark.parametrize(("before", "after"), [("ab", "a"), ("a", "abc")])
def test_a_changed_list_of_slots_holds_at_once_for_jobs_that_wait(server, before, after):
    used = []

    def make(slots):
        app = App(builtins=[])
        app.group("gpu", slots=list(slots))
        app.workflow("job", state=Count).phase(name="go")(lambda state, ctx: ctx.call_tool("train"))

        @app.tool(group="gpu", confirm=True)
        def train(ctx: ToolContext) -> None:
            used.append(ctx.slot)

        return app

    with RealYard(make(before), server) as old:
        jobs = [old.start("job").id for _ in range(8)]
    with RealYard(make(after), server) as yard:
        for job in jobs[: len(before)]:
            yard.answer(job, "approve")
        assert len(yard.manager.list(status="waiting_confirm").items) == len(after)
        for job in jobs[len(before) :]:
            yard.answer(job, "approve")
    assert set(used[len(before) :]) == set(after)


def test_a_job_of_a_newer_format_is_left_alone(server, define):
    with RealYard(define(ask), server) as yard:
        keys = [yard._store.key("job", start("job").id) for start in (yard.start, yard.manager.start)]
        records = [json.loads(server.client.hget(key, "record")) | {"format": FORMAT + 1} for key in keys]
        for key, record in zip(keys, records, strict=True):
            server.client.hset(key, "record", json.dumps(record))
        yard.advance(2 * DAY)
        assert [json.loads(server.client.hget(key, "record")) for key in keys] == records
