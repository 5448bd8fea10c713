"""Keys, turns, concurrency, rates, overflow, debounce and pauses, on a real server."""

from collections import Counter
from datetime import timedelta

import pytest
from pydantic import BaseModel

from tests.harness.stepped import RealYard
from workyard import Conflict, DefinitionError, InvalidInput, TooManyJobs


class Task(BaseModel):
    tenant: str = ""
    n: int = 0
    nap: float = 0
    depth: int = 0
    fails: bool = False


@pytest.fixture
def started():
    return []


@pytest.fixture
def open_yard(app, server, started):
    yards = []

    def with_limits(**options):
        workflow = app.workflow("job", state=Task, **{"key": "tenant"} | options)

        @workflow.phase
        def begin(state, ctx):
            started.append((state.tenant, state.n))

        @workflow.phase
        def end(state, ctx):
            assert not state.fails
            if state.nap:
                ctx.sleep(state.nap)
            if state.depth:
                ctx.map("job", [{"tenant": state.tenant, "depth": state.depth - 1}] * 2)

        yards.append(RealYard(app, server))
        return yards[-1]

    yield with_limits
    for yard in yards:
        yard.close()


def queue(yard, tenant, count, **fields):
    return yard.manager.start_many("job", [{"tenant": tenant, "n": n, **fields} for n in range(count)])


def statuses(yard, jobs):
    return [yard.manager.status(job.id).status for job in jobs]


def messages(yard):
    with yard._store.redis() as client:
        return sum(client.llen(name) for name in client.scan_iter("*queue*", _type="list"))


def test_a_key_that_arrives_behind_a_backlog_starts_within_thirty(open_yard, started):
    yard = open_yard()
    queue(yard, "a", 10_000)
    yard.work(steps=7)
    started.clear()
    queue(yard, "b", 5)
    while len(started) < 30:
        yard.work(steps=1)
    assert [n for tenant, n in started if tenant == "b"] == [0, 1, 2, 3, 4]


def test_keys_share_by_weight(open_yard, started):
    yard = open_yard()
    yard.manager.set_limit("job", "a", weight=3)
    queue(yard, "a", 400)
    queue(yard, "b", 400)
    yard.work(steps=600)
    shares = Counter(tenant for tenant, _ in started[8:])
    assert shares["a"] / shares["b"] == pytest.approx(3, rel=0.1)


def test_a_priority_comes_before_a_turn(open_yard, started):
    yard = open_yard()
    queue(yard, "a", 30)
    queue(yard, "b", 30)
    yard.manager.start("job", {"tenant": "a", "n": 99}, priority="high")
    yard.work(steps=1)
    assert started == [("a", 99)]


def test_a_label_is_the_key_before_a_field_is(open_yard):
    yard = open_yard()
    yard.manager.start("job", {"tenant": "field"}, labels={"tenant": "label"})
    yard.manager.start("job", {"tenant": "field"})
    yard.manager.start("job")
    assert {row.key for row in yard.manager.limits("job").keys} == {"label", "field", ""}


def test_a_parked_job_counts_and_a_held_one_has_no_message_and_says_why(open_yard):
    yard = open_yard(concurrency=2)
    jobs, other = queue(yard, "a", 3, nap=60), queue(yard, "b", 1, nap=60)
    assert jobs[2].waiting.reason == "concurrency"
    yard.work()
    assert statuses(yard, jobs + other) == ["waiting", "waiting", "queued", "waiting"]
    assert (yard.manager.status(jobs[2].id).waiting.reason, messages(yard)) == ("concurrency", 0)
    busiest = yard.manager.limits("job").keys[0]
    assert (busiest.key, busiest.active, busiest.held, busiest.concurrency) == ("a", 2, 1, 2)
    yard.manager.cancel(jobs[0].id)
    yard.work()
    assert statuses(yard, jobs) == ["canceled", "waiting", "waiting"]


def test_with_no_key_the_limit_is_the_kinds(open_yard):
    yard = open_yard(key=None, concurrency=1)
    jobs = queue(yard, "a", 1, nap=5) + queue(yard, "b", 1, nap=5)
    yard.work()
    assert statuses(yard, jobs) == ["waiting", "queued"]


