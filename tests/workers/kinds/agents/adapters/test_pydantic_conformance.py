"""Pydantic AI's own suite for durable engines. A run's record is its step's journal."""

import asyncio
import json
from contextlib import closing

import pytest
from pydantic_ai.durable_exec.conformance import DurableEngineSuite, EngineRun

from workyard import App, Context
from workyard.orchestrator.execution.framework import Unit
from workyard.testing import Yard
from workyard.workers.kinds.agents.adapters.pydantic_durability import WorkyardDurability, durable_run


class Engine:
    name = "Workyard"

    def __init__(self, monkeypatch):
        app, self._ended, succeed = App(builtins=[]), [], Unit.succeed

        def noting_the_order(unit, *args, **more):
            succeed(unit, *args, **more)
            self._ended.append(unit.field)

        monkeypatch.setattr(Unit, "succeed", noting_the_order)

        @app.function
        async def run(ctx: Context) -> None:
            try:
                with durable_run(ctx):
                    self._output = (await self._agent.run(self._prompt)).output
            except Exception as error:
                self._output = error
            ctx.receive("never")  # parks, so that the journal is kept

        self.yard = Yard(app)

    def durability(self):
        return WorkyardDurability()

    async def run(self, agent, prompt):
        self._agent, self._prompt = agent, prompt
        return self._record((await asyncio.to_thread(self.yard.start, "run")).id)

    async def recover(self, run, *, after=None):
        with self.yard._store.redis() as client:
            while after is not None and len(self._ended) > after:
                client.hdel(self.yard._store.key("journal", run.id), self._ended.pop())
        self.yard._runner._journals.forget(run.id)
        self._output = None
        await asyncio.to_thread(self._replay, run.id)
        return self._record(run.id)

    def _replay(self, job_id):
        self.yard.manager.cancel(job_id)
        self.yard.manager.retry(job_id)
        self.yard.work()

    def _record(self, job_id):
        with self.yard._store.redis() as client:
            stored = client.hgetall(self.yard._store.key("journal", job_id))
        entries = {field.decode(): json.loads(entry) for field, entry in stored.items()}
        units = [entries[field]["op"] for field in self._ended]
        return EngineRun(job_id, self._output, units, failed=[e["op"] for e in entries.values() if "raised" in e])

    def close(self):
        self.yard.close()


class TestWorkyard(DurableEngineSuite):
    @pytest.fixture
    def anyio_backend(self):
        return "asyncio"

    @pytest.fixture
    def engine(self, monkeypatch):
        with closing(Engine(monkeypatch)) as engine:
            yield engine
