"""One reader of the events of all jobs, shared by every open stream. It runs only while one is open."""

import asyncio
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, Self

import structlog

from workyard.orchestrator.client.job_reader import JobReader
from workyard.schemas.errors import RedisUnavailable
from workyard.schemas.jobs import Event

logger = structlog.get_logger("workyard")
BUFFERED = 2000
BLOCK = 1.0
RECONNECT = 0.25


def order(event_id: str) -> tuple[int, ...]:
    return tuple(map(int, event_id.split("-")))


class Frame(NamedTuple):
    """An event as it goes over the wire, encoded once for all streams."""

    id: str
    data: bytes
    event: Event | None = None

    @classmethod
    def of(cls, event: Event) -> Self:
        return cls(event.id, f"id: {event.id}\ndata: {event.model_dump_json()}\n\n".encode(), event)


class Feed:
    def __init__(self, reader: JobReader) -> None:
        self.closed = asyncio.Event()
        """Set when the server begins to stop, so that streams and long polls end and their clients move on."""
        self._jobs = reader
        self._watchers: dict[str | None, set[asyncio.Event]] = {}
        self._reader: asyncio.Task[None] | None = None
        self._frames: list[Frame] = []
        self._floor: str | None = None  # `_frames` has everything after this id

    @contextmanager
    def watch(self, job_id: str | None) -> Iterator[asyncio.Event]:
        """A flag that is set whenever the job, or with None any job, may have new events."""
        changed = asyncio.Event()
        self._watchers.setdefault(job_id, set()).add(changed)
        if self._reader is None:
            self._reader = asyncio.create_task(self._read())
        try:
            yield changed
        finally:
            self._watchers[job_id].remove(changed)
            if not self._watchers[job_id]:
                del self._watchers[job_id]

    def recent(self, after: str) -> list[Frame] | None:
        """None for a stream that is too far behind, and must read from Redis."""
        if self._floor is None or order(after) < order(self._floor):
            return None
        return self._frames[bisect_right(self._frames, order(after), key=lambda frame: order(frame.id)) :]

    def close(self) -> None:
        self.closed.set()
        self._wake(*self._watchers)

    async def _read(self) -> None:
        while self._watchers and not self.closed.is_set():
            try:
                await self._advance()
            except Exception as error:
                if not isinstance(error, RedisUnavailable):
                    logger.exception("Cannot read the feed of events")
                self._start_over()
                await asyncio.sleep(RECONNECT)
        self._start_over()
        self._reader = None

    async def _advance(self) -> None:
        if self._floor is None:
            self._floor = await asyncio.to_thread(self._jobs.feed_position)
            self._wake(*self._watchers)  # for whatever happened before the floor
        position = self._frames[-1].id if self._frames else self._floor
        events = await asyncio.to_thread(self._jobs.feed, position, wait=BLOCK, limit=BUFFERED)
        if len(events) == BUFFERED:  # far behind: Redis may have trimmed some, which each stream must find out
            self._start_over()
        elif events:
            self._frames += map(Frame.of, events)
            if len(self._frames) > BUFFERED:
                self._floor = self._frames[-BUFFERED - 1].id
                del self._frames[:-BUFFERED]
            self._wake(None, *{event.job_id for event in events})

    def _start_over(self) -> None:
        self._floor, self._frames = None, []

    def _wake(self, *job_ids: str | None) -> None:
        for job_id in job_ids:
            for changed in self._watchers.get(job_id, ()):
                changed.set()
