"""Flower, through its real API, on a real fleet."""

import os
import signal
import socket
import sys
from contextlib import ExitStack, suppress

import httpx
import psutil
import pytest

from tests.harness.api import announced_url
from tests.harness.fleet import WORKYARD
from tests.harness.ledger import until
from tests.harness.server import free_port

APP = "tests.apps.faults:app"
CELERY = [sys.executable, "-m", "celery", "-A", "workyard.workers"]
PHASES = ("first", "middle", "last")


@pytest.fixture
def client(monkeypatch):
    for name in [name for name in os.environ if name.startswith("FLOWER_")]:
        monkeypatch.delenv(name)
    with ExitStack() as stack:
        yield lambda url, **options: stack.enter_context(
            httpx.Client(base_url=url, trust_env=False, timeout=40, **options)
        )


def start_flower(fleet, env=None):
    process = fleet.spawn([*WORKYARD, "flower", "--port", "0"], env)
    return process, announced_url(process, "Flower is on")


def tasks_of(flower, job_id):
    tasks = flower.get("/api/tasks").raise_for_status().json().values()
    return [task for task in tasks if task["uuid"].startswith(job_id) and task["state"] not in ("RECEIVED", "STARTED")]


def wait_until_it_sees_tasks(fleet, flower):
    def seen():
        fleet.manager.result(fleet.manager.start("single").id)
        with suppress(httpx.ConnectError):
            return any(task["name"] for task in flower.get("/api/tasks").raise_for_status().json().values())

    until(seen, "Flower to see a task", 90)


def sends_task_events(fleet):
    """Whether a job gives any, as Redis sees it. A worker has sent those of a step when its next job is done."""
    with fleet.server.client.pubsub() as events:
        events.psubscribe("*celeryev/task*")
        assert events.get_message(timeout=30)["type"] == "psubscribe"
        for _ in range(2):
            fleet.manager.result(fleet.manager.start("three").id)
        return events.get_message(timeout=0.5) is not None


@pytest.mark.slow
def test_each_phase_appears_by_name_with_its_job_and_a_stale_delivery_is_no_failure(client, fleet):
    fleet = fleet(APP)
    fleet.publish_catalog()
    earlier, queue = fleet.manager.start("three"), fleet.store.key.message_list("three", 5)
    message = fleet.server.client.lindex(queue, 0)
    fleet.worker()
    process, url = start_flower(fleet)
    flower = client(url)
    wait_until_it_sees_tasks(fleet, flower)

    job = fleet.manager.start("three")
    tasks = until(lambda: len(found := tasks_of(flower, job.id)) == 3 and found)
    fleet.server.client.lpush(queue, message.replace(earlier.id, job.id))
    (stale,) = until(lambda: [task for task in tasks_of(flower, job.id) if task not in tasks])

    assert {(task["name"], task["args"], task["state"], task["result"]) for task in tasks} == {
        (f"workyard.three.{phase}", repr((job.id, step)), "SUCCESS", "'committed'")
        for step, phase in enumerate(PHASES, 1)
    }
    assert (stale["name"], stale["state"], stale["result"]) == ("workyard.three.first", "SUCCESS", "'stale'")
    assert len(flower.get("/api/tasks", params={"search": job.id}).json()) == 4
    (worker,) = flower.get("/api/workers", params={"refresh": 1}).json().values()
    assert "workyard.three.middle" in worker["registered"]

    # With no login, it is for this machine's own pages only.
    listening = [c.laddr.ip for c in psutil.Process(process.pid).net_connections() if c.status == "LISTEN"]
    assert listening == ["127.0.0.1"]
    assert flower.get("/tasks", headers={"origin": url}).status_code == 200
    assert flower.get("/api/tasks", headers={"origin": "http://other.invalid"}).status_code == 403
    assert flower.get("/api/tasks", headers={"host": "other.invalid"}).status_code == 403


@pytest.mark.slow
def test_celerys_own_commands_work_and_task_events_flow_only_while_flower_asks(client, fleet):
    fleet = fleet(APP)
    fleet.wait_for_worker(fleet.spawn([*CELERY, "worker", "--concurrency", "1"]))
    assert not sends_task_events(fleet)

    port = free_port()
    process = fleet.spawn([*CELERY, "flower", "--address=127.0.0.1", f"--port={port}", "--basic-auth=me:secret"])
    wait_until_it_sees_tasks(fleet, client(f"http://127.0.0.1:{port}", auth=("me", "secret")))
    assert sends_task_events(fleet)

    process.kill()
    until(lambda: not sends_task_events(fleet), "task events to stop")


@pytest.mark.slow
def test_the_apis_tokens_also_guard_flower_which_counts_what_waits_in_a_queue(client, fleet):
    fleet = fleet(APP, api_tokens="one,two")
    fleet.publish_catalog()
    fleet.manager.start("three", priority="low")
    process, url = start_flower(fleet)

    assert client(url).get("/").status_code == 401
    assert client(url, auth=("workyard", "three")).get("/api/tasks").status_code == 401
    queues = client(url, auth=("workyard", "two")).get("/api/queues/length").json()["active_queues"]
    assert {"name": "three", "messages": 1} in queues

    process.popen.terminate()
    assert process.popen.wait(40) == 0
    assert "Traceback" not in process.log.read_text()


@pytest.mark.slow
def test_flower_stops_when_its_supervisor_is_killed(client, fleet):
    fleet = fleet(APP)
    script = (
        "from workyard.embedded.supervisor import *; Supervised(['flower', '--port', '0'], grace=0); signal.pause()"
    )
    supervisor = fleet.spawn([sys.executable, "-c", script])
    announced_url(supervisor, "Flower is on")
    (flower,) = psutil.Process(supervisor.pid).children()

    def stopped():
        with suppress(psutil.NoSuchProcess):
            return flower.status() == psutil.STATUS_ZOMBIE
        return True

    try:
        supervisor.kill()
        until(stopped, "Flower to stop")
    finally:
        with suppress(psutil.NoSuchProcess):
            flower.send_signal(signal.SIGKILL)


@pytest.mark.parametrize(
    ("host", "env", "cause"),
    [
        ("0.0.0.0", {}, "Set FLOWER_BASIC_AUTH"),
        ("127.0.0.1", {"FLOWER_BASIC_AUTH": "admin:"}, "USER:PASSWORD"),
        ("127.0.0.1", {}, "is taken"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(client, fleet, host, env, cause):
    fleet = fleet(APP)
    fleet.env |= env
    with socket.create_server(("127.0.0.1", 0)) as taken:  # so that nothing could open even if a check were missing
        result = fleet.cli("flower", "--host", host, "--port", str(taken.getsockname()[1]))

    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert cause in result.stderr
