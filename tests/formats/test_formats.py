"""What any release stored opens whole in this one."""

import json
import time
from pathlib import Path

import pytest

from tests.formats.dump import make_app, restore
from tests.harness.stepped import RealYard
from workyard.orchestrator.definitions.catalog import Catalog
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
