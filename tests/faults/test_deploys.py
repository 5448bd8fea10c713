"""Real workers of two releases of an app, together and one after the other."""

import json
import signal

import pytest

from tests.harness.ledger import until
from workyard import InvalidInput

pytestmark = pytest.mark.slow
APPS = "tests.apps.releases"


@pytest.fixture
def fleet(fleet):
    started = fleet(f"{APPS}:old", lease=2)
    started.release = lambda name: started.worker(env={"WORKYARD_APP": f"{APPS}:{name}"})
    return started


def outputs(fleet, jobs):
    return [fleet.manager.result(job.id, timeout=40).output for job in jobs]


def parked(fleet, **given):
    return fleet.wait_for_status(fleet.manager.start("order", {"ask": True} | given).id, "waiting_input")


def answer(fleet, job):
    fleet.manager.answer(job.id, job.question.id, "reply", text="yes")
    return job


def stop(worker):
    worker.popen.send_signal(signal.SIGTERM)
    worker.popen.wait(30)


def phases_in_catalog(fleet):
    return [phase.name for kind in fleet.manager.kinds() if kind.name == "order" for phase in kind.phases]


def test_beside_old_workers_a_job_keeps_its_new_field_phase_and_tool_and_a_lost_canary_is_forgotten(fleet):
    manager = fleet.manager
    fleet.release("old")
    earlier = parked(fleet)
    canary = fleet.release("new")

    jobs = [manager.start("order", {"currency": "EUR"}) for _ in range(20)]
    ends = {(output["currency"], *output["trail"]) for output in outputs(fleet, jobs)}
    assert ends == {("EUR", "take:new", "check:new", "pack:new")}
    jobs = [manager.start(*start) for start in [("use",), ("tool", {"tool": "fresh"})] * 10]
    assert outputs(fleet, jobs) == ["made"] * 20
    assert outputs(fleet, [answer(fleet, earlier)])[0]["trail"] == ["take:old", "pack:old"]

    left = parked(fleet, currency="EUR")
    canary.kill()
    result = manager.result(answer(fleet, left).id, timeout=40)
    until(lambda: phases_in_catalog(fleet) == ["take", "pack"], "the old definition")
    assert result.output["trail"] == ["take:old", "pack:old"]
    assert ['"check"' in result.notes[0], '"currency"' in result.notes[1]] == [True, True]
    with pytest.raises(InvalidInput, match="currency"):
        manager.start("order", {"currency": "EUR"})


def test_during_a_rollback_each_job_stays_with_its_own_release(fleet):
    fleet.release("new")
    begun = [parked(fleet, currency="EUR") for _ in range(5)]
    fleet.release("old")

    later = [fleet.manager.start("order") for _ in range(10)]
    assert {output["currency"] for output in outputs(fleet, [answer(fleet, job) for job in begun])} == {"EUR"}
    assert {tuple(output["trail"]) for output in outputs(fleet, later)} == {("take:old", "pack:old")}


def test_jobs_go_on_after_their_queue_and_their_phase_are_renamed(fleet):
    old = fleet.release("old")
    waiting = parked(fleet)
    stop(old)
    queued = fleet.manager.start("order")
    fleet.release("moved")

    for output in outputs(fleet, [queued, answer(fleet, waiting)]):
        assert output["trail"] == ["accept:moved", "pack:moved"]
    assert fleet.manager.status(queued.id).queue == "orders"


def test_check_foresees_a_stop_and_retry_goes_on_after_the_migration(fleet):
    old = fleet.release("old")
    job = parked(fleet, cents=4200)
    stop(old)

    checked = fleet.cli("check", "--app", f"{APPS}:renamed", "--json")
    assert (checked.returncode, json.loads(checked.stdout)["job"]["id"]) == (1, job.id)
    assert fleet.cli("check", "--app", f"{APPS}:migrated").returncode == 0
    renamed = fleet.release("renamed")
    assert fleet.manager.result(answer(fleet, job).id, timeout=40).error.code == "DEFINITION_CHANGED"
    fleet.release("migrated")
    assert fleet.cli("retry", job.id).returncode == 0
    assert (outputs(fleet, [job])[0]["amount_cents"], fleet.manager.status(job.id).version) == (4200, 2)
    assert renamed.alive
