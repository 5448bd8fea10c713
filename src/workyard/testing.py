"""Run an app's jobs in a test: the real engine and its Lua, in this process, on fakeredis.

Put `pytest_plugins = ["workyard.testing"]` in conftest.py, and ask for the fixture `workyard`.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any, Self

import fakeredis
import pytest
import redis
from pydantic import BaseModel

from workyard.managers import GeneralManager
from workyard.orchestrator.definitions.catalog import Catalog
from workyard.orchestrator.definitions.registry import Registry
from workyard.orchestrator.maintenance.reconciler import Reconciler
from workyard.orchestrator.maintenance.retention import follow_parents
from workyard.schemas.errors import ResultTimeout
from workyard.schemas.jobs import Job, JobResult
from workyard.schemas.settings import Settings, load_settings
from workyard.store.keys import PRIORITY_LEVELS
from workyard.store.store import Store
from workyard.workers.runtime.process_table import ProcessTable
from workyard.workers.runtime.runner import Runner

__all__ = ["Yard", "workyard"]


class _SkewedStore(Store):
    """Its scripts read a clock that a test can put forward."""

    def __init__(self, settings: Settings, client: redis.Redis) -> None:
        super().__init__(settings, client)
        self.skew = 0.0

    def run(self, script: str, /, **arguments: Any) -> Any:
        return super().run(script, skew=round(self.skew * 1_000_000), **arguments)


class Yard:
    """An app with a manager and a worker that moves only when told to. A phase's limit is checked when it returns.

    `settings` are those of docs/reference/settings.md, in lower case and without the prefix.
    """

    def __init__(self, app: Registry, **settings: Any) -> None:
        self._open(app, fakeredis.FakeRedis(server=fakeredis.FakeServer()), load_settings(**settings))

    def _open(self, app: Registry, client: redis.Redis, settings: Settings) -> None:
        self._store = _SkewedStore(settings, client)
        self._runner = Runner(app, self._store, ProcessTable(), "test")
        self.manager = GeneralManager(self._store, middleware=app.middleware)
        Catalog(self._store).publish(app, policy=True)

    def run(self, kind: str, input: Mapping[str, Any] | BaseModel | None = None, **options: Any) -> JobResult:
        """Start a job and work until it is final, skipping over timers and backoffs."""
        return self.finish(self.manager.start(kind, input, **options).id)

    def start(self, kind: str, input: Mapping[str, Any] | BaseModel | None = None, **options: Any) -> Job:
        """Start a job and work until every job is final or parked."""
        job_id = self.manager.start(kind, input, **options).id
        self.work()
        return self.manager.status(job_id)

    def answer(self, job_id: str, choice: str, **options: Any) -> Job:
        """Answer a job's open question, and work on."""
        question = self.manager.status(job_id).question
        self.manager.answer(job_id, question.id if question else "", choice, **options)
        self.work()
        return self.manager.status(job_id)

    def finish(self, job_id: str) -> JobResult:
        """Work until this job is final. Raises `ResultTimeout` if only a person's answer could get it there."""
        self.work()
        while not (job := self.manager.status(job_id)).final:
            if not self._skip_to_next_timer():
                asks = f": {job.question.prompt}" if job.question else "."
                raise ResultTimeout(f'Job {job_id} is {job.status} in phase "{job.phase}"{asks}')
        return self.manager.result(job_id)

    def work(self, *, steps: int | None = None) -> int:
        """Run ready steps until there are none, or `steps` have run. Returns how many ran."""
        ran = 0
        while ran != steps and (message := self._next_message()):
            _, kind, phase = message["headers"]["task"].split(".")
            job_id, number = json.loads(message["body"])[0]
            ran += self._runner.run(kind, phase, job_id, number).outcome != "stale"
            self._runner.counters.flush()
            follow_parents(self._store)
        return ran

    def advance(self, seconds: float) -> None:
        """Put the clock forward, let whatever is due happen, and work on."""
        self._pass_time(seconds)
        self.work()

    def close(self) -> None:
        self.manager.close()
        self._runner.close()
        self._runner.processes.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _pass_time(self, seconds: float) -> None:
        self._store.skew += seconds
        with self._store.redis() as client:
            client.delete(self._store.key("clock"))  # or the jump would look like an outage
        while Reconciler(self._store).tick():
            pass

    def _skip_to_next_timer(self) -> bool:
        with self._store.redis() as client:
            seconds, microseconds = client.time()
            for job_id, due in client.zrange(self._store.key("timers"), 0, -1, withscores=True):
                if not job_id.startswith(b"lock:") and self._wakes_by_itself(job_id.decode()):
                    self.advance(max(0, due / 1000 - seconds - microseconds / 1e6 - self._store.skew) + 0.001)
                    return True
        return False

    def _wakes_by_itself(self, job_id: str) -> bool:
        waiting = self.manager.status(job_id).waiting
        return bool(waiting and waiting.until and waiting.reason != "question")

    def _next_message(self) -> dict[str, Any] | None:
        with self._store.redis() as client:
            for level in PRIORITY_LEVELS:
                for queue in self._runner.registry.queues:
                    if message := client.rpop(self._store.key.message_list(queue, level)):
                        return dict(json.loads(message))
        return None


@pytest.fixture
def workyard() -> Iterator[Callable[..., Yard]]:
    """`yard = workyard(app)` gives a `Yard` with an empty Redis of its own, which is closed after the test."""
    with ExitStack() as stack:
        yield lambda app, **settings: stack.enter_context(Yard(app, **settings))
