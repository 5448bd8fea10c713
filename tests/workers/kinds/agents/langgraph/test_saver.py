import asyncio
import itertools
import json
from contextlib import nullcontext

import pytest
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.conformance import checkpointer_test, validate
from pydantic import BaseModel

from tests.apps.agents import app
from tests.harness.stepped import RealYard
from workyard.orchestrator.execution.step import Step
from workyard.orchestrator.execution.storage import Scratch
from workyard.schemas.errors import FatalError
from workyard.schemas.steps import Stopped
from workyard.workers.kinds.agents.langgraph.saver import PagedSaver

THREAD = {"configurable": {"thread_id": "t"}}


class Foreign(BaseModel):
    value: int


@pytest.fixture
def yard(server):
    with RealYard(app, server, model="openai:unused") as opened:
        yield opened


@pytest.fixture
def step(yard):
    claimed = Step(yard._store, yard.manager.start("agent", {"goal": "Go"}).id, 1, lambda _: nullcontext())
    assert claimed.claim(app.workflows["agent"], app.workflows["agent"].phases["thinking"], "test") == "claimed"
    return claimed


def go_to(step, number):
    """As if the job had reached that step under the same lease."""
    key, step.number = step.store.key("job", step.job_id), number
    record = json.loads(step.store.send(("HGET", key, "record")))
    step.store.send(("HSET", key, "record", json.dumps(record | {"step": number})))


def put(step, number, pages, **values):
    go_to(step, number)
    saver = PagedSaver(Scratch(step), pages)
    saver.put(THREAD, empty_checkpoint() | {"channel_values": values}, {}, {})
    return saver.save()


def latest(step, pages):
    return PagedSaver(Scratch(step), pages).get_tuple(THREAD).checkpoint["channel_values"]


def test_the_saver_passes_langgraphs_conformance_suite_through_redis(step):
    numbers = itertools.count(1)

    class Reloading(PagedSaver):
        """Forgets all after each change, so that whatever the suite reads has been through Redis."""

        def __init__(self, pages=()):
            super().__init__(Scratch(step), pages)
            self.pages = pages

        def _add(self, *change):
            super()._add(*change)
            go_to(step, next(numbers))
            self.__init__([*self.pages, self.save()])

    @checkpointer_test(name="PagedSaver")
    async def saver():
        yield Reloading()

    report = asyncio.run(validate(saver))
    assert [failure for result in report.results.values() for failure in result.failures] == []
    assert report.passed_all_base()
    assert sum(result.tests_passed for result in report.results.values()) > 40


def test_a_page_that_was_never_committed_is_not_read(step):
    pages = [put(step, 1, [], said="committed")]
    put(step, 2, pages, said="lost")
    assert latest(step, pages) == {"said": "committed"}


def test_a_stale_worker_cannot_write_a_page(step):
    pages = [put(step, 1, [], said="mine")]
    step.token = "taken over"
    with pytest.raises(Stopped):
        put(step, 1, [], said="stale")
    assert latest(step, pages) == {"said": "mine"}


def test_the_pages_expire_with_the_job(yard, step):
    put(step, 1, [], said="hello")
    step.finish(b"{}", None, partial=False)
    with yard._store.redis() as client:
        assert client.ttl(yard._store.key("scratch", step.job_id)) > 0


def test_a_missing_page_is_reported(step):
    with pytest.raises(FatalError, match="missing"):
        PagedSaver(Scratch(step), [7])


def test_what_is_stored_cannot_have_a_class_built(step):
    assert latest(step, [put(step, 1, [], thing=Foreign(value=1))]) == {"thing": {"value": 1}}
