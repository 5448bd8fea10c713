import json
import re
import shutil
import zipfile
from pathlib import Path

import httpx
import pytest

from tests.harness.fleet import ROOT
from tests.harness.ledger import until
from workyard import __version__

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


@pytest.fixture
def wheel(built):
    return next(built.glob("workyard_slim-*.whl"))


def test_both_wheels_hold_every_file_of_the_package(built, repository):
    package = repository / "src/workyard"
    files = [path for entry in package.iterdir() for path in (entry, *entry.rglob("*")) if path.is_file()]
    wheels = list(built.glob("*.whl"))
    assert len(wheels) == 2
    for path in wheels:
        with zipfile.ZipFile(path) as archive:
            held = {name for name in archive.namelist() if ".dist-info/" not in name}
        assert held == {str(file.relative_to(package.parent)) for file in files}


def test_the_full_wheel_runs_a_job_and_the_demo(environment, built, locked):
    environment.install(*locked, next(built.glob("workyard-*.whl")))
    done = environment.run("workyard", "run", "diagram", "Browser -> API -> Postgres", "--name", "wheel")
    assert done.returncode == 0, done.stderr
    assert "Postgres" in (environment.folder / "outputs/wheel.drawio.svg").read_text()
    assert (demo := environment.run("workyard", "demo")).returncode == 0, demo.stdout + demo.stderr


@pytest.mark.parametrize("installer", ["pip", "uv"])
@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
def test_the_client_installs_with_at_most_15_dependencies(environment, built, repository, wheel, source, installer):
    requirement = {
        "wheel": wheel,
        "sdist": next(built.glob("workyard_slim-*.tar.gz")),
        "git": f"workyard-slim @ git+{repository.as_uri()}#subdirectory=slim",
    }[source]
    if installer == "pip":
        done = environment.install("pip").run("pip", "install", "--no-compile", requirement)
        assert done.returncode == 0, done.stderr
    else:
        environment.install(requirement)
    # redis-py needs async-timeout before Python 3.11.3.
    dependencies = environment.packages().keys() - {"pip", "workyard-slim", "async-timeout"}
    assert len(dependencies) <= 15
    assert "celery" not in dependencies
    code = "import workyard; workyard.GeneralManager('unix:///nowhere'); print(workyard.__version__)"
    assert environment.run("python", "-c", code).stdout.strip() == __version__


@pytest.mark.parametrize("beside", [[], ["celery[redis]==5.3.*"]], ids=["alone", "beside Celery 5.3"])
def test_the_client_starts_every_kind_and_reads_answers_and_cancels(environment, wheel, fleet, tmp_path, beside):
    running = fleet(workspace=tmp_path, model="openai:absent", model_base_url="http://127.0.0.1:1")
    running.worker()
    environment.install(wheel, *beside)
    shutil.copy(Path(__file__).with_name("client.py"), environment.folder)
    done = environment.run("python", "client.py", redis_url=running.server.url)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert "Postgres" in seen["picture"]
    assert seen["broken"][0] == "failed"
    assert "line 2" in seen["broken"][1]
    assert (seen["answered"], (tmp_path / "note.txt").read_text()) == ("completed", "hello")
    assert (seen["canceled"], seen["refusal"], seen["listed"]) == (["canceled"] * 2, "UNKNOWN_TOOL", 5)


def test_the_client_names_the_extra_for_what_it_cannot_do(environment, wheel):
    environment.install(wheel)
    chat = "import workyard; workyard.GeneralManager('unix:///nowhere').handle('help')"
    assert "workyard-slim[agents]" in environment.run("python", "-c", chat).stderr
    assert "workyard-slim[worker]" in environment.run("python", "-c", "from workyard import Context").stderr
    done = environment.run("workyard", "list")
    assert (done.returncode, done.stderr.count("\n"), "workyard-slim[cli]" in done.stderr) == (2, 1, True)


def test_the_command_line_alone_uses_a_fleet_and_names_the_extras_to_run_one(environment, wheel, locked, fleet):
    running = fleet()
    running.worker()
    environment.install(*locked, f"{wheel}[cli]")
    done = environment.run(
        "workyard", "run", "diagram", "-f", ROOT / "examples/checkout.mmd", redis_url=running.server.url
    )
    assert done.returncode == 0, done.stderr
    assert (environment.folder / "outputs/checkout.drawio.svg").exists()
    for command, extras in {"worker": "worker", "serve": "server", "up": "worker,server", "run tool": "worker"}.items():
        done = environment.run("workyard", *command.split())
        assert (done.returncode, f"workyard-slim[{extras}]" in done.stderr) == (2, True), done.stderr


def test_a_job_fails_without_its_extra_and_is_retried_once_that_is_there(environment, wheel, locked, fleet):
    running = fleet(model="openai:absent", model_base_url="http://127.0.0.1:1")
    environment.install(*locked, f"{wheel}[worker]")
    command = [environment.bin / "workyard", "worker", "--concurrency", "1"]
    worker, manager = running.wait_for_worker(running.spawn(command)), running.manager
    drawing, agent = manager.start("diagram", {"text": "A -> B"}), manager.start("agent", {"goal": "Go"})
    for job, extra in ((drawing, "diagram"), (agent, "agents")):
        error = manager.result(job.id).error
        assert (error.code, f"workyard-slim[{extra}]" in error.message) == ("MISSING_EXTRA", True), error
    worker.kill()
    environment.install(*locked, f"{wheel}[worker,diagram]")
    running.wait_for_worker(running.spawn(command))
    assert manager.result(manager.retry(drawing.id).id).status == "completed"


def test_a_worker_with_the_extra_agents_runs_an_agent(environment, wheel, locked, fleet, model_server):
    model_server.script("Hello")
    running = fleet(**model_server.settings)
    environment.install(*locked, f"{wheel}[worker,agents]")
    running.wait_for_worker(running.spawn([environment.bin / "workyard", "worker", "--concurrency", "1"]))
    job = running.manager.start("agent", {"goal": "Greet"})
    assert running.manager.result(job.id, timeout=120).output == {"answer": "Hello"}


def test_the_server_starts_jobs_without_celery(environment, wheel, locked, fleet):
    running = fleet()
    assert "celery" not in environment.install(*locked, f"{wheel}[server]").packages()
    server = running.spawn([environment.bin / "workyard", "serve", "--port", "0"])
    url = until(lambda: re.search(r"http://127[\d.:]+", server.log.read_text()), "the server to listen", 60)[0]
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as http:
        assert http.post("/v1/jobs", json={"kind": "diagram", "input": {"text": "A -> B"}}).json()["status"] == "queued"
        assert "workyard-slim[agents]" in http.post("/v1/chat", json={"text": "help"}).json()["detail"]
