"""Hosts, tools that only some workers have, and exclusive groups, with real workers."""

import json
import signal
import time

import pytest

from tests.harness.ledger import until
from tests.toolbox.bench import is_gone, leftovers

APP = "tests.apps.farm:app"
pytestmark = pytest.mark.slow


def call(yard, tool, **args):
    return yard.manager.start("tool", {"tool": tool, "args": args}).id


def errand(yard, *calls):
    return yard.manager.start("errand", {"calls": calls}).id


def test_calls_run_where_their_slots_are_and_leave_a_host_that_dies(fleet):
    yard = fleet(APP, lease=2)
    hosts = [["a", "--slots", "gpu=0"], ["a", "--slots", "gpu=1"], ["b", "--slots", "gpu=7"]]
    workers = [yard.worker("--host", *host, concurrency=2, wait=False) for host in hosts]
    *_, lone = map(yard.wait_for_worker, workers)
    assert yard.manager.result(errand(yard, ("train", {"gpus": 2}))).output in (["a01"], ["a10"])

    running = call(yard, "train", gate="go")
    assert yard.ledger.wait_for("train", 2)["host"] == "b"
    lone.kill()
    yard.ledger.open_gate("go")
    assert yard.manager.result(running).output[0] == "a"
    until(lambda: yard.manager.tools().groups[1].capacity == 2, "the slot of b to go")

    assert yard.cli("disable", "gpu", "0", "--host", "a", "--reason", "Too hot").returncode == 0
    assert yard.manager.result(call(yard, "train")).output == "a1"
    shown = yard.cli("tools", "--slots")
    assert "Slot 0 of gpu on a is disabled: Too hot" in shown.stdout + shown.stderr
    assert json.loads(yard.cli("enable", "gpu", "0", "--host", "a", "--json").stdout)["capacity"] == 2
    assert json.loads(yard.cli("capacity", "gpu", "1", "--json").stdout)["capacity"] == 1
    assert "must be like gpu=0,1" in yard.cli("worker", "--slots", "gpu").stderr
    assert leftovers(yard.server) == []


def test_a_call_waits_for_a_worker_that_has_its_tool_and_runs_there(fleet):
    yard = fleet(APP)
    yard.worker("--host", "front", "--queues", "errand,tool")
    job, canceled = errand(yard, ("render", {})), call(yard, "render")
    assert yard.wait_for_status(job, "waiting").waiting.detail == 'No live worker has the tool "render".'
    yard.wait_for_status(canceled, "waiting")
    yard.manager.cancel(canceled)

    yard.worker("--host", "studio", "--queues", "render", wait=False)
    yard.worker("--host", "office", env={"FARM_ROLE": "scanner"}, concurrency=2)
    assert yard.manager.result(job).output in (["studio"], ["office"])
    scans = errand(yard, ("scan", {"page": 1}), ("scan", {"page": 2}))
    assert yard.manager.result(scans).output == ["office 1", "office 2"]
    assert yard.manager.result(errand(yard, ("scan", {"page": -1}))).error.code == "NO_PAGE"
    assert yard.manager.result(errand(yard, ("nothing", {}))).error.code == "UNKNOWN_TOOL"
    assert leftovers(yard.server) == []


@pytest.mark.parametrize("pool", ["prefork", "threads"])
def test_an_exclusive_call_and_its_processes_end_before_the_slot_is_lent_again(fleet, pool):
    yard = fleet(APP, lease=2)
    worker = yard.worker("--pool", pool)
    call(yard, "move")
    first = yard.ledger.wait_for("move")
    yard.worker()
    second = call(yard, "move", earlier=[first["pid"], first["child"]])
    yard.wait_for_status(second, "waiting_lock")
    until(lambda: time.time() > first["at"] + 2, "a whole lease to pass")
    assert not is_gone(first["child"])

    worker.signal_group(signal.SIGSTOP)
    assert yard.manager.result(second).output == []


def test_an_exclusive_call_is_stopped_while_redis_does_not_answer(fleet):
    yard = fleet(APP, lease=2)
    yard.worker()
    job, first = call(yard, "move"), yard.ledger.wait_for("move")
    yard.server.client.client_pause(4000)
    until(lambda: is_gone(first["pid"]) and is_gone(first["child"]), "the call to be stopped", 2)
    assert yard.wait_for_status(job, "waiting_confirm").question.type == "unknown_outcome"