def test_one_at_a_time_is_in_order_whatever_the_priority_or_a_failure(open_yard, started):
    yard = open_yard(concurrency=1)
    for n, priority in enumerate(["low", "high", "normal", "high", "low"]):
        last = yard.manager.start("job", {"n": n, "nap": 5, "fails": n == 2}, priority=priority)
    yard.finish(last.id)
    assert [n for _, n in started] == [0, 1, 2, 3, 4]


def test_a_retried_job_waits_for_a_place(open_yard):
    yard = open_yard(concurrency=1)
    canceled, holder = queue(yard, "a", 2, nap=60)
    yard.work()
    yard.manager.cancel(canceled.id)
    yard.work()
    assert yard.manager.retry(canceled.id).waiting.reason == "concurrency"
    assert yard.finish(canceled.id).status == "completed"
    assert yard.manager.status(holder.id).finished_at <= yard.manager.status(canceled.id).finished_at


def test_a_parent_does_not_starve_its_children(open_yard, started):
    yard = open_yard(concurrency=1)
    parents = queue(yard, "a", 2, depth=2)
    yard.work()
    assert (statuses(yard, parents), len(started)) == (["completed"] * 2, 14)


def test_a_rate_bounds_the_starts_of_each_key(open_yard, started):
    yard = open_yard(rate="2/m")
    jobs = queue(yard, "a", 5)
    queue(yard, "b", 1)
    yard.work()
    assert Counter(tenant for tenant, _ in started) == {"a": 2, "b": 1}
    assert yard.manager.status(jobs[2].id).waiting.reason == "rate"
    yard.finish(jobs[4].id)
    times = [yard.manager.status(job.id).started_at for job in jobs]
    assert all(
        timedelta(seconds=60) <= late - early < timedelta(seconds=70)
        for early, late in zip(times, times[2:], strict=False)
    )


def test_reject_refuses_a_whole_batch_and_stores_nothing(open_yard):
    yard = open_yard(concurrency=2, overflow="reject")
    queue(yard, "a", 1)
    with pytest.raises(TooManyJobs, match="concurrency"):
        queue(yard, "a", 2)
    assert yard.manager.count(kind="job") == 1
    yard.work()
    assert len(queue(yard, "a", 2)) == 2


def test_cancel_oldest_makes_room(open_yard):
    yard = open_yard(concurrency=2, overflow="cancel_oldest")
    jobs = [yard.start("job", {"nap": 60}) for _ in range(4)]
    assert statuses(yard, jobs) == ["canceled", "canceled", "waiting", "waiting"]


def test_a_limit_set_at_run_time_counts_jobs_under_way_and_can_be_taken_back(open_yard):
    yard = open_yard(key=None)
    jobs = [yard.start("job", {"nap": 60}) for _ in range(2)]
    assert yard.manager.set_limit("job", concurrency=2).concurrency == 2
    jobs += [yard.start("job", {"nap": 60}) for _ in range(2)]
    assert statuses(yard, jobs) == ["waiting", "waiting", "queued", "queued"]
    yard.manager.set_limit("job", concurrency=None)
    yard.work()
    assert statuses(yard, jobs) == ["waiting"] * 4


def test_a_keys_own_limit_is_over_the_kinds(open_yard):
    yard = open_yard(concurrency=1)
    yard.manager.set_limit("job", "big", concurrency=3)
    queue(yard, "big", 4, nap=60)
    queue(yard, "small", 4, nap=60)
    yard.work()
    assert {row.key: row.active for row in yard.manager.limits("job").keys} == {"big": 3, "small": 1}


@pytest.mark.parametrize("key", [None, "a"])
def test_a_pause_holds_new_jobs_and_next_steps_until_it_is_taken_back(open_yard, started, key):
    yard = open_yard()
    (midway,) = queue(yard, "a", 1)
    yard.work(steps=1)
    yard.manager.pause("job", key)
    new, other = queue(yard, "a", 1)[0], queue(yard, "b", 1)[0]
    yard.advance(86_400)
    assert [yard.manager.status(job.id).waiting.reason for job in (midway, new)] == ["paused", "paused"]
    assert (statuses(yard, [other]), messages(yard)) == (["completed" if key else "queued"], 0)
    yard.manager.resume("job", key)
    yard.work()
    assert statuses(yard, [midway, new, other]) == ["completed"] * 3


