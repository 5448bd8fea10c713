"""Signals, keys, progress and compensation on the command line."""

import io
import json
import re
from contextlib import closing

import pytest
from rich.console import Console
from rich.spinner import Spinner

from tests.apps.signals import app
from tests.harness.fleet import WORKYARD, Fleet
from tests.harness.ledger import until
from workyard.cli.follow import status_line


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with closing(Fleet(tmp_path_factory.mktemp("cli"), "tests.apps.signals:app")) as fleet:
        fleet.worker()
        yield fleet


@pytest.mark.slow
def test_run_shows_a_wait_a_signal_and_the_compensation(served):
    run = served.spawn([*WORKYARD, "run", "order", "a", "--idempotency-key", "A-1"])
    until(lambda: re.search(r"workyard send \w{8} paid", run.log.read_text()), "the job to wait")
    status = served.cli("status", "key:A-1").stdout
    assert re.search(r'version 1\)\nprogress: 1 of 4 reserved\nwaiting for the signal "paid", until 2', status)
    assert "data is not JSON" in served.cli("send", "key:A-1", "paid", "declined").stderr
    sent = [served.cli("send", "key:A-1", "paid", '"declined"', "--idempotency-key", "e") for _ in range(2)]
    assert [done.returncode for done in sent] == [0, 0]
    until(lambda: not run.alive, "the run to end")
    assert re.search(r"(?s)← signal paid.*undoing its work.*✓ compensation release.*Declined", run.log.read_text())


@pytest.mark.slow
def test_cancel_can_skip_the_compensations(served):
    job = served.manager.start("order", {"item": "a"})
    until(lambda: served.manager.status(job.id).waiting, "the job to wait")
    assert json.loads(served.cli("cancel", job.id, "--no-compensate", "--json").stdout)["status"] == "canceled"
    assert "job.compensating" not in [event.type for event in served.manager.events(job.id)]


@pytest.mark.slow
def test_infinity_is_printed_as_json(served):
    job = served.manager.start("limits")
    assert json.loads(served.cli("result", job.id).stdout) == {"most": "Infinity", "mean": "NaN"}


def test_the_live_line_has_a_bar(workyard):
    console = Console(file=io.StringIO(), no_color=True, width=80)
    console.print(status_line(workyard(app).start("order", {"item": "a"}), Spinner("dots")))
    assert re.search(r"waiting ━{7}╸? +1 of 4 reserved", console.file.getvalue())
