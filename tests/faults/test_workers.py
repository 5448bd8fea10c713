"""Workers that die, freeze or hog, on a real server."""

import os
import signal
import time

import pytest

from tests.harness.ledger import until

APP = "tests.apps.faults:app"


def committed(fleet, job_id):
    return [event.data["phase"] for event in fleet.events(job_id, "phase.completed")]


def test_a_worker_killed_mid_phase_is_taken_over_within_8_s_from_its_last_checkpoint(fleet, ledger):
    fleet = fleet(APP)
    workers = {worker.pid: worker for worker in fleet.workers(2)}
    job = fleet.manager.start("three", {"gate": "go"})
    victim = ledger.wait_for("middle")["parent"]
    killed_at = time.time()
    workers[victim].kill()

    again = ledger.wait_for("middle", 2)
    ledger.open_gate("go")

    assert again["at"] - killed_at < 8
    assert (again["parent"] != victim, again["attempt"]) == (True, 2)
    trail = fleet.manager.result(job.id).output["trail"]
    assert trail[:2] == [f"first:{ledger.read('first')[0]['pid']}", f"middle:{again['pid']}"]
    assert len(ledger.read("first")) == 1
    assert committed(fleet, job.id) == ["first", "middle", "last"]


@pytest.mark.parametrize("pool", ["prefork", "threads"])
@pytest.mark.slow
def test_a_frozen_worker_that_wakes_cannot_commit(fleet, ledger, pool):
    fleet = fleet(APP, lease=2)
    frozen = fleet.worker("--pool", pool)
    job = fleet.manager.start("three", {"gate": "go"})
    stale = ledger.wait_for("middle")["pid"]
    frozen.signal_group(signal.SIGSTOP)
    heir = fleet.worker()
    fresh = ledger.wait_for("middle", 2)["pid"]
    os.kill(fresh, signal.SIGSTOP)  # so that the stale run gets to its commit first, while the step is still open
    ledger.open_gate("go")

    os.kill(stale, signal.SIGCONT)  # the phase alone, or its parent would kill it before it could try
    ledger.wait_for("middle done", pid=stale)
    os.kill(fresh, signal.SIGCONT)
    result = fleet.manager.result(job.id)
    frozen.signal_group(signal.SIGCONT)

    assert f"middle:{stale}" not in result.output["trail"]
    assert committed(fleet, job.id) == ["first", "middle", "last"]
    heir.kill()
    assert fleet.manager.result(fleet.manager.start("three").id).status == "completed"


@pytest.mark.slow
def test_a_frozen_child_loses_its_step_though_its_parent_lives(fleet, ledger):
    fleet = fleet(APP, lease=2)
    fleet.worker()
    job = fleet.manager.start("three", {"gate": "go"})
    os.kill(ledger.wait_for("middle")["pid"], signal.SIGSTOP)
    ledger.open_gate("go")

    assert fleet.manager.result(job.id).status == "completed"
    assert len(ledger.read("middle")) == 2


@pytest.mark.slow
def test_a_phase_that_runs_for_three_leases_or_holds_the_gil_runs_once(fleet, ledger):
    fleet = fleet(APP, lease=2)
    fleet.worker(concurrency=3)  # one stays free to take a step over
    jobs = [fleet.manager.start("three", script) for script in ({"sleep": 6.5}, {"hog": 7})]

    assert [fleet.manager.result(job.id).status for job in jobs] == ["completed", "completed"]
    assert sorted(entry["job"] for entry in ledger.read("middle")) == sorted(job.id for job in jobs)


def test_a_self_killing_phase_ends_as_worker_lost_and_the_worker_goes_on(fleet, ledger):
    fleet = fleet(APP)
    fleet.worker()

    result = fleet.manager.result(fleet.manager.start("three", {"die": True}).id)

    assert (result.status, result.error.code) == ("failed", "WORKER_LOST")
    assert [entry["attempt"] for entry in ledger.read("middle")] == [1, 2, 3]
    assert fleet.manager.result(fleet.manager.start("three").id).status == "completed"


def test_a_long_phase_keeps_no_other_job_from_an_idle_worker(fleet, ledger):
    fleet = fleet(APP)
    fleet.workers(2)
    fleet.manager.start("three", {"gate": "never"})
    ledger.wait_for("middle")

    jobs = [fleet.manager.start("three") for _ in range(10)]

    assert {fleet.manager.result(job.id).status for job in jobs} == {"completed"}
    assert fleet.server.client.hget("workyard:counters", "recovered|lost_message") is None


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to the parent", "to every process"])
@pytest.mark.slow
def test_sigterm_lets_a_running_step_finish_and_takes_nothing_new(fleet, ledger, send):
    fleet = fleet(APP, lease=2)
    worker = fleet.worker(concurrency=2)
    job = fleet.manager.start("three", {"gate": "go", "sleep": 3})  # past a lease, which must still be renewed
    ledger.wait_for("middle")

    send(worker.pid, signal.SIGTERM)
    until(lambda: fleet.manager.workers()[0].draining)
    ledger.open_gate("go")

    assert worker.popen.wait(40) == 0
    assert committed(fleet, job.id) == ["first", "middle"]
    assert fleet.manager.workers() == []


@pytest.mark.parametrize("pool", ["prefork", "threads"])
@pytest.mark.slow
def test_a_step_that_outlasts_the_grace_is_handed_back_and_is_no_crash(fleet, ledger, pool):
    fleet = fleet(APP, lease=60, max_crashes=1)
    worker = fleet.worker("--grace", "0.5", "--pool", pool)
    job = fleet.manager.start("three", {"gate": "go"})
    ledger.wait_for("middle")

    worker.popen.terminate()
    assert worker.popen.wait(40) == 0
    ledger.open_gate("go")
    fleet.worker()

    assert fleet.manager.result(job.id).status == "completed"
    assert [event.data["reason"] for event in fleet.events(job.id, "phase.interrupted")] == ["drain"]


@pytest.mark.slow
def test_a_rolling_restart_under_load_runs_every_phase_once(fleet, ledger):
    fleet = fleet(APP)
    old = fleet.workers(2)
    jobs = [fleet.manager.start("three", {"sleep": 0.05}) for _ in range(100)]
    ledger.wait_for("last", 5)

    for worker in old:
        worker.popen.terminate()
        fleet.worker(wait=False)
        assert worker.popen.wait(40) == 0

    assert {fleet.manager.result(job.id, timeout=60).status for job in jobs} == {"completed"}
    assert [len(ledger.read(phase)) for phase in ("first", "middle", "last")] == [100, 100, 100]
