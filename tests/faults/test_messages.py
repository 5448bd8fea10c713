"""A message is only a wake-up: losing or repeating one changes nothing."""

import json
import time

import pytest

from tests.harness.ledger import until

APP = "tests.apps.faults:app"
NEW = 5  # the level of a new job of normal priority


def runs(ledger):
    return [entry["what"] for entry in ledger.read() if entry["what"] != "middle done"]


@pytest.mark.slow
def test_a_deleted_message_changes_nothing(fleet, ledger):
    fleet = fleet(APP)
    fleet.publish_catalog()
    job = fleet.manager.start("three")
    assert fleet.server.client.delete(fleet.store.key.message_list("three", NEW)) == 1

    fleet.worker()

    assert fleet.manager.result(job.id).status == "completed"
    assert runs(ledger) == ["first", "middle", "last"]


@pytest.mark.slow
def test_a_duplicated_message_changes_nothing(fleet, ledger):
    fleet = fleet(APP)
    fleet.publish_catalog()
    job = fleet.manager.start("three", {"gate": "go"})
    queue = fleet.store.key.message_list("three", NEW)
    message = fleet.server.client.lindex(queue, 0)
    fleet.server.client.lpush(queue, message, message)
    fleet.worker(concurrency=3)

    ledger.wait_for("middle")
    for step, phase in enumerate(("first", "middle", "last"), 1):  # one done, one running and one not yet due
        copy = json.loads(message)
        copy["headers"]["task"], copy["body"] = f"workyard.three.{phase}", json.dumps([[job.id, step], {}, {}])
        fleet.server.client.lpush(queue, json.dumps(copy))
    until(lambda: not fleet.server.client.exists(queue))
    assert fleet.manager.result(fleet.manager.start("single").id).status == "completed"
    ledger.open_gate("go")

    assert fleet.manager.result(job.id).status == "completed"
    assert runs(ledger) == ["first", "middle", "last"]


@pytest.mark.slow
def test_a_backlog_of_20_000_jobs_is_not_republished_yet_a_message_lost_in_it_is(fleet, ledger):
    fleet = fleet(APP)
    fleet.publish_catalog()
    lost = fleet.manager.start("three", {"sleep": 0.02})
    queue = fleet.store.key.message_list("three", NEW)
    fleet.server.client.delete(queue)
    fleet.manager.start_many("three", [{"sleep": 0.02}] * 20_000)
    fleet.worker(concurrency=2)

    assert fleet.manager.result(lost.id, timeout=60).status == "completed"
    ledger.wait_for("last", len(ledger.read("last")) + 150, timeout=90)  # several more looks, as the backlog moves

    assert fleet.server.client.hget("workyard:counters", "recovered|lost_message") == "1"
    assert fleet.server.client.llen(queue) > 19_000
    # Started jobs go first, so few are ever under way at once.
    assert len(ledger.read("first")) - len(ledger.read("last")) < 10


@pytest.mark.slow
def test_redis_killed_and_restarted_under_load_loses_no_job_and_no_worker(fleet, ledger):
    fleet = fleet(APP, lease=3)
    workers = fleet.workers(2, concurrency=2)
    long = fleet.manager.start("three", {"gate": "go"})
    ledger.wait_for("middle", job=long.id)
    jobs = [long, *(fleet.manager.start("three", {"sleep": 0.02}) for _ in range(200))]

    for done, outage in ((20, 0), (60, 4)):  # the second outlasts every lease
        ledger.wait_for("last", done, timeout=60)
        fleet.server.kill()
        time.sleep(outage)
        fleet.server.start()
    ledger.wait_for("last", 200, timeout=90)
    ledger.open_gate("go")

    assert {fleet.manager.result(job.id).status for job in jobs} == {"completed"}
    assert [len(ledger.read(phase)) for phase in ("first", "middle", "last")] == [201, 201, 201]
    assert all(worker.alive for worker in workers)
    # Each worker takes messages again: four steps can only run at once on both.
    for _ in range(4):
        fleet.manager.start("three", {"gate": "never"})
    ledger.wait_for("middle", 205)


@pytest.mark.slow
def test_a_job_that_has_not_begun_runs_on_a_worker_that_lacks_the_phase_in_its_message(fleet):
    fleet = fleet(APP)
    fleet.publish_catalog()
    job = fleet.manager.start("single")

    fleet.worker(env={"WORKYARD_APP": "tests.apps.faults:renamed"})

    assert fleet.manager.result(job.id).status == "completed"
    (completed,) = fleet.events(job.id, "phase.completed")
    assert completed.data["phase"] != job.phase
