"""A process that fetches its own messages changes how fast steps run, and nothing else."""

import signal
import sys
from contextlib import closing

import pytest
from celery import Celery

from tests.harness.ledger import until
from workyard.workers.celery_app.broker_settings import broker_settings

APP = "tests.apps.inline_fetch:app"
CELERY_WORKER = [sys.executable, "-m", "celery", "-A", "workyard.workers", "worker", "--concurrency", "1"]
NEW = 5  # the level of a new job of normal priority


@pytest.fixture
def yard(fleet):
    """With the longest time slice, so that a step is quick even on a busy machine."""
    yard = fleet(APP, streak=1)
    yard.publish_catalog()
    return yard


def start(yard, count, kind="left", state=None, **options):
    return [yard.manager.start(kind, state or {}, **options).id for _ in range(count)]


def finish(yard, jobs):
    assert [yard.manager.result(job, timeout=60).status for job in jobs] == ["completed"] * len(jobs)


def lost_messages(yard):
    return int(yard.server.client.hget("workyard:counters", "recovered|lost_message") or 0)


def jobs_in(ledger, what):
    return [entry["job"] for entry in ledger.read(what)]


@pytest.mark.parametrize("pool", ["prefork", "threads"])
@pytest.mark.slow
def test_quick_steps_skip_the_parent_and_keep_their_order(yard, ledger, pool):
    low, normal, high = (start(yard, 10, "pair", priority=priority) for priority in ("low", "normal", "high"))

    yard.worker("--pool", pool)
    finish(yard, low + normal + high)

    assert jobs_in(ledger, "step") == [job for job in high + normal + low for _ in range(2)]
    assert len(ledger.read("received")) < 30


@pytest.mark.slow
def test_queues_take_turns_in_an_inline_run(yard, ledger):
    left, right = start(yard, 40, "left"), start(yard, 40, "right")

    yard.worker()
    finish(yard, left + right)

    assert len(ledger.read("received")) < 40
    assert 15 <= len(set(jobs_in(ledger, "step")[:40]) & set(left)) <= 25


@pytest.mark.slow
def test_an_inline_run_takes_only_from_the_queues_that_its_worker_serves_now(yard, ledger):
    yard.worker()
    finish(yard, start(yard, 1, "left") + start(yard, 1, "right"))
    with closing(Celery(set_as_current=False)) as remote:
        remote.conf.update(broker_settings(yard.store.settings))
        assert remote.control.cancel_consumer("right", reply=True, limit=1, timeout=30)
    finish(yard, start(yard, 1, "left", {"sleep": 1}))  # outlasts any inline run that began before
    unserved = start(yard, 1, "right", priority="high")

    finish(yard, start(yard, 20, "left"))

    assert yard.manager.status(*unserved).status == "queued"


@pytest.mark.slow
def test_a_slow_phase_goes_through_the_parent_and_keeps_its_place(yard, ledger):
    slow = start(yard, 3, "right", {"sleep": 0.6})

    yard.worker()
    finish(yard, slow)

    assert jobs_in(ledger, "received") == jobs_in(ledger, "step") == slow


@pytest.mark.parametrize(
    ("arguments", "streak"),
    [([], "0"), (["--max-tasks-per-child", "1000"], "1"), (["--soft-time-limit", "60"], "1")],
)
@pytest.mark.slow
def test_there_are_no_inline_tasks_when_they_are_off_or_celery_counts_each_task(yard, ledger, arguments, streak):
    jobs = start(yard, 10, "pair")

    yard.spawn([*CELERY_WORKER, *arguments], {"WORKYARD_STREAK": streak})
    finish(yard, jobs)

    assert jobs_in(ledger, "received") == [job for job in jobs for _ in range(2)]
    assert lost_messages(yard) == 0


@pytest.mark.slow
def test_an_inline_run_ends_on_time_under_a_backlog(yard, ledger):
    jobs = start(yard, 30, state={"sleep": 0.1})

    yard.worker()
    finish(yard, jobs)

    assert 3 <= len(ledger.read("received")) < 30


@pytest.mark.slow
def test_a_draining_worker_ends_its_inline_run(yard, ledger):
    _, (held,), after = start(yard, 2), start(yard, 1, state={"gate": "go"}), start(yard, 5)
    worker = yard.worker()
    ledger.wait_for("step", job=held)

    worker.signal_group(signal.SIGTERM)
    until(lambda: yard.manager.workers()[0].draining)
    ledger.open_gate("go")
    until(lambda: not worker.alive, "the worker to stop")

    assert [yard.manager.status(job).status for job in (held, *after)] == ["completed"] + ["queued"] * 5


