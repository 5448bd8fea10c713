"""An app with a manager and a worker that a test moves."""

import json
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from typing import Any, Self

import fakeredis
import redis
from pydantic import BaseModel

from workyard.managers import GeneralManager
from workyard.orchestrator.definitions.fleet_policy import publish_as_worker
from workyard.orchestrator.definitions.registry import Registry
from workyard.orchestrator.definitions.workflow import Move, Phase, Workflow
from workyard.orchestrator.execution.calls import Input, Kind
from workyard.orchestrator.execution.step import Step
from workyard.orchestrator.maintenance.reconciler import Reconciler
from workyard.orchestrator.maintenance.retention import follow_parents
from workyard.orchestrator.maintenance.schedules import Scheduler
from workyard.schemas.admission import INTERNAL_QUEUE
from workyard.schemas.errors import InvalidInput, ResultTimeout
from workyard.schemas.jobs import Job, JobResult
from workyard.schemas.settings import Settings, load_settings
from workyard.store.keys import PRIORITY_LEVELS
from workyard.store.store import Store
from workyard.testing.crashes import Crashes
from workyard.testing.fakes import with_fake
from workyard.testing.hosts import SimulatedHosts
from workyard.testing.redirect import redirected
from workyard.workers.runtime.process_table import ProcessTable
from workyard.workers.runtime.runner import Runner


class _SkewedStore(Store):
    """Its scripts read a clock that a test can put forward."""

    def __init__(self, settings: Settings, client: redis.Redis) -> None:
        super().__init__(settings, client)
        self.skew = 0.0
        self.crashes: Crashes | None = None

    def run(self, script: str, /, **arguments: Any) -> Any:
        if self.crashes:
            self.crashes.before(script, arguments)
        return super().run(script, skew=round(self.skew * 1_000_000), **arguments)


class _Runner(Runner):
    store: _SkewedStore

    def _call(self, step: Step, workflow: Workflow[Any], phase: Phase, state: BaseModel) -> Move:
        if self.store.crashes:
            self.store.crashes.arm(step)
        return super()._call(step, workflow, phase, state)


