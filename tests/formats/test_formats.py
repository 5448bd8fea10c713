"""What any release stored opens whole in this one."""

import json
import time
from collections import Counter
from pathlib import Path

import pytest

from tests.formats import waits
from tests.formats.dump import make_app, restore
from tests.harness.stepped import RealYard
from workyard import Conflict
from workyard.orchestrator.definitions.catalog import Catalog
from workyard.orchestrator.maintenance.reconciler import Reconciler
from workyard.store.keys import FORMAT


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_jobs_stored_in_every_state_are_read_and_finished_with_no_call_repeated(server, model_server, version):
    dump, effects = json.loads(Path(__file__).with_name(f"format-{version}.json").read_text()), []
    jobs, app = dump["jobs"], make_app(effects)
    with RealYard(app, server, **model_server.settings) as yard:
        server.client.flushall()
        restore(yard._store, dump["keys"])
        yard._store.skew = dump["time"] - time.time()
        manager = yard.manager
        assert {name: manager.status(job_id).status for name, job_id in jobs.items()} == {
            "completed": "completed",
            "failed": "failed",
            "timer": "waiting",
            "confirm": "waiting_confirm",
            "lock": "waiting_lock",
            "parent": "waiting",
            "agent": "waiting_lock",
            "diagram": "running",
            "running": "running",
            "queued": "queued",
        }
        done = jobs["completed"]
        assert (
            manager.start("order", idempotency_key="first").id
            == manager.list(labels={"team": "ops"}).items[0].id
            == done
        )
        assert (manager.result(done).notes, manager.artifact(done, "receipt.bin")) == (["Paid."], bytes([0, 255]))
        assert [checkpoint.phase for checkpoint in manager.checkpoints(done)] == [None, "pay", "close"]
        assert list(manager.events(done))[-1].type == "job.completed"
        assert manager.errors(jobs["failed"])[0].error_message == "The warehouse is closed."

        Catalog(yard._store).publish(app)
        model_server.script("Shipped.")
        manager.retry(jobs["failed"])
        yard.advance(10)
        for name in ("confirm", "lock", "agent"):
            yard.answer(jobs[name], "approve")
        yard.answer(manager.list(parent_id=jobs["parent"]).items[0].id, "reply", text="Busan")
        results = {name: yard.finish(job_id) for name, job_id in jobs.items()}

        assert {result.status for result in results.values()} == {"completed"}
        assert [results[name].output for name in ("timer", "lock", "parent")] == ["receipt №1", "from north", ["Busan"]]
        assert [len(request.tool_results) for request in model_server.requests] == [2]
        assert b"Warehouse" in manager.artifact(jobs["diagram"], results["diagram"].artifacts[0].name)
        assert sorted(effects) == ["charge"] * 2 + ["ship"] * 3  # only the two jobs that had not yet paid


@pytest.fixture
def upgraded(server):
    """A worker of this release on what the first one left waiting."""
    dump, effects = json.loads(Path(__file__).with_name("format-1-waits.json").read_text()), []
    with RealYard(app := waits.make_app(effects), server) as yard:
        server.client.flushall()
        restore(yard._store, dump["keys"])
        yard._store.skew = dump["time"] - time.time()
        assert {name: yard.manager.status(job).status for name, job in dump["jobs"].items()} == dump["were"]
        Catalog(yard._store).publish(app)
        yield yard, dump["jobs"], effects


def test_every_kind_of_wait_of_the_first_release_ends_with_no_call_repeated(upgraded):
    yard, jobs, effects = upgraded
    manager, asked = yard.manager, Counter()
    manager.retry(jobs["parent"])
    manager.cancel(jobs["second parent"])
    for seconds in (0, 0, 0, 1000, 3000):
        yard.advance(seconds)
        for job in manager.list(status=["waiting_input", "waiting_confirm"]).items:
            asked[job.kind] += 1
            choice = {"input": "reply", "confirm": "approve", "unknown_outcome": "retry"}[job.question.type]
            yard.answer(job.id, choice, text="yes")

    assert {name: yard.finish(job).output for name, job in jobs.items()} == {
        "unknown": "did cut off",
        "slow": ["did clean up", "yes"],
        "holding": ["did holding 1 at north", "yes", "did holding 2 at north"],
        "second holding": ["did second holding 1 at north", "yes", "did second holding 2 at north"],
        "handler": ["did apology", "yes", "did refund"],
        "own_handler": ["did inside", "one", "yes", "did after"],
        "backoff": "did order",
        "keyed": "did page",
        "second keyed": "did page",
        "rated": "did rated",
        "second rated": "did second rated",
        "parent": ["yes", "yes"],
        "second parent": None,
        "delayed": "yes",
    }
    assert sorted(effects) == [
        *("after", "cut off", "holding 2", "order", "page", "page", "refund"),
        *("second holding 1", "second holding 2", "second rated"),
    ]
    assert asked == {"unknown": 1, "slow": 1, "holding": 2, "handler": 1, "own_handler": 1, "keyed": 2, "child": 3}
    assert {job.status for job in manager.list(parent_id=jobs["second parent"]).items} == {"canceled"}


def test_while_a_worker_of_the_first_release_lives_its_jobs_are_left_to_it(upgraded, server):
    yard, jobs, effects = upgraded
    key = yard._store.key
    server.client.zadd(key("heartbeats_1"), {"old": 1000 * (time.time() + yard._store.skew + 100)})
    stored = {job: server.client.hgetall(key("job_1", job)) for job in jobs.values()}
    newcomer = yard.start("keyed")
    yard.advance(50)
    with pytest.raises(Conflict) as refusal:
        yard.manager.cancel(jobs["handler"])

    assert (refusal.value.code, newcomer.status, effects) == ("UPGRADE_PENDING", "waiting_lock", [])
    assert {job: server.client.hgetall(key("job_1", job)) for job in jobs.values()} == stored
    yard.advance(60)
    assert yard.manager.cancel(jobs["handler"]).status == "canceled"


@pytest.mark.parametrize("then_stops", [False, True])
def test_a_key_that_the_first_release_frees_goes_to_our_waiter(upgraded, server, then_stops):
    yard, _, _ = upgraded
    key = yard._store.key
    server.client.zadd(key("heartbeats_1"), {"old": 1000 * (time.time() + yard._store.skew + 100)})
    newcomer = yard.start("keyed")
    Reconciler(yard._store).tick()
    held = [name for name in server.client.keys(key("holders", "*")) if "dock" not in name]
    server.client.delete(*held, key("lanes_1"), *[key("heartbeats_1")] * then_stops)
    while Reconciler(yard._store).tick():
        pass
    yard.work()

    assert yard.manager.status(newcomer.id).status == "waiting_confirm"
