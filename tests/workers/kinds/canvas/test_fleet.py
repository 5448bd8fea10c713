"""Canvases on real workers: kills, queues, limits, and the user's own Celery workers."""

import os
import signal
from itertools import pairwise

import pytest
from celery import chain, chord, group
from celery.exceptions import TimeLimitExceeded

from tests.apps import celery_tasks
from tests.workers.kinds.canvas.conftest import calls, celery_worker
from workyard.workers.kinds.canvas.wire import canvas_input

pytestmark = pytest.mark.slow


@pytest.fixture
def fleet(fleet, server):
    fleet = fleet("tests.apps.canvas:app", lease=2)
    fleet.env[celery_tasks.URL] = server.url
    return fleet


def test_a_killed_process_repeats_only_its_own_task_and_a_time_limit_fails_a_task(fleet, t, ledger):
    fleet.worker(concurrency=2)
    header = [t.gated.s("header"), t.mul.s(5)]
    job = fleet.manager.start_canvas(chain(t.add.s(1, 1), chord(header, t.gated.s("body")), t.tsum.s()))
    for gate in ("header", "body"):
        os.kill(ledger.wait_for("gated", gate=gate)["pid"], signal.SIGKILL)
        ledger.wait_for("gated", 2, gate=gate)
        ledger.open_gate(gate)

    assert fleet.manager.canvas_result(job.id) == 12
    assert sorted(calls(ledger)) == ["add", *["gated"] * 4, "mul", "tsum"]

    slow = fleet.manager.start_canvas(t.gated.s(3, "slow").set(time_limit=1).on_error(t.on_error.s()) | t.mul.s(2))
    with pytest.raises(TimeLimitExceeded):
        fleet.manager.canvas_result(slow.id)
    assert [entry["error"] for entry in ledger.read("errback")] == ["TimeLimitExceeded"]
    ledger.open_gate("slow")
    fleet.manager.retry(slow.id)
    assert fleet.manager.canvas_result(slow.id) == 6
    assert fleet.manager.canvas_result(fleet.manager.start_canvas(t.patient.s()).id) == "interrupted"


def test_a_kill_between_a_tasks_retries_repeats_no_call(fleet, t, ledger):
    fleet.worker()
    job = fleet.manager.start_canvas(t.checkout.s("g"))
    os.kill(ledger.wait_for("gated")["pid"], signal.SIGKILL)
    ledger.open_gate("g")

    assert (fleet.manager.canvas_result(job.id), len(ledger.read("charged"))) == (2, 1)


def test_routes_choose_the_worker_and_a_rate_limit_holds_across_workers(fleet, t):
    waiting = [fleet.worker("--queues", queue, wait=False) for queue in ("celery", "celery", "media_gpu")]
    *_, media = map(fleet.wait_for_worker, waiting)

    routed = fleet.manager.start_canvas(t.add.s(1, 1) | t.render.s())
    assert fleet.manager.canvas_result(routed.id) == [2, "media.gpu", media.pid]

    limited = fleet.manager.start_canvas(group(t.limited.s(n) for n in range(8)))
    times = sorted(fleet.manager.canvas_result(limited.id))
    assert times[-1] - times[0] > 1.1  # seven gaps of 0.2 s, less the noise of a busy machine
    assert sum(later - earlier < 0.05 for earlier, later in pairwise(times)) <= 1


def test_a_remote_task_runs_on_the_users_worker_while_the_job_holds_none(fleet, server, t, ledger):
    theirs, ours = celery_worker(fleet, server.url), fleet.worker()

    def start(canvas):
        return fleet.manager.start("ask_theirs", canvas_input(canvas)).id

    first = start(chord([t.gated.s(1, "g"), t.add.s(1, 1)], t.tsum.s()) | group(t.mul.s(2), t.mul.s(3)))
    assert ledger.wait_for("gated")["parent"] == theirs.pid
    assert fleet.manager.canvas_result(fleet.manager.start_canvas(t.echo.s("free")).id) == ["free"]
    ours.kill()
    fleet.worker()
    ledger.open_gate("g")

    assert fleet.manager.result(first).output == ["value", [6, 9]]
    assert fleet.manager.result(start(t.boom.s() | t.echo.s())).output == ["caught", "boom"]
    broken = start(t.mended.s(4, "m"))
    assert fleet.manager.result(broken).status == "failed"
    ledger.open_gate("m")
    fleet.manager.retry(broken)
    assert fleet.manager.result(broken).output == ["value", 4]
    assert (calls(ledger).count("gated"), calls(ledger).count("mended")) == (1, 2)
