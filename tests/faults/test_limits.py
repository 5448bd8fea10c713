"""Cancels, deadlines and retention, with real workers."""

import psutil
import pytest

from tests.harness.ledger import until

APP = "tests.apps.faults:app"


def test_a_cancel_with_no_worker_up_holds(fleet, ledger):
    fleet = fleet(APP)
    fleet.publish_catalog()
    job, witness = fleet.manager.start("three"), fleet.manager.start("three")

    assert fleet.manager.cancel(job.id).status == "canceled"
    fleet.worker()

    assert fleet.manager.result(witness.id).status == "completed"
    assert fleet.manager.result(job.id).error.code == "USER_CANCELLATION"
    assert ledger.read(job=job.id) == []


def test_a_running_phase_sees_a_cancel_and_what_it_returns_is_not_committed(fleet, ledger):
    fleet = fleet(APP, cancel_grace=100)
    fleet.worker()
    job = fleet.manager.start("three", {"heed_cancel": True})
    ledger.wait_for("middle")

    fleet.manager.cancel(job.id)

    assert fleet.manager.result(job.id).status == "canceled"
    assert len(ledger.read("middle done")) == 1
    assert [checkpoint.phase for checkpoint in fleet.manager.checkpoints(job.id)] == [None, "first"]


def test_a_phase_that_ignores_a_cancel_is_killed_and_no_other_with_it(fleet, ledger):
    fleet = fleet(APP, cancel_grace=0.5)
    fleet.worker(concurrency=2)
    job, other = (fleet.manager.start("three", {"gate": "go"}) for _ in range(2))
    pid = ledger.wait_for("middle", job=job.id)["pid"]
    ledger.wait_for("middle", job=other.id)

    assert fleet.manager.cancel(job.id).cancel_requested
    assert fleet.manager.retry(job.id).status == "queued"  # which first waits for the lease
    until(lambda: not psutil.pid_exists(pid))
    ledger.open_gate("go")

    assert [fleet.manager.result(each.id).status for each in (job, other)] == ["completed", "completed"]
    assert [len(ledger.read("middle", job=each.id)) for each in (job, other)] == [2, 1]


@pytest.mark.parametrize("pool", ["prefork", "threads"])
@pytest.mark.slow
def test_each_timeout_action_holds_in_any_pool(fleet, ledger, pool):
    fleet = fleet(APP)
    fleet.worker("--pool", pool, concurrency=6)
    jobs = {name: fleet.manager.start(f"slow_{name}") for name in ("fail", "continue", "partial", "custom", "job")}

    results = {name: fleet.manager.result(job.id) for name, job in jobs.items()}

    assert {name: (r.status, r.error and r.error.code, len(r.notes)) for name, r in results.items()} == {
        "fail": ("failed", "PHASE_TIMEOUT", 0),
        "continue": ("completed", None, 1),
        "partial": ("partial_success", None, 1),
        "custom": ("partial_success", None, 0),
        "job": ("failed", "JOB_TIMEOUT", 0),
    }
    assert results["custom"].output == "half"
    assert [entry["job"] for entry in ledger.read("last")] == [jobs["continue"].id]
    if pool == "prefork":
        until(lambda: not any(psutil.pid_exists(entry["pid"]) for entry in ledger.read("hang")))


@pytest.mark.slow
def test_a_finished_job_leaves_no_key_without_a_ttl_and_then_none_at_all(fleet):
    fleet = fleet(APP, keep_completed=5, keep_unsuccessful=5, keep_idempotent=5)
    fleet.worker(concurrency=2)
    client = fleet.server.client
    jobs = [
        fleet.manager.start("three", labels={"team": "a"}, idempotency_key="once"),
        fleet.manager.start("slow_fail"),
        fleet.manager.cancel(fleet.manager.start("three", delay=1000).id),
    ]
    assert [fleet.manager.result(job.id).status for job in jobs] == ["completed", "failed", "canceled"]

    def keys():
        return [key for key in client.keys() if not key.startswith(("workyard:catalog:", "workyard:broker:"))]

    assert any(jobs[1].id in key for key in keys())
    assert [key for key in keys() if client.pttl(key) == -1] == []
    of_the_fleet = {
        f"workyard:{name}"
        for name in (
            "fleet:workers",
            "fleet:heartbeats",
            "fleet:profiles",
            "fleet:live-profiles",
            "steps:clock",
            "counters",
            "history",
        )
    }
    until(lambda: set(keys()) == of_the_fleet, "every key of the jobs to go")
    assert fleet.manager.list().items == []
