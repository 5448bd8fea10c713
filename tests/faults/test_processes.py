"""What user code starts, forks and raises, on real workers."""

import os
import signal

import pytest

from tests.apps.processes import is_running, trainers
from tests.harness.ledger import until

APP = "tests.apps.processes:app"
pytestmark = pytest.mark.slow
either_pool = pytest.mark.parametrize("pool", ["prefork", "threads"])


@pytest.fixture
def yard(fleet):
    yield fleet(APP, lease=2, cancel_grace=0.3, grace=0.3)
    for pid in filter(is_running, trainers()):
        os.kill(pid, signal.SIGKILL)


def call(yard, tool, **args):
    return yard.manager.start("tool", {"tool": tool, "args": args}).id


def result(yard, job_id):
    return yard.manager.result(job_id, timeout=40)


def next_holder(yard, count=1):
    """A job that waits for the slot, and reports which of the trainers are running when it gets it."""
    yard.ledger.wait_for("training", count)
    return call(yard, "survivors")


@either_pool
@pytest.mark.parametrize("how", ["wait", "heed"])
def test_a_canceled_calls_processes_end_before_its_slot_is_lent(yard, pool, how):
    yard.worker("--pool", pool, concurrency=2)
    job = call(yard, "train", how=how)
    waiter = next_holder(yard)
    assert [is_running(pid) for pid in trainers()] == [True] * 3

    yard.manager.cancel(job)

    assert result(yard, waiter).output == []
    assert result(yard, job).status == "canceled"
    yard.manager.retry(job)  # the exit status of a killed trainer is not the call's result
    assert yard.wait_for_status(job, "waiting_confirm").question.type == "unknown_outcome"


@either_pool
@pytest.mark.parametrize("tool", ["train_briefly", "train_async", None], ids=["tool", "async tool", "phase"])
def test_the_processes_of_a_call_that_timed_out_end_before_its_slot_is_lent(yard, pool, tool):
    yard.worker("--pool", pool, concurrency=2)
    call(yard, tool, how="wait") if tool else yard.manager.start("fit")
    assert result(yard, next_holder(yard)).output == []


@pytest.mark.parametrize(("pool", "how"), [("prefork", "raise"), ("threads", "raise"), ("prefork", "system")])
def test_the_processes_of_a_call_that_raised_end_before_its_slot_is_lent(yard, pool, how):
    yard.worker("--pool", pool)
    job = call(yard, "train", how=how)
    assert result(yard, next_holder(yard)).output == []
    assert trainers()
    assert "Out of memory" in result(yard, job).error.message


@pytest.mark.parametrize(
    ("pool", "victim"),
    [("prefork", "child"), *((pool, who) for pool in ("prefork", "threads") for who in ("parent", "group", "drain"))],
)
def test_the_processes_of_a_stopped_worker_end_before_its_slot_is_lent(yard, pool, victim):
    worker = yard.worker("--pool", pool)
    call(yard, "train", how="wait")
    child = yard.ledger.wait_for("training")["pid"]
    yard.worker()
    waiter = next_holder(yard)

    if victim == "group":
        worker.signal_group(signal.SIGKILL)
    else:
        os.kill(child if victim == "child" else worker.pid, signal.SIGTERM if victim == "drain" else signal.SIGKILL)

    assert result(yard, waiter).output == []


def test_without_linuxs_limits_processes_are_found_by_their_environment(yard):
    yard.worker(env={"TEST_WITHOUT_LIMITS": "1"})
    call(yard, "train", how="raise")
    assert result(yard, next_holder(yard)).output == []

    call(yard, "train", how="wait")
    waiter = next_holder(yard, 2)
    os.kill(yard.ledger.read("training")[1]["pid"], signal.SIGKILL)
    assert result(yard, waiter).output == []


@either_pool
def test_what_a_call_leaves_running_on_purpose_outlives_later_calls(yard, pool):
    worker = yard.worker("--pool", pool)
    assert "ValueError" in result(yard, call(yard, "echo", text="no number")).error.message
    assert result(yard, call(yard, "train", how="return")).status == "completed"
    left = trainers()
    assert result(yard, call(yard, "train", how="raise")).status == "failed"

    assert result(yard, call(yard, "survivors")).output == left
    assert result(yard, call(yard, "echo", text="1")).output == "1"
    assert worker.log.read_text().count("left processes running") == 1


PLACES = [("odd", ""), ("odd_async", ""), ("odd", "odd_tool"), ("odd", "odd_async_tool")]


@either_pool
def test_exits_and_odd_exceptions_fail_the_job_once_with_their_cause(yard, pool):
    worker = yard.worker("--pool", pool)
    causes = {
        "exit": "SystemExit: no config file",
        "interrupt": "KeyboardInterrupt: why",
        "cancel": "CancelledError: why",
        "unprintable": "Unprintable: why",
    }
    for how, cause in causes.items():
        for kind, where in PLACES:
            error = result(yard, yard.manager.start(kind, {"how": how, "where": where}).id).error
            assert (error.code, cause in error.message) == ("TOOL_FAILED" if where else "UNEXPECTED_ERROR", True)

    runs = yard.ledger.read("ran")
    assert (len(runs), len({run["pid"] for run in runs})) == (len(causes) * len(PLACES), 1)
    worker.popen.terminate()
    assert worker.popen.wait(20) == 0


@either_pool
def test_a_fork_that_returns_exits_or_raises_does_not_touch_the_job(yard, pool):
    yard.worker("--pool", pool)
    for how, status in {"fork, return": 0, "fork, exit": 7, "fork, raise": 1}.items():
        for kind, where in PLACES:
            job = yard.manager.start(kind, {"how": how, "where": where}).id
            assert (result(yard, job).output, yard.manager.errors(job)) == (status, [])
    assert len(yard.ledger.read("ran")) == 3 * len(PLACES)


@either_pool
def test_a_fork_can_be_terminated_the_moment_it_has_started(yard, pool):
    yard.worker("--pool", pool)
    assert result(yard, yard.manager.start("terminates").id).output == [-signal.SIGTERM] * 20


def test_a_real_signal_to_a_child_counts_as_a_crash(yard):
    yard.worker()
    job = yard.manager.start("nap").id
    os.kill(yard.ledger.wait_for("napping")["pid"], signal.SIGHUP)
    assert result(yard, job).status == "completed"
    assert len(yard.ledger.read("napping")) == 2


@either_pool
def test_process_pools_work_in_a_phase_and_end_with_the_worker(yard, pool):
    worker = yard.worker("--pool", pool)
    for method in ("fork", "spawn", "forkserver"):
        finished = result(yard, yard.manager.start("pools", {"how": method}).id)
        assert (finished.error, finished.output) == (None, [1, 2])

    (member,) = {entry["member"] for entry in yard.ledger.read("pool")}
    worker.popen.terminate()
    until(lambda: not is_running(member), "the pool to end", 20)


@either_pool
def test_async_phases_and_tools_can_share_a_client(yard, pool):
    yard.worker("--pool", pool, concurrency=2)
    jobs = [yard.manager.start("pings").id for _ in range(4)]
    assert [result(yard, job).output for job in jobs] == [[True, True]] * 4


@either_pool
def test_sigquit_stops_a_busy_worker_at_once_and_hands_its_step_back(fleet, pool):
    yard = fleet(APP, grace=60, lease=60)
    worker = yard.worker("--pool", pool)
    job = yard.manager.start("nap").id
    yard.ledger.wait_for("napping")

    worker.popen.send_signal(signal.SIGQUIT)

    worker.popen.wait(15)
    yard.worker()
    assert yard.manager.result(job, timeout=20).status == "completed"