class Yard:
    """An app with a manager and a worker that moves only when told to. A phase's limit is checked when it returns.

    Its clock starts at `now`. With `crash_everywhere`, a step that ends differently after a crash fails the test.
    `settings` are those of docs/reference/settings.md, in lower case and without the prefix.
    """

    _redirects = False

    def __init__(
        self, app: Registry, *, now: datetime | None = None, crash_everywhere: bool = False, **settings: Any
    ) -> None:
        if now is not None and not (isinstance(now, datetime) and now.tzinfo):
            raise InvalidInput(f"`now` must be a datetime with a time zone, not {now!r}.")
        self._open(app, fakeredis.FakeRedis(server=fakeredis.FakeServer()), load_settings(**settings))
        self._store.skew = now.timestamp() - time.time() if now else 0
        self._store.crashes = Crashes(self._store) if crash_everywhere else None
        self._redirects = True
        self._hosts.renew()

    def _open(self, app: Registry, client: redis.Redis, settings: Settings) -> None:
        self._store = _SkewedStore(settings, client)
        self._runner = _Runner(app, self._store, ProcessTable(), "test")
        self._entered = ExitStack()
        self._working = False
        self.manager = GeneralManager(self._store, middleware=app.middleware)
        publish_as_worker(self._store, app)
        self._hosts = SimulatedHosts(app, self._store)
        if settings.slots:
            self._hosts.add(settings.host, settings.slots)

    def add_host(self, name: str, /, **slots: Sequence[object]) -> None:
        """Bring up a host with slots of `per_host` groups, as in `add_host("a", gpu=[0, 1])`, and work on."""
        self._hosts.add(name, slots)
        self.work()

    def remove_host(self, name: str) -> None:
        """Take a host and its slots away, and work on."""
        self._hosts.remove(name)
        self.work()

    @property
    def now(self) -> datetime:
        """The yard's clock, which runs on by itself and jumps over timers."""
        return datetime.fromtimestamp(time.time() + self._store.skew, UTC)

    def run(self, kind: Kind, input: Input = None, *, crash_everywhere: bool = False, **options: Any) -> JobResult:
        """Start a job and work until it is final, skipping over timers and backoffs."""
        before = self._store.crashes
        self._store.crashes = before or (Crashes(self._store) if crash_everywhere else None)
        try:
            return self.finish(self.manager.start(kind, input, **options).id)
        finally:
            self._store.crashes = before

    def start(self, kind: Kind, input: Input = None, **options: Any) -> Job:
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

    def send(self, job_id: str, name: str, data: Any = None, idempotency_key: str | None = None) -> Job:
        """Send a signal, and work on."""
        self.manager.send(job_id, name, data, idempotency_key)
        self.work()
        return self.manager.status(job_id)

    def fake_tool(
        self, name: str | Callable[..., Any], function: Callable[..., Any], *, undo: Callable[..., Any] | None = None
    ) -> None:
        """In this yard, call `function` with the tool's arguments by name, and with `ctx` if it takes that."""
        self._runner.registry = with_fake(self._runner.registry, name, function, undo)

    def finish(self, job_id: str) -> JobResult:
        """Work until this job is final. Raises `ResultTimeout` if only an answer or a signal could get it there."""
        self.work()
        while not (job := self.manager.status(job_id)).final:
            if not self._skip_to_next_timer():
                raise ResultTimeout(self._why_stuck(job))
        return self.manager.result(job_id)

    def work(self, *, steps: int | None = None) -> int:
        """Run ready steps until there are none, or `steps` have run. Returns how many ran."""
        ran = 0
        while ran != steps and (found := self._next_message()):
            (message, settings), own = found, self._store.settings
            _, kind, phase = message["headers"]["task"].split(".")
            job_id, number = json.loads(message["body"])[0]
            self._working, self._store.settings = True, settings
            try:
                ran += self._runner.run(kind, phase, job_id, number).outcome != "stale"
            finally:
                self._working, self._store.settings = False, own
            self._runner.counters.flush()
            follow_parents(self._store)
            if self._store.crashes:
                self._store.crashes.check()
        return ran

    def advance(self, seconds: float) -> None:
        """Put the clock forward, let whatever is due happen, and work on. It stops at each tick of a schedule."""
        scheduler = Scheduler(self._store, self._runner.registry)
        while (to_tick := scheduler.next_in()) is not None and to_tick < seconds:
            self._pass_time(to_tick)
            self.work()
            seconds -= max(to_tick, 0.001)
        self._pass_time(max(0, seconds))
        self.work()

    def close(self) -> None:
        self._entered.close()
        self.manager.close()
        self._runner.close()
        self._runner.processes.close()

    def __enter__(self) -> Self:
        if self._redirects:
            self._entered.enter_context(redirected(self._store, lambda: self._working or self.work()))
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _why_stuck(self, job: Job) -> str:
        where = f'Job {job.id} is {job.status} in phase "{job.phase}"'
        if job.question:
            return f"{where}: {job.question.prompt}"
        if job.waiting and job.waiting.signal:
            return f'{where}, for the signal "{job.waiting.signal}" with no timeout. Send it with `yard.send`.'
        child = next((c for c in self.manager.list(parent_id=job.id, limit=500).items if not c.final), None)
        return f"{where}, and has an unfinished child. {self._why_stuck(child)}" if child else f"{where}."

    def _pass_time(self, seconds: float) -> None:
        self._store.skew += seconds
        self._hosts.renew()
        with self._store.redis() as client:
            client.delete(self._store.key("clock"))  # or the jump would look like an outage
        while Reconciler(self._store, self._runner.registry).tick():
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
        if job_id.startswith("admit:"):  # a rate opens
            return True
        waiting = self.manager.status(job_id).waiting
        return bool(waiting and waiting.until and waiting.reason != "question")

    def _next_message(self) -> tuple[dict[str, Any], Settings] | None:
        queues = dict.fromkeys((*self._runner.registry.queues, INTERNAL_QUEUE), self._store.settings)
        queues |= self._hosts.queues()
        with self._store.redis() as client:
            for level in PRIORITY_LEVELS:
                for queue, settings in queues.items():
                    if message := client.rpop(self._store.key.message_list(queue, level)):
                        return dict(json.loads(message)), settings
        return None
