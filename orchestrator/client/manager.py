"""The GeneralManager: the one producer behind the Python API, the command line, HTTP and chat."""

from __future__ import annotations

import builtins
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from datetime import datetime
from itertools import chain
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar, Self, TypeVar

from pydantic import BaseModel

from workyard.orchestrator.client.filters import Filters, page_of
from workyard.orchestrator.client.job_manager import JobManager
from workyard.orchestrator.client.operations import Operations
from workyard.orchestrator.client.options import label_keys
from workyard.orchestrator.client.start_hooks import StartHooks
from workyard.orchestrator.client.start_request import BatchItem, StartRequest, kind_name
from workyard.orchestrator.client.starting import Starter
from workyard.orchestrator.client.threads import Threads
from workyard.orchestrator.client.tokens import TokenAdmin
from workyard.orchestrator.client.toolbox_admin import ToolBoxAdmin
from workyard.orchestrator.client.waiting import EventPoll, Poll, ResultPoll, StreamPoll
from workyard.orchestrator.client.watcher import Watcher
from workyard.orchestrator.tracing import with_tracing
from workyard.schemas.errors import InvalidInput, ResultTimeout
from workyard.schemas.middleware import Middleware, checked_middleware
from workyard.schemas.settings import Settings, load_settings
from workyard.store.store import Store

if TYPE_CHECKING:
    from workyard.schemas.catalog import Inventory, KindInfo, QueueInfo, WorkerInfo
    from workyard.schemas.jobs import (
        Checkpoint,
        Delta,
        ErrorRecord,
        Event,
        Job,
        JobResult,
        Page,
        Priority,
        Reply,
        Status,
    )

T = TypeVar("T")
LEASE_WAIT = 30


def open_store(source: str | Store | None, namespace: str | None) -> Store:
    return source if isinstance(source, Store) else Store(load_settings(redis_url=source, namespace=namespace))


