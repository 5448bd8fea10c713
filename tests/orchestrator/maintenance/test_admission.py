"""The few jobs that are let through ahead of the workers must neither block a kind nor escape its limits."""

from collections import Counter

import pytest
from pydantic import BaseModel

from tests.harness.fleet import Fleet
from tests.harness.ledger import Ledger, until
from tests.harness.stepped import RealYard
from workyard import App

fleet_app = App(builtins=[])


class Task(BaseModel):
    tenant: str = "a"
    n: int = 0
    gate: str = ""


gated = fleet_app.workflow("gated", state=Task, key="tenant", queue="near")


@gated.phase
def begin(state, ctx):
    Ledger().write("begin", n=state.n)
    if state.gate:
        Ledger().pass_gate(state.gate)


@gated.phase(queue="far")
def end(state, ctx):
    pass


@pytest.fixture
def fleet(tmp_path):
    fleet = Fleet(tmp_path, f"{__name__}:fleet_app")
    fleet.publish_catalog()
    yield fleet
    fleet.close()


@pytest.fixture
def started():
    return []


@pytest.fixture
def open_yard(app, server, started):
    yards = []

    def with_limits(**options):
        @app.workflow("job", state=Task, key="tenant", **options).phase
        def wait(state, ctx):
            started.append(state.n)
            ctx.sleep(3600)

        yards.append(RealYard(app, server))
        yards[-1].manager.start_many("job", [{"n": n} for n in range(20)])
        return yards[-1]

    yield with_limits
    for yard in yards:
        yard.close()


@pytest.mark.parametrize(("limit", "begun"), [({"concurrency": 1}, [0]), ({"rate": "2/m"}, [0, 1])])
@pytest.mark.parametrize("paused", [False, True])
def test_a_new_limit_holds_for_jobs_that_were_let_through(open_yard, started, limit, begun, paused):
    yard = open_yard()
    if paused:
        yard.manager.pause("job")
        yard.work()
    yard.manager.set_limit("job", **limit)
    yard.manager.resume("job")
    yard.work()
    assert sorted(started) == begun


def test_a_rate_opens_again_after_a_pause(open_yard, started):
    yard = open_yard(rate="2/m")
    yard.manager.pause("job")
    yard.work()
    yard.manager.resume("job")
    yard.work()
    yard.advance(61)
    yard.work()
    assert started == [0, 1, 2, 3]


def test_canceling_the_jobs_that_were_let_through_frees_their_places(open_yard, started):
    yard = open_yard(concurrency=10)
    for job in yard.manager.list(kind="job").items[5:]:
        yard.manager.cancel(job.id)
    yard.work()
    assert started == [15, 16, 17, 18, 19]


@pytest.mark.slow
def test_one_key_gets_every_idle_worker_though_its_messages_and_a_worker_are_lost(fleet):
    fleet.manager.start_many("gated", [{"n": n, "gate": "go"} for n in range(12)])
    assert fleet.server.client.delete(fleet.store.key.message_list("near", 5))
    worker = fleet.worker(concurrency=12)
    fleet.ledger.wait_for("begin", 12)
    worker.kill()
    fleet.worker(concurrency=12)
    fleet.ledger.wait_for("begin", 24)
    fleet.ledger.open_gate("go")
    until(lambda: fleet.manager.count(status="completed") == 12)
    assert Counter(entry["n"] for entry in fleet.ledger.read("begin")) == dict.fromkeys(range(12), 2)
    until(lambda: not fleet.server.client.keys("*:admission:*"))


@pytest.mark.slow
def test_jobs_retried_on_a_queue_that_nobody_serves_do_not_block_their_kind(fleet):
    fleet.worker("--queues", "near")
    stranded = fleet.manager.start_many("gated", [{"n": n} for n in range(70)])
    until(lambda: fleet.server.client.llen(fleet.store.key.message_list("far", 2)) == len(stranded))
    for job in stranded:
        fleet.manager.cancel(job.id)
        fleet.manager.retry(job.id)
    fleet.manager.start_many("gated", [{"n": -1}, {"n": -2, "tenant": "b"}])
    fleet.ledger.wait_for("begin", n=-1, timeout=15)
    fleet.ledger.wait_for("begin", n=-2, timeout=15)
