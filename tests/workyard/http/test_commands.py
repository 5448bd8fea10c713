"""`workyard serve`, `up` and `chat`, as processes."""

import json
import os
import signal
import socket
from contextlib import closing, suppress

import httpx
import psutil
import pytest

from tests.harness.api import Api, EventStream, announced_url, serve
from tests.harness.fleet import WORKYARD
from tests.harness.ledger import until
from workyard import GeneralManager, WorkyardError
from workyard.cli import serve as command
from workyard.http import listener
from workyard.schemas.settings import load_settings
from workyard.store.store import Store

APP = "tests.apps.api:app"


@pytest.fixture
def http():
    with httpx.Client(timeout=60, trust_env=False, verify=False) as client:
        yield client


@pytest.mark.slow
def test_up_runs_a_job_restarts_its_server_and_leaves_nothing(fleet, http, tmp_path):
    env = {"WORKYARD_REDIS_URL": "", "WORKYARD_HOME": str(tmp_path / "home")}
    up = fleet(APP).spawn([*WORKYARD, "up", "--port", "0", "--concurrency", "1"], env)
    url = announced_url(up, "is up on")
    job = http.post(f"{url}/v1/jobs", json={"kind": "echo", "input": {"text": "hi"}}).json()
    assert http.get(f"{url}/v1/jobs/{job['id']}/result?wait=50").json()["output"] == "hi"
    assert "workyard_workers 1.0" in http.get(f"{url}/metrics").text
    (server,) = (child for child in psutil.Process(up.pid).children() if "serve" in child.cmdline())
    server.kill()
    until(lambda: not server.is_running())

    def back():
        with suppress(httpx.TransportError):
            return http.get(f"{url}/readyz").is_success

    until(back, "the server to be restarted", 90)
    family = psutil.Process(up.pid).children(recursive=True)
    with http.stream("GET", f"{url}/v1/events") as response:
        up.popen.send_signal(signal.SIGINT)
        assert list(EventStream(response)) == []
    assert up.popen.wait(60) == 0
    until(lambda: not any(child.is_running() and child.status() != "zombie" for child in family), "all to be gone")
    assert "Traceback" not in up.log.read_text()


@pytest.mark.parametrize("name", ["up", "serve"])
@pytest.mark.slow
def test_a_taken_port_is_named(fleet, name):
    with closing(socket.create_server(("127.0.0.1", 0))) as taken:
        port = taken.getsockname()[1]
        done = fleet(APP).cli(name, "--port", str(port))
    assert done.returncode == 2
    assert done.stderr == f"Port {port} is taken on 127.0.0.1. Stop what is using it, or choose another with --port.\n"


def test_serve_leaves_loopback_only_with_tokens(monkeypatch):
    monkeypatch.setattr(listener, "listen", lambda *_: pytest.fail("It went on to open the port"))
    for host in ("0.0.0.0", "::", ""):
        with pytest.raises(WorkyardError, match="token create` or set WORKYARD_API_TOKENS"):
            command.serve(host=host)


@pytest.mark.slow
def test_serve_publishes_its_app_once_redis_is_there_and_without_one_changes_nothing(fleet, http):
    yard = fleet()
    yard.server.kill()
    named = serve(yard, "--app", APP, env={"WORKYARD_MODEL": "openai:theirs"})
    assert http.get(f"{named.url}/readyz").status_code == 503
    yard.server.start()
    published = until(yard.manager.kinds)
    assert {(kind.name, kind.model) for kind in published} >= {("echo", "openai:theirs"), ("tool", "openai:theirs")}
    bare = serve(yard)
    assert http.get(f"{bare.url}/v1/kinds").json()["items"] == [kind.model_dump(mode="json") for kind in published]
    os.kill(bare.pid, signal.SIGTERM)
    assert bare.popen.wait(30) == 0


@pytest.mark.slow
def test_chat_replies_to_each_line_of_its_input(fleet):
    yard = fleet("tests.apps.chat:app")
    yard.publish_catalog()
    lines = "Draw the login flow\n\n\udcff\n그거 취소해줘\n"
    done = yard.cli("chat", "--json", "--conversation", "kim", input=lines, stdin=None, errors="surrogateescape")
    started, canceled = map(json.loads, done.stdout.splitlines())
    (job,) = yard.manager.list(labels={"conversation": "kim"}).items
    assert (started["job_ids"], canceled["intent"], job.status) == ([job.id], "cancel", "canceled")
    assert (done.returncode, done.stderr) == (2, "The message holds text that is not valid Unicode.\n")


def test_a_client_is_not_told_to_start_workyard_up_when_the_embedded_redis_is_away(tmp_path):
    settings = load_settings(home=tmp_path, redis_url="")
    with GeneralManager(Store(settings)) as manager, closing(Api(manager)) as api:
        response = api.get("/v1/jobs")
    assert (response.status_code, response.json()["detail"]) == (503, "The embedded Redis does not answer.")
