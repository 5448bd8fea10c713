"""A worker leaves the user's own Celery app alone, and tells Celery's listeners the truth."""

import sys

import pytest

APP = "tests.apps.neighbour:app"
pytestmark = pytest.mark.slow


@pytest.fixture
def beside(fleet, server):
    fleet = fleet(APP, first_backoff=0.01)
    fleet.env["TEST_THEIR_BROKER"] = server.url.replace("unix://", "redis+socket://")
    return fleet


@pytest.mark.parametrize("way", ["prefork", "threads", "celery"])
def test_tasks_sent_from_a_phase_reach_the_users_broker_by_the_users_routes(beside, server, way):
    broker = beside.env["TEST_THEIR_BROKER"]
    (beside.folder / "theirconfig.py").write_text("worker_max_tasks_per_child = 1\nworker_state_db = 'no/such/db'")
    beside.env |= {f"CELERY_{name}": broker for name in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL")}
    beside.env |= {"CELERY_RESULT_BACKEND": f"{broker}?virtual_host=1", "CELERY_CONFIG_MODULE": "theirconfig"}
    beside.env["PYTHONPATH"] += f":{beside.folder}"
    if way == "celery":
        beside.wait_for_worker(
            beside.spawn([sys.executable, "-m", "celery", "-A", "workyard.workers", "worker", "-c1"])
        )
    else:
        beside.worker("--pool", way)

    result = beside.manager.result(beside.manager.start("sending").id)

    assert result.output == {"current": ["theirs", "theirs"], "adopted": False}
    assert [server.client.llen(queue) for queue in ("reports", "emails", "celery")] == [1, 1, 1]
    assert not server.client.keys("workyard*")


def test_sentry_and_task_failure_see_the_exception_that_fails_a_job_once(beside):
    worker = beside.worker()

    result = beside.manager.result(beside.manager.start("failing").id)
    failure = beside.ledger.wait_for("failure")
    beside.manager.result(beside.manager.start("sending").id)  # its one process is past the failure

    assert result.status == "failed"
    assert failure["error"] == "ZeroDivisionError('division by zero')"
    (event,) = beside.ledger.read("sentry")
    assert (event["type"], event["frames"][-1]) == ("ZeroDivisionError", "divide")
    assert [entry["what"] for entry in beside.ledger.read(task="workyard.failing.divide")] == ["retry", "failure"]
    assert "raised unexpected" not in worker.log.read_text()

    # A task's exception also fails the jobs above it, which Sentry is not told again.
    group = {"subtask_type": "group", "kwargs": {"tasks": [{"task": "look_up"}]}}
    beside.manager.result(beside.manager.start_canvas(group).id)
    beside.manager.result(beside.manager.start("sending").id)
    assert [event["type"] for event in beside.ledger.read("sentry")] == ["ZeroDivisionError", "KeyError"]