def test_paused_time_counts_against_no_time_limit(open_yard):
    yard = open_yard(timeout=60)
    (job,) = queue(yard, "a", 1)
    yard.work(steps=1)
    yard.manager.pause("job")
    yard.work()
    yard.advance(3600)
    yard.manager.resume("job")
    assert yard.finish(job.id).status == "completed"


def test_a_paused_job_can_be_canceled(open_yard):
    yard = open_yard()
    yard.manager.pause("job")
    assert yard.manager.cancel(yard.start("job").id).status == "canceled"
    assert yard.manager.resume("job").held == 0


def test_debounce_replaces_the_input_and_the_delay_until_the_job_begins(open_yard, started):
    yard = open_yard()
    first = yard.start("job", {"n": 1}, debounce="doc:7", delay=30)
    yard.advance(20)
    assert yard.start("job", {"n": 2}, debounce="doc:7", delay=30).id == first.id
    assert yard.start("job", {"n": 3}, debounce="doc:8", delay=300).id != first.id
    yard.advance(20)
    assert started == []
    yard.advance(11)
    assert started == [("", 2)]
    assert yard.start("job", {"n": 4}, debounce="doc:7", delay=30).id != first.id


def test_debounce_takes_back_a_job_whose_delay_is_over_and_that_has_not_begun(open_yard, started):
    yard = open_yard(concurrency=1)
    yard.start("job", {"nap": 100})
    first = yard.start("job", {"n": 1}, debounce="doc", delay=10)
    yard.advance(20)
    assert yard.start("job", {"n": 2}, debounce="doc", delay=10).id == first.id
    yard.finish(first.id)
    assert started == [("", 0), ("", 2)]


def test_max_delay_ends_a_stream_of_starts(open_yard, started):
    yard = open_yard()
    for n in range(4):
        yard.start("job", {"n": n}, debounce="doc", delay=30, max_delay=70)
        yard.advance(20)
    assert started == [("", 3)]


def test_no_key_of_a_tenant_outlives_its_jobs(open_yard):
    yard = open_yard(concurrency=2, rate="5/s")
    for tenant in ("tenant-a", "tenant-b"):
        jobs = queue(yard, tenant, 12, nap=1)
        yard.manager.cancel(jobs[5].id)
    yard.manager.start("job", {"tenant": "tenant-a"}, debounce="x", delay=1)
    for _ in range(20):
        yard.advance(1)
    assert yard.manager.count(status=["completed", "canceled"]) == 25
    with yard._store.redis() as client:
        assert [name for name in client.scan_iter("*tenant-*") if client.ttl(name) == -1] == []
    assert yard.manager.limits("job").keys == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"concurrency": 0}, "whole number above 0"),
        ({"rate": "fast"}, '"5/s"'),
        ({"overflow": "drop", "concurrency": 1}, "overflow"),
        ({"overflow": "reject"}, "concurrency"),
        ({"key": 7}, "key"),
    ],
)
def test_a_bad_definition_names_its_cause(app, options, cause):
    with pytest.raises(DefinitionError, match=cause):
        app.workflow("job", state=Task, **options)


def test_bad_changes_name_their_cause(open_yard):
    manager = open_yard(key=None).manager
    for change, cause in [
        (lambda: manager.set_limit("job"), "needs concurrency"),
        (lambda: manager.set_limit("job", weight=2), "needs a key"),
        (lambda: manager.pause("job", "a"), "has no keys"),
        (lambda: manager.start("job", debounce="a"), "needs a delay"),
        (lambda: manager.start("job", debounce="a", delay=5, max_delay=1), "at least as long"),
    ]:
        with pytest.raises(InvalidInput, match=cause):
            change()


def test_forget_refuses_a_kind_with_unfinished_jobs(open_yard):
    yard = open_yard()
    job = yard.manager.start("job")
    with pytest.raises(Conflict, match="1 unfinished"):
        yard.manager.forget("job")
    yard.work()
    yard.manager.forget("job")
    assert "job" not in [kind.name for kind in yard.manager.kinds()]
    assert yard.manager.result(job.id).status == "completed"
