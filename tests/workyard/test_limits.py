"""Every way to define a kind takes a key and limits, and the async manager can change them."""

import asyncio

import pytest
from celery import Celery
from pydantic import BaseModel

from tests.apps import invoices
from tests.harness.stepped import RealYard
from workyard import App, AsyncGeneralManager, DefinitionError, Finish, TooManyJobs


class Empty(BaseModel): ...


def workflow(**limits):
    (app := App()).workflow("kind", state=Empty, **limits).phase(name="only")(lambda state, ctx: Finish())
    return app, "kind", {}


def function(**limits):
    (app := App()).function(name="kind", **limits)(lambda: None)
    return app, "kind", {}


def agent(**limits):
    (app := App()).agent("kind", **limits)
    return app, "kind", {"goal": "Think"}


def planner(**limits):
    (app := App()).planner("kind", **limits)
    return app, "kind", {"goal": "Think"}


def built_in(**limits):
    (app := App()).limit("agent", **limits)
    return app, "agent", {"goal": "Think"}


def canvas(**limits):
    celery = Celery(set_as_current=False)

    @celery.task(shared=False)
    def task(): ...

    (app := App(celery=celery)).limit("canvas", **limits)
    return app, "canvas", {"canvas": dict(task.s())}


@pytest.mark.parametrize("define", [workflow, function, agent, planner, built_in, canvas])
def test_each_way_to_define_a_kind_takes_a_key_and_limits(workyard, define):
    app, kind, job_input = define(key="tenant", concurrency=2, rate="1/h", overflow="reject")
    manager = workyard(app, model="openai:gpt-test").manager

    jobs = [manager.start(kind, job_input, labels={"tenant": tenant}) for tenant in "aab"]

    assert [(job.key, job.waiting and job.waiting.reason) for job in jobs] == [("a", None), ("a", "rate"), ("b", None)]
    with pytest.raises(TooManyJobs):
        manager.start(kind, job_input, labels={"tenant": "a"})


def test_only_a_kind_of_the_app_can_be_limited():
    with pytest.raises(DefinitionError, match='no kind "canvas"'):
        App().limit("canvas", concurrency=1)


def test_the_async_manager_handles_an_incident(server):
    async def handle(yard):
        async with AsyncGeneralManager(server.url) as manager:
            assert (await manager.pause("invoice", "a")).keys[0].paused
            await manager.set_limit("invoice", "a", concurrency=1)
            await manager.schedule("hourly", invoices.report, every=3600)
            ticked = await manager.trigger_schedule("hourly")
            yard.finish((await manager.retry_all(error_code="BANK")).id)
            assert (await manager.limits("invoice")).held == await manager.count(status="queued") == 2
            assert (await manager.resume("invoice", "a")).held == 1
            await manager.delete(ticked.id)
            await manager.forget("report")
            assert await manager.schedules() == []

    with RealYard(invoices.app, server) as yard:
        for _ in range(2):
            yard.run("invoice", {"tenant": "a", "error": "BANK"})
        asyncio.run(handle(yard))