@pytest.mark.slow
def test_sigterm_to_every_process_between_two_steps_loses_no_message(yard, ledger):
    _, (in_hand,) = start(yard, 2), start(yard, 1)

    worker = yard.worker(wait=False, env={"TEST_SIGTERM_BEFORE": in_hand})
    until(lambda: not worker.alive, "the worker to stop", 60)

    assert yard.manager.status(in_hand).status == "completed"
    assert "Traceback" not in worker.log.read_text()


@pytest.mark.slow
def test_a_message_of_an_unknown_task_is_left_to_the_parent(yard, ledger):
    before = start(yard, 5)
    queue = yard.store.key.message_list("left", NEW)
    yard.server.client.lpush(queue, yard.server.client.lindex(queue, 0).replace("workyard.left.act", "not.ours"))
    after = start(yard, 5)

    worker = yard.worker()
    finish(yard, before + after)

    assert jobs_in(ledger, "step") == before + after
    assert "unregistered task" in worker.log.read_text()


@pytest.mark.slow
def test_a_process_killed_in_an_inline_run_costs_one_step_a_second_run(yard, ledger):
    before, (victim,), after = start(yard, 5), start(yard, 1, state={"die_once": True}), start(yard, 5)

    yard.worker()
    finish(yard, [*before, victim, *after])

    assert sorted(jobs_in(ledger, "step")) == sorted([*before, victim, victim, *after])
    assert [len(yard.events(job, "phase.interrupted")) for job in (*before, victim)] == [0] * 5 + [1]


@pytest.mark.slow
def test_a_step_that_turns_slow_in_an_inline_run_holds_no_other_message_and_can_be_drained(yard, ledger):
    _, (stuck,), after = start(yard, 5), start(yard, 1, state={"gate": "go"}), start(yard, 5)
    first = yard.worker(env={"WORKYARD_GRACE": "0"})
    ledger.wait_for("step", job=stuck)

    assert yard.server.client.llen(yard.store.key.message_list("left", NEW)) == len(after)
    first.popen.send_signal(signal.SIGTERM)
    until(lambda: not first.alive, "the worker to stop")
    ledger.open_gate("go")
    yard.worker()

    finish(yard, [stuck, *after])
    assert [event.data["reason"] for event in yard.events(stuck, "phase.interrupted")] == ["drain"]


@pytest.mark.slow
def test_a_phase_may_make_a_celery_app_of_its_own(yard, ledger):
    jobs = start(yard, 20, "pair", {"own_celery": True})

    yard.worker()
    finish(yard, jobs)

    assert len(ledger.read("received")) < 20
    assert lost_messages(yard) == 0


def test_a_jobs_next_step_needs_no_message_unless_its_queue_differs(yard, ledger):
    jobs = start(yard, 1, "five") + start(yard, 1, "across")

    yard.worker()
    finish(yard, jobs)

    assert yard.server.client.info("commandstats")["cmdstat_lpush"]["calls"] == 3
    assert len({entry["task"] for entry in ledger.read("task")}) == 7


@pytest.mark.slow
def test_past_its_time_slice_a_job_gives_way_to_a_step_that_is_as_urgent(yard, ledger):
    (woken,) = start(yard, 1, state={"signal": "wake"})
    yard.worker(env={"WORKYARD_STREAK": "0.1"})
    yard.wait_for_status(woken, "waiting")
    (long,) = start(yard, 1, "five", {"gate": "go", "sleep": 0.2})
    ledger.wait_for("step", job=long)
    yard.manager.send(woken, "wake")
    ledger.open_gate("go")

    finish(yard, [long, woken])

    assert jobs_in(ledger, "step").index(woken) <= 2


def test_a_five_phase_job_costs_redis_at_most_100_commands(yard, ledger):
    """Counted with MONITOR, by the job's id, since the worker's own upkeep depends on how long the test takes."""
    yard.worker()
    finish(yard, start(yard, 3, "five"))  # loads the scripts and the catalog
    client, scripts = yard.server.client, [[]]

    with client.monitor() as monitor:
        jobs = start(yard, 20, "five", {"text": "x" * 1000})
        ledger.wait_for("done", count=23 * 5)
        client.echo("counted")
        while (seen := monitor.next_command())["command"] != "ECHO counted":
            if seen["client_type"] != "lua":
                scripts.append([])
            scripts[-1].append(seen["command"])

    of_jobs = [commands for commands in scripts if any(job in " ".join(commands) for job in jobs)]
    fetches = len(jobs)  # a pop does not name its job
    assert 30 < (sum(map(len, of_jobs)) + fetches) / len(jobs) <= 100
