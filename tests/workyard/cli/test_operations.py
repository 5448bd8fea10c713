"""The commands for limits, pauses, schedules and bulk actions. They run in this process, which is much quicker."""

import json
import shlex

import pytest
from typer.testing import CliRunner

from tests.apps.invoices import app
from tests.harness.stepped import RealYard
from workyard import WorkyardError
from workyard.cli import build


@pytest.fixture
def yard(server, monkeypatch):
    monkeypatch.setenv("WORKYARD_REDIS_URL", server.url)
    with RealYard(app, server) as opened:
        yield opened


def cli(line, answer=None):
    return CliRunner().invoke(build(), shlex.split(line), input=answer, catch_exceptions=False)


def rows(line):
    return [row.split() for row in cli(line).stdout.splitlines()]


def test_limits_are_set_shown_and_taken_back(yard):
    cli("set-limit invoice --key a --concurrency 1 --rate 5/s --weight 3")
    held = yard.manager.start_many("invoice", [{"tenant": "a"}] * 3)[-1]

    assert rows("limits invoice")[-1] == ["a", "1", "2", "1", "5/s", "3"]
    assert "under a concurrency limit" in cli(f"status {held.id}").stdout
    (key,) = json.loads(cli("set-limit invoice --key a --concurrency none --json").stdout)["keys"]
    assert (key["concurrency"], key["rate"], key["held"]) == (2, "5/s", 1)


def test_a_paused_job_says_so_and_a_keys_resume_does_not_lift_the_kinds_pause(yard):
    assert "invoice: paused" in cli("pause invoice").stdout
    job = yard.start("invoice", {"tenant": "a"})
    assert "since it is paused" in cli(f"status {job.id}").stdout
    assert "still paused" in cli("resume invoice --key a").stderr

    assert cli("resume invoice").stderr == ""
    assert yard.finish(job.id).status == "completed"


def test_a_debounced_start_prints_the_same_id(yard):
    first, second = (cli(f"start invoice {title} --debounce d --delay 30 --max-delay 60").stdout for title in "ab")

    assert (first, yard.finish(second.strip()).output) == (second, "b")


def test_a_schedule_is_made_paused_triggered_resumed_and_removed(yard):
    cli("""schedule yearly report --input '{"day": "Monday"}' --every 31536000 --label team:a""")
    assert rows("schedules")[-1][:5] == ["yearly", "report", "every", "31536000", "s"]
    assert rows("pause-schedule yearly")[-1][-1] == "paused"

    job_id = cli("trigger-schedule yearly").stdout.strip()
    assert yard.finish(job_id).output == "Monday"
    assert yard.manager.status(job_id).labels == {"team": "a", "schedule": "yearly"}

    assert json.loads(cli("resume-schedule yearly --json").stdout)["next_run"]
    cli("unschedule yearly")
    assert "yearly" not in cli("schedules").stdout


@pytest.mark.parametrize(
    ("flag", "answer", "acts"), [("", "y\n", True), ("", "n\n", False), ("", "", False), ("--yes", "", True)]
)
def test_a_bulk_command_shows_the_count_and_asks(yard, flag, answer, acts):
    for error in ("BANK", "BANK", None):
        yard.run("invoice", {"error": error})

    done = cli(f"retry-all --kind invoice --rate 50 {flag}", answer)

    assert ("Retry 2 jobs? [y/N]" in done.stderr, done.exit_code) == (not flag, 0 if acts else 1)
    assert done.stdout.split() == [job.id for job in yard.manager.list(kind="workyard-bulk").items]
    assert [yard.finish(job_id).output["done"] for job_id in done.stdout.split()] == [2] * acts


def test_jobs_are_counted_canceled_and_deleted_and_their_kind_forgotten(yard):
    jobs = [yard.start("invoice", {"title": title}, delay=600) for title in ("March", "March", "May")]
    assert cli("list --search march --count").stdout == "2\n"
    assert "No job that matches" in cli("delete-all --kind invoice").stderr

    yard.finish(cli("cancel-all --kind invoice -y").stdout.strip())
    yard.finish(cli("delete-all --kind invoice --search march -y").stdout.strip())
    assert [job.id for job in yard.manager.list(kind="invoice").items] == [jobs[2].id]

    cli(f"delete {jobs[2].id[:8]}")
    cli("forget invoice")
    assert (yard.manager.count(kind="invoice"), [k.name for k in yard.manager.kinds()]) == (0, ["export", "report"])


def test_a_mistake_is_refused_before_any_question(yard):
    yard.run("invoice", {"error": "BANK"})
    for line, cause in {
        "delete-all": "needs a filter",
        "delete-all --kind invoce": "The known kinds are",
        "delete-all --kind '' --status failed": "The known kinds are",
        "retry-all --status fialed": "There is no status",
        "retry-all --kind invoice --rate fast": "--rate must be like",
        "set-limit invoice": "needs --concurrency",
        "set-limit invoice --concurrency many": "takes a number",
        "schedule s report": "either cron",
    }.items():
        with pytest.raises(WorkyardError, match=cause):
            cli(line)
