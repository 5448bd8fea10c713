"""`run` and `up` with no Redis configured: what they start, share and leave behind."""

import json
import os
import signal
import stat
from contextlib import closing

import pytest

from tests.harness.ledger import until
from tests.harness.local import Local
from tests.harness.server import free_port
from workyard import GeneralManager
from workyard.schemas.settings import load_settings

APP = ("--app", "tests.apps.faults:app")
GATED = ("run", "three", *APP, "--json", "--input")


@pytest.fixture
def local(tmp_path, ledger):
    folder = tmp_path / ("deep folder, 深い" * 6) / ("x" * 100)
    folder.mkdir(parents=True)
    with closing(Local(folder, tmp_path)) as commands:
        yield commands


@pytest.mark.slow
def test_run_shows_each_phase_on_a_real_worker_keeps_the_job_and_leaves_no_process(local, ledger):
    done = local.cli("run", "three", *APP)

    assert done.returncode == 0, done.stderr
    assert [line.split()[1] for line in done.stderr.splitlines()] == ["first", "middle", "last"]
    assert local.processes() == []
    (job,) = map(json.loads, local.cli("list", "--json").stdout.splitlines())
    assert job["worker"].startswith(f"{ledger.read('last')[0]['parent']}@")  # it ran in a prefork child
    assert local.processes() == []


@pytest.mark.slow
def test_two_runs_share_a_server_that_only_their_user_can_open_and_the_last_stops_it(local, ledger):
    early = local.spawn(*GATED, '{"gate": "early"}')
    ledger.wait_for("middle")
    late = local.spawn(*GATED, '{"gate": "late"}')
    ledger.wait_for("middle", 2)
    socket = load_settings(home=local.folder / ".workyard").embedded_socket
    assert [stat.S_IMODE(path.stat().st_mode) for path in (socket, socket.parent)] == [0o700, 0o700]
    assert sum("valkey" in process.name() for process in local.processes()) == 1

    ledger.open_gate("early")
    until(lambda: '"completed"' in early.log.read_text())
    ledger.open_gate("late")

    assert [run.popen.wait(60) for run in (early, late)] == [0, 0]
    assert local.processes() == []


@pytest.mark.slow
def test_ctrl_c_cancels_the_job_of_run_and_leaves_no_process(local, ledger):
    run = local.spawn(*GATED, '{"heed_cancel": true}')
    ledger.wait_for("middle")

    run.signal_group(signal.SIGINT)

    assert run.popen.wait(60) == 1
    assert local.processes() == []
    assert json.loads(local.cli("list", "--json").stdout)["status"] == "canceled"


@pytest.mark.slow
def test_a_run_that_is_killed_leaves_no_process_and_its_job_goes_on_in_the_next(local, ledger):
    local.env["WORKYARD_GRACE"] = "0"
    arguments = (*GATED, '{"gate": "go"}', "--idempotency-key", "same")
    run = local.spawn(*arguments)
    ledger.wait_for("middle")

    run.kill()
    until(lambda: not local.processes(), "the worker and the server to follow")
    ledger.open_gate("go")

    assert json.loads(local.cli(*arguments).stdout)["status"] == "completed"
    assert len(ledger.read("first")) == 1


@pytest.mark.slow
def test_up_restarts_what_dies_serves_run_and_leaves_no_process(local, ledger, monkeypatch):
    up = local.spawn("up", *APP, "--concurrency", "1", "--port", str(free_port()))
    until(lambda: "Worker ready" in up.log.read_text())
    monkeypatch.chdir(local.folder)
    with GeneralManager() as manager:
        (old,) = until(manager.workers)
        os.kill(old.pid, signal.SIGKILL)
        next(process for process in local.processes() if "valkey" in process.name()).kill()
        until(lambda: up.log.read_text().count("Worker ready") == 2)

        assert local.cli("run", "three").returncode == 0
        assert ledger.read("last")[0]["parent"] in {worker.pid for worker in manager.workers()} - {old.pid}
    monkeypatch.undo()

    up.signal_group(signal.SIGINT)

    assert up.popen.wait(60) == 0
    assert local.processes() == []


@pytest.mark.parametrize(
    ("arguments", "env", "cause"),
    [
        (["run", "digram", "x"], {}, "The known kinds are agent, diagram"),
        (["run", "three", "--app", "nothing:app"], {}, "No module named 'nothing'"),
        (["run", "tool"], {"WORKYARD_HOME": "/dev/null/home"}, "Set WORKYARD_HOME"),
        (["list"], {}, "Start `workyard up`"),
        (["list"], {"WORKYARD_LEASE": "soon"}, "WORKYARD_LEASE"),
        (["list"], {"WORKYARD_REDIS_URL": "127.0.0.1"}, "must begin with redis://"),
        (["run", "tool"], {"WORKYARD_REDIS_URL": "unix:///dev/null/redis"}, "Cannot reach Redis"),
        (["worker"], {"WORKYARD_REDIS_URL": "unix:///dev/null/redis"}, "Cannot reach Redis"),
        (["worker", "--queues", "gpu"], {}, 'no queue "gpu"'),
    ],
)
@pytest.mark.slow
def test_a_bad_start_gets_one_line_and_leaves_no_process(local, arguments, env, cause):
    local.env |= env

    done = local.cli(*arguments)

    (line,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout, cause in line) == (2, "", True), line
    assert local.processes() == []
