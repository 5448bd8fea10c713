import json
import signal

import pytest

from tests.harness.ledger import until
from tests.harness.model_server import Pieces

pytestmark = pytest.mark.slow


@pytest.fixture
def yard(fleet, model_server):
    return fleet("tests.apps.waiting:app", cancel_grace=0.2, sync_threads=2, **model_server.settings)


def start_worker(yard, *arguments, concurrency=300):
    return yard.worker("--pool", "async", *arguments, concurrency=concurrency)


def test_hundreds_of_functions_and_their_tools_wait_at_once_on_few_threads(yard):
    start_worker(yard)
    jobs = yard.manager.start_many("crowd", [{"count": 200}] * 200)
    assert max(yard.manager.result(job.id, timeout=120).output for job in jobs) < 40
    assert [(worker.pool, worker.concurrency) for worker in yard.manager.workers()] == [("async", 300)]


def test_a_cancel_or_a_deadline_ends_the_task_and_frees_its_slot(yard, ledger):
    worker = start_worker(yard)
    first, second, late = (yard.manager.start(kind) for kind in ("stuck", "stuck", "late"))
    holder, waiter = until(
        lambda: next(((a, b) for a, b in ((first, second), (second, first)) if ledger.read("began", job=a.id)), None)
    )
    yard.manager.cancel(holder.id)
    unwound, began = ledger.wait_for("unwound", job=holder.id), ledger.wait_for("began", job=waiter.id)
    ledger.wait_for("unwound", job=late.id)
    assert unwound["at"] < began["at"]
    assert (yard.manager.result(holder.id).status, yard.manager.result(late.id).status) == ("canceled", "failed")
    assert worker.alive


def test_a_canceled_agent_stops_waiting_for_its_model(yard, ledger, model_server):
    start_worker(yard, concurrency=1)
    model_server.script(Pieces(["Hel", lambda: ledger.pass_gate("model"), "lo"]), "Next.")
    job = yard.manager.start("agent", {"goal": "Greet"})
    assert next(yard.manager.stream(job.id)).text == "Hel"
    yard.manager.cancel(job.id)
    assert yard.manager.result(yard.manager.start("agent", {"goal": "Go on"}).id).output == {"answer": "Next."}
    ledger.open_gate("model")


def test_sync_code_has_few_threads_and_what_would_wait_for_one_is_left_to_other_workers(yard, ledger):
    start_worker(yard)
    jobs = [yard.manager.start(kind) for kind in ("plain", "mixed")]
    ledger.wait_for("began", 2)
    jobs += yard.manager.start_many("plain", [{}] * 6)
    other = yard.worker("--pool", "threads", concurrency=10)
    until(lambda: len(ledger.read("began", pid=other.pid)) >= 5, "the other worker to get them")
    ledger.open_gate("sync")
    assert [yard.manager.result(job.id).output.startswith("workyard-sync") for job in jobs][:2] == [True, True]


@pytest.mark.parametrize("finishes", [True, False])
def test_sigterm_lets_steps_finish_and_hands_back_the_rest(yard, ledger, finishes):
    worker = start_worker(yard, "--grace", "30" if finishes else "0.5")
    job = yard.manager.start("gated")
    ledger.wait_for("began")
    worker.signal_group(signal.SIGTERM)
    until(lambda: all(info.draining for info in yard.manager.workers()), "the drain")
    if not finishes:
        until(lambda: not worker.alive, "the worker to end")
        start_worker(yard)
    ledger.open_gate("async")
    assert (yard.manager.result(job.id).output, len(ledger.read("began"))) == (1, 1 if finishes else 2)
    until(lambda: not worker.alive, "the worker to end")


def test_a_blocked_loop_is_reported_with_its_phase_and_loses_no_lease(fleet, ledger):
    yard = fleet("tests.apps.waiting:app", lease=1)
    worker = start_worker(yard)
    job = yard.manager.start("rude")
    line = until(lambda: [line for line in worker.log.read_text().splitlines() if "loop is blocked" in line])[0]
    ledger.write("enough")
    report = json.loads(line)
    assert (report["job"], report["kind"], report["phase"]) == (job.id, "rude", "run")
    assert (yard.manager.result(job.id).status, yard.events(job.id, "phase.interrupted")) == ("completed", [])
