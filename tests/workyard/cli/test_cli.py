"""The producer's commands against a fleet."""

import json
import subprocess
import sys
from contextlib import closing

import pytest

from tests.harness.fleet import Fleet

APP = "tests.apps.notes:app"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with closing(Fleet(tmp_path_factory.mktemp("cli"), APP)) as fleet:
        fleet.worker()
        yield fleet


def records(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize(("text", "status"), [("fine", 0), ("fail", 1), ("partial", 3)])
@pytest.mark.slow
def test_the_exit_status_follows_the_job(served, text, status):
    run = served.cli("run", "note", text, "--json")
    assert (run.returncode, served.cli("result", records(run)[0]["id"]).returncode) == (status, status)


def test_run_makes_a_job_per_file_and_goes_on_past_those_it_refuses(served, tmp_path):
    (tmp_path / "a.txt").write_text("from a file")
    (tmp_path / "empty.txt").write_text("\n")
    sources = ["missing.txt", "a.txt", "empty.txt", "-"]

    done = served.cli(
        "run", "note", "--json", *(f"--file={s}" for s in sources), cwd=tmp_path, stdin=None, input="piped"
    )

    missing, first, empty, piped = lines = records(done)
    assert (done.returncode, [line["source"] for line in lines]) == (2, sources)
    assert (missing["error"]["message"], empty["error"]["message"]) == (
        "missing.txt: No such file or directory.",
        "empty.txt is empty.",
    )
    assert [(tmp_path / line["files"][0]).read_text() for line in (first, piped)] == ["from a file", "piped"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["start", "nope"], "The known kinds are note"),
        (["start", "note"], "'text' is a required property"),
        (["run", "note", "x", "--input", '{"txet": 1}'], "'txet' was unexpected"),
        (["run", "note", "--input", "{"], "--input is not JSON"),
        (["start", "note", "x", "--label", "team"], "NAME:VALUE"),
        (["status", "ffffffffffff"], "There is no job"),
        (["list", "--since", "monday"], "--since takes a time"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(served, arguments, cause):
    done = served.cli(*arguments)

    (line,) = [line for line in done.stderr.splitlines() if "not a record" not in line]
    assert (done.returncode, done.stdout, cause in line) == (2, "", True), line


def test_a_job_is_followed_through_the_commands_by_a_prefix_of_its_id(served):
    job_id = served.cli(
        "start", "note", "later", "--delay", "1000", "--label", "url:a:b", "--priority", "low"
    ).stdout.strip()
    short = job_id[:8]

    (job,) = records(served.cli("status", short, "--json"))
    assert (job["status"], job["labels"], job["priority"]) == ("waiting", {"url": "a:b"}, "low")
    assert records(served.cli("list", "--label", "url:a:b", "--json")) == [job]
    assert "canceled" in served.cli("cancel", short).stdout
    assert "waiting" in served.cli("retry", short).stdout  # for the rest of its delay
    served.cli("cancel", short)
    short = served.cli("start", "note", "later", "--delay", "1").stdout[:8]
    assert records(served.cli("logs", short, "--follow", "--json"))[-1]["type"] == "job.completed"
    assert served.cli("result", short).stdout == "LATER\n"
    assert records(served.cli("workers", "--json"))[0]["queues"] == ["note"]


def test_export_writes_the_context_and_the_error_log(served):
    job_id = served.manager.result(served.manager.start("note", {"text": "fail"}).id).id

    assert served.cli("export", job_id).returncode == 0

    folder = served.folder / "outputs" / ".workflow" / job_id
    assert (folder / "context.yaml").read_text() == "text: fail\n"
    assert json.loads((folder / "errors.log").read_text())["error_code"] == "ASKED"


def test_users_text_cannot_steer_the_terminal(served):
    job_id = served.manager.result(served.manager.start("note", {"text": "[red]\x1b[2J:smile:"}).id).id

    shown = served.cli("logs", job_id).stdout

    assert ("[red]\\x1b[2J:smile:" in shown, "\x1b" in shown) == (True, False)


@pytest.mark.slow
def test_with_no_worker_on_the_queue_the_job_is_kept_and_the_line_says_what_to_do(fleet):
    fleet = fleet("tests.apps.faults:app")

    done = fleet.cli("run", "three")

    (line,) = done.stderr.splitlines()
    assert (done.returncode, "`workyard worker --queues three`" in line) == (2, True), line
    assert [job.status for job in fleet.manager.list().items] == ["queued"]


def test_help_loads_no_engine():
    code = "import sys, workyard.cli as cli; cli.build(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"redis", "pydantic", "celery", "fastapi"} & set(loaded) == set()
