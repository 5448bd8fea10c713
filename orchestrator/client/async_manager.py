"""The GeneralManager for asyncio. Short calls run in a thread; a wait holds no thread and no connection."""

import asyncio
import functools
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from contextlib import suppress
from typing import Any, ClassVar, Concatenate, ParamSpec, Self, TypeVar

from workyard.orchestrator.client.job_manager import JobManager
from workyard.orchestrator.client.job_reader import JobReader
from workyard.orchestrator.client.manager import LEASE_WAIT, GeneralManager, open_store
from workyard.orchestrator.client.waiting import EventPoll, Poll, ResultPoll, StreamPoll
from workyard.orchestrator.client.watcher import Watcher
from workyard.schemas.async_file import AsyncFile
from workyard.schemas.errors import ResultTimeout
from workyard.schemas.jobs import Delta, Event, Job, JobResult
from workyard.schemas.middleware import Middleware
from workyard.schemas.settings import Settings
from workyard.store.store import Store

P = ParamSpec("P")
T = TypeVar("T")


def _in_thread(
    method: Callable[Concatenate[GeneralManager, P], T],
) -> Callable[Concatenate["AsyncGeneralManager", P], Coroutine[Any, Any, T]]:
    @functools.wraps(method)
    async def call(self: "AsyncGeneralManager", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.to_thread(method, self._sync, *args, **kwargs)

    return call


class AsyncGeneralManager:
    """The methods of `GeneralManager`, awaitable. `events` and `stream` are async iterators."""

    _sync_class: ClassVar[type[GeneralManager]] = GeneralManager

    def __init__(
        self,
        redis_url: str | Store | None = None,
        *,
        namespace: str | None = None,
        middleware: Iterable[Middleware] = (),
    ) -> None:
        self._store = open_store(redis_url, namespace)
        self._sync = self._sync_class(self._store, middleware=middleware)
        self._reader = JobReader(self._store)
        self._watcher = Watcher(self._store)

    start = _in_thread(GeneralManager.start)
    start_many = _in_thread(GeneralManager.start_many)
    find = _in_thread(GeneralManager.find)
    send = _in_thread(GeneralManager.send)
    set_limit = _in_thread(GeneralManager.set_limit)
    limits = _in_thread(GeneralManager.limits)
    pause = _in_thread(GeneralManager.pause)
    resume = _in_thread(GeneralManager.resume)
    schedule = _in_thread(GeneralManager.schedule)
    schedules = _in_thread(GeneralManager.schedules)
    unschedule = _in_thread(GeneralManager.unschedule)
    pause_schedule = _in_thread(GeneralManager.pause_schedule)
    resume_schedule = _in_thread(GeneralManager.resume_schedule)
    trigger_schedule = _in_thread(GeneralManager.trigger_schedule)
    count = _in_thread(GeneralManager.count)
    delete = _in_thread(GeneralManager.delete)
    retry_all = _in_thread(GeneralManager.retry_all)
    cancel_all = _in_thread(GeneralManager.cancel_all)
    delete_all = _in_thread(GeneralManager.delete_all)
    forget = _in_thread(GeneralManager.forget)
    status = _in_thread(GeneralManager.status)
    cancel = _in_thread(GeneralManager.cancel)
    list = _in_thread(GeneralManager.list)
    answer = _in_thread(GeneralManager.answer)
    stop_other = _in_thread(GeneralManager.stop_other)
    artifact = _in_thread(GeneralManager.artifact)
    checkpoints = _in_thread(GeneralManager.checkpoints)
    errors = _in_thread(GeneralManager.errors)
    handle = _in_thread(GeneralManager.handle)
    kinds = _in_thread(GeneralManager.kinds)
    tools = _in_thread(GeneralManager.tools)
    set_capacity = _in_thread(GeneralManager.set_capacity)
    disable_slot = _in_thread(GeneralManager.disable_slot)
    enable_slot = _in_thread(GeneralManager.enable_slot)
    workers = _in_thread(GeneralManager.workers)
    queues = _in_thread(GeneralManager.queues)
    kind = _in_thread(GeneralManager.kind)
    counts = _in_thread(GeneralManager.counts)
    submit = _in_thread(GeneralManager.submit)
    create_token = _in_thread(GeneralManager.create_token)
    tokens = _in_thread(GeneralManager.tokens)
    revoke_token = _in_thread(GeneralManager.revoke_token)
    audit_log = _in_thread(GeneralManager.audit_log)
    thread = _in_thread(GeneralManager.thread)
    delete_thread = _in_thread(GeneralManager.delete_thread)
    resolve = _in_thread(GeneralManager.resolve)

    @property
    def settings(self) -> Settings:
        return self._store.settings

    async def result(self, job_id: str, *, timeout: float | None = 30) -> JobResult:
        (result,) = [found async for found in self._follow(ResultPoll(self._reader, job_id, timeout))]
        return result

    def events(self, job_id: str, *, after: str | None = None, follow: bool = False) -> AsyncIterator[Event]:
        return self._follow(EventPoll(self._reader, job_id, after, follow))

    def stream(self, job_id: str, *, after: str | None = None) -> AsyncIterator[Delta]:
        return self._follow(StreamPoll(self._reader, job_id, after))

    async def open_artifact(self, job_id: str, name: str) -> AsyncFile:
        return AsyncFile(await asyncio.to_thread(self._sync.open_artifact, job_id, name))

    async def retry(
        self, job_id: str, *, after_step: int | None = None, phase: str | None = None, max_cost: float | None = None
    ) -> Job:
        if (await self.status(job_id)).cancel_requested:
            with suppress(ResultTimeout):
                await self.result(job_id, timeout=LEASE_WAIT)
        return await asyncio.to_thread(JobManager(self._store).retry, job_id, after_step, phase, max_cost)

    async def close(self) -> None:
        await asyncio.to_thread(self._watcher.close)
        await asyncio.to_thread(self._sync.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _follow(self, poll: Poll[T]) -> AsyncIterator[T]:
        loop, changed, watching = asyncio.get_running_loop(), asyncio.Event(), False
        watcher, channel = self._watcher, self._store.key(poll.channel, poll.job_id)

        def signal() -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(changed.set)

        try:
            while not poll.done:
                changed.clear()
                for found in await asyncio.to_thread(poll.look):
                    yield found
                if poll.done or not poll.pause:
                    continue
                if not watching:
                    watching = True
                    watcher.add(channel, signal)
                    await asyncio.to_thread(watcher.nudge)
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), poll.pause)
        finally:
            watcher.remove(channel, signal)
