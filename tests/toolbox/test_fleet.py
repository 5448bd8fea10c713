"""Parked jobs and running slots, with real workers."""

import pytest

from tests.harness.ledger import until
from tests.toolbox.bench import is_gone, leftovers, messages

APP = "tests.apps.tools:app"


def start(yard, tool, **args):
    return yard.manager.start("tool", {"tool": tool, "args": args}).id


def answer(yard, job, choice, **options):
    yard.manager.answer(job, yard.manager.status(job).question.id, choice, **options)


@pytest.mark.slow
def test_a_thousand_parked_jobs_cost_no_worker_and_survive_restarts(fleet):
    yard = fleet(APP)
    worker, client = yard.worker(concurrency=1), yard.server.client

    def count(status):
        return client.zcard(yard.store.key("index", status, "all"))

    holder = start(yard, "film", risky=True)
    waiters = [start(yard, "map") for _ in range(799)]
    askers = [yard.manager.start("errand", {"ask": "Who?"}).id for _ in range(200)]
    until(lambda: count("waiting_lock") + count("waiting_input") == 999, "all to park", 120)
    assert messages(yard.server) == 0
    until(lambda: not any(worker.jobs for worker in yard.manager.workers()), "a heartbeat that names no job")

    before = client.xrevrange(yard.store.key("feed"), count=1)[0][0]
    newcomer = start(yard, "weather")
    assert yard.manager.result(newcomer).status == "completed"
    assert {job for _, event in client.xrange(yard.store.key("feed"), f"({before}") for job in event} == {newcomer}

    question = yard.manager.status(holder).question
    worker.kill()
    client.set("flushed", 1)
    until(lambda: client.execute_command("WAITAOF", 1, 0, 1000)[0], "the log to be written")
    yard.server.kill()
    yard.server.start()
    yard.worker(concurrency=1)
    assert (count("waiting_confirm"), count("waiting_lock"), count("waiting_input")) == (1, 799, 200)

    yard.manager.answer(holder, question.id, "approve")
    for job in askers:
        answer(yard, job, "reply", text="Ada")
    until(lambda: count("completed") == 1001, "all to complete", 120)
    assert [entry["job"] for entry in yard.ledger.read("began")] == [newcomer, holder, *waiters]
    assert leftovers(yard.server) == []


@pytest.mark.slow
def test_a_slot_is_freed_only_when_the_process_of_a_stubborn_call_has_ended(fleet):
    yard = fleet(APP, cancel_grace=1)
    yard.worker(concurrency=2)

    holder = start(yard, "film", gate="never")
    stubborn = yard.ledger.wait_for("began", job=holder)
    until(lambda: yard.events(holder, "tool.log"), "a line that is logged while the tool runs")
    waiter = start(yard, "map")
    yard.wait_for_status(waiter, "waiting_lock")
    answer(yard, waiter, "stop_other")
    yard.ledger.wait_for("began", job=waiter)
    assert is_gone(stubborn["pid"])
    assert yard.manager.result(holder).status == "canceled"

    overdue = start(yard, "hang")
    assert yard.wait_for_status(overdue, "waiting_confirm").question.type == "unknown_outcome"
    until(lambda: not leftovers(yard.server), "the slot to be freed")
    assert is_gone(yard.ledger.wait_for("hanging")["pid"])