class GeneralManager(Operations, Threads, ToolBoxAdmin, TokenAdmin):
    """Starts, reads and changes jobs, and never runs one. Safe to share between threads.

    With no `redis_url` it uses WORKYARD_REDIS_URL, or else the server that `workyard up` runs in this folder.
    """

    _start_hooks: ClassVar[StartHooks] = {}
    _scope: str | None = None
    """The label of the token that this acts for. Each label has conversations of its own."""

    def __init__(
        self,
        redis_url: str | Store | None = None,
        *,
        namespace: str | None = None,
        middleware: Iterable[Middleware] = (),
    ) -> None:
        self._store = open_store(redis_url, namespace)
        self._jobs = JobManager(self._store)
        self._starter = Starter(
            self._store, self._jobs.catalog, self._start_hooks, with_tracing(checked_middleware(middleware))
        )
        self._reader = self._jobs.reader
        self._watcher = Watcher(self._store)

    @property
    def settings(self) -> Settings:
        return self._store.settings

    def start(
        self,
        kind: str | Callable[..., Any],
        input: Mapping[str, Any] | BaseModel | None = None,
        *,
        idempotency_key: str | None = None,
        priority: Priority = "normal",
        labels: Mapping[str, str] | None = None,
        delay: float | None = None,
        callback_url: str | None = None,
        debounce: str | None = None,
        max_delay: float | None = None,
        max_cost: float | None = None,
    ) -> Job:
        """Check the input against the kind's schema, and return once Redis has the job.

        Until a job with this `debounce` key begins, another start replaces its input and begins its `delay` again.
        `max_cost` is the most US dollars that the model calls of the job and its descendants may cost.
        """
        request = StartRequest(
            kind_name(kind),
            input,
            idempotency_key,
            priority,
            labels or {},
            delay,
            callback_url,
            debounce=debounce,
            max_delay=max_delay,
            max_cost=max_cost,
        )
        return self._starter.start([request])[0][0]

    def submit(self, request: StartRequest) -> tuple[Job, bool]:
        """As `start`, and say whether the job is new rather than one that a key or an equal input already had."""
        return self._starter.start([request])[0]

    def start_many(
        self,
        kind: str | Callable[..., Any],
        inputs: Iterable[Mapping[str, Any] | BaseModel | BatchItem | None],
        *,
        priority: Priority = "normal",
        labels: Mapping[str, str] | None = None,
        delay: float | None = None,
        callback_url: str | None = None,
        max_cost: float | None = None,
    ) -> builtins.list[Job]:
        """Start a job for each input, and return them in order. A bad input refuses all, and is named by its index."""
        if isinstance(inputs, Mapping | BaseModel | str) or not isinstance(inputs, Iterable):
            raise InvalidInput(f"start_many takes a list of inputs, not {type(inputs).__name__}.")
        name, requests = kind_name(kind), []
        label_keys(labels := labels or {})  # refuses what cannot be merged
        for given in inputs:
            item = given if isinstance(given, BatchItem) else BatchItem(given)
            merged = {**labels, **item.labels} if isinstance(item.labels, Mapping) else item.labels or labels
            requests.append(
                StartRequest(
                    name, item.input, item.idempotency_key, priority, merged, delay, callback_url, max_cost=max_cost
                )
            )
        return [job for job, _ in self._starter.start(requests, numbered=True)]

    def find(self, idempotency_key: str) -> Job:
        """The job that was started with this key."""
        return self._jobs.find(idempotency_key)

    def send(self, job_id: str, name: str, data: Any = None, idempotency_key: str | None = None) -> Job:
        """Send a signal, which the job keeps until its `ctx.receive(name)`. The same key sends it only once."""
        return self._jobs.send(job_id, name, data, idempotency_key)

    def resolve(self, prefix: str) -> str:
        """The id of the one job whose id begins with `prefix`."""
        return self._reader.find(prefix)

    def status(self, job_id: str) -> Job:
        return self._reader.job(job_id)

    def result(self, job_id: str, *, timeout: float | None = 30) -> JobResult:
        """Wait for any final status. Raises `ResultTimeout`, which is a `TimeoutError`; None waits for ever."""
        (result,) = self._follow(ResultPoll(self._reader, job_id, timeout))
        return result

    def cancel(self, job_id: str, *, compensate: bool = True, by: str | None = None) -> Job:
        """Cancel a job and its children. A running phase has a few seconds to stop. Harmless twice, or when final."""
        return self._jobs.cancel(job_id, compensate=compensate, by=by)

    def list(
        self,
        *,
        status: Status | Sequence[Status] | None = None,
        kind: str | None = None,
        labels: Mapping[str, str] | None = None,
        parent_id: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        error_code: str | None = None,
        search: str | None = None,
        limit: int = 50,
        cursor: str | None = None,
    ) -> Page[Job]:
        """Jobs created from `since` and before `until`, newest first. There are more while `next_cursor` is set."""
        filters = Filters(
            status=status,
            kind=kind,
            labels=labels,
            parent_id=parent_id,
            since=since,
            until=until,
            error_code=error_code,
            search=search,
        )
        return page_of(self._reader, filters, limit, cursor)

    def answer(
        self,
        job_id: str,
        question_id: str,
        choice: str,
        *,
        text: str | None = None,
        args: Mapping[str, Any] | None = None,
        by: str | None = None,
    ) -> Job:
        """Answer the job's open question. `args` replace those of a call that is approved."""
        return self._jobs.answer(job_id, question_id, choice, text, args, by)

    def stop_other(self, job_id: str, holder_id: str, *, by: str | None = None) -> Job:
        """Cancel a job that holds what this one waits for, such as `job.waiting.stoppable`, and go first."""
        return self._jobs.stop_other(job_id, holder_id, by)

    def events(self, job_id: str, *, after: str | None = None, follow: bool = False) -> Iterator[Event]:
        """The job's events, oldest first. With `follow`, new ones as they come, until the job is final."""
        poll = EventPoll(self._reader, job_id, after, follow)
        return chain(poll.look(), self._follow(poll))  # the first look is now, so that a wrong id fails here

    def stream(self, job_id: str, *, after: str | None = None) -> Iterator[Delta]:
        """The job's text as it is written, from its beginning or after that delta, until the job is final."""
        poll = StreamPoll(self._reader, job_id, after)
        return chain(poll.look(), self._follow(poll))

    def artifact(self, job_id: str, name: str) -> bytes:
        return self._reader.artifact(job_id, name)[1]

    def open_artifact(self, job_id: str, name: str) -> BinaryIO:
        """A file to read and seek in. One that is at WORKYARD_ARTIFACT_URL is fetched as it is read."""
        return self._reader.open_artifact(job_id, name)[1]

    def checkpoints(self, job_id: str) -> builtins.list[Checkpoint]:
        """The input, then each kept step with its phase and state."""
        return self._reader.checkpoints(job_id)

    def errors(self, job_id: str) -> builtins.list[ErrorRecord]:
        """The job's error log, oldest first. It survives rollbacks and `retry`."""
        return self._reader.errors(job_id)

    def retry(
        self, job_id: str, *, after_step: int | None = None, phase: str | None = None, max_cost: float | None = None
    ) -> Job:
        """Send a failed, partial or canceled job on from the checkpoint of `after_step`, or from its last.

        It goes on in `phase` if that is given. A new `max_cost` includes what it has spent.
        """
        if self.status(job_id).cancel_requested:  # its phase still has the lease
            with suppress(ResultTimeout):
                self.result(job_id, timeout=LEASE_WAIT)
        return self._jobs.retry(job_id, after_step, phase, max_cost)

    def handle(self, text: str, *, conversation: str = "default", idempotency_key: str | None = None) -> Reply:
        """Act on a chat message, and reply at once. With the same key again, it only repeats its reply."""
        from workyard.orchestrator.chat import handle

        return handle(self, self._store, text, conversation, idempotency_key, self._scope)

    def kinds(self) -> builtins.list[KindInfo]:
        return self._jobs.catalog.kinds()

    def kind(self, name: str) -> KindInfo:
        return self._jobs.catalog.kind(name)

    def counts(self, kind: str | None = None, *, parent_id: str | None = None) -> dict[Status, int]:
        """How many jobs are kept in each status: of all, of one kind, or of one job's children."""
        return self._reader.counts(kind, parent_id)

    def tools(self) -> Inventory:
        """Every tool and group, with who holds it and who waits."""
        return self._jobs.catalog.inventory()

    def workers(self) -> builtins.list[WorkerInfo]:
        return self._jobs.catalog.fleet()[0]

    def queues(self) -> builtins.list[QueueInfo]:
        return self._jobs.catalog.fleet()[1]

    def close(self) -> None:
        self._watcher.close()
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _follow(self, poll: Poll[T]) -> Iterator[T]:
        changed, watching = threading.Event(), False
        channel = self._store.key(poll.channel, poll.job_id)
        with ExitStack() as stack:
            while not poll.done:
                changed.clear()
                yield from poll.look()
                if poll.done or not poll.pause:
                    continue
                if not watching:
                    stack.callback(self._watcher.remove, channel, changed.set)
                    self._watcher.add(channel, changed.set)
                    self._watcher.nudge()
                    watching = True
                changed.wait(poll.pause)
