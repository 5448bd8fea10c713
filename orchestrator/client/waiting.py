"""The logic of waiting for a job, with no sleeping in it, so that the sync and async managers share it."""

import time
from abc import ABC, abstractmethod
from typing import Generic, TypeVar

from workyard.orchestrator.client.job_reader import JobReader, check_event_id, checked_id
from workyard.orchestrator.client.watcher import LOOK_AGAIN
from workyard.schemas.errors import RedisUnavailable, ResultTimeout
from workyard.schemas.jobs import Delta, Event, JobResult
from workyard.schemas.values import check_seconds

T = TypeVar("T")


class Poll(ABC, Generic[T]):
    """Call `look` until `done`, and between looks wait for a signal on `channel`, for at most `pause`."""

    channel: str

    def __init__(self, reader: JobReader, job_id: str) -> None:
        self.reader = reader
        self.job_id = checked_id(job_id)
        self.done = False
        self.pause = LOOK_AGAIN
        self._reached = False

    def look(self) -> list[T]:
        try:
            found = self._read()
        except RedisUnavailable:
            # A wrong address should fail at once, but a restart of Redis should not end a long wait.
            if not self._reached or self._out_of_time():
                raise
            self.pause = LOOK_AGAIN / 4
            return []
        self._reached = True
        return found

    @abstractmethod
    def _read(self) -> list[T]: ...

    @abstractmethod
    def _out_of_time(self) -> bool: ...


class ResultPoll(Poll[JobResult]):
    channel = "ended"

    def __init__(self, reader: JobReader, job_id: str, timeout: float | None) -> None:
        super().__init__(reader, job_id)
        check_seconds(timeout, "timeout")
        self._timeout = timeout
        self._deadline = float("inf") if timeout is None else time.monotonic() + timeout

    def _read(self) -> list[JobResult]:
        if result := self.reader.result(self.job_id):
            self.done = True
            return [result]
        if self._out_of_time():
            status = self.reader.job(self.job_id).status
            raise ResultTimeout(f"Job {self.job_id} is still {status} after {self._timeout:g} s. It goes on.")
        self.pause = max(0, min(LOOK_AGAIN, self._deadline - time.monotonic()))
        return []

    def _out_of_time(self) -> bool:
        return time.monotonic() >= self._deadline


class EventPoll(Poll[Event]):
    channel = "changed"

    def __init__(self, reader: JobReader, job_id: str, after: str | None, follow: bool) -> None:
        super().__init__(reader, job_id)
        check_event_id(after)
        self._after = after
        self._follow = follow

    def _read(self) -> list[Event]:
        events, ended = self.reader.events(self.job_id, self._after)
        if events:
            self._after = events[-1].id
        self.done = ended or not (events or self._follow)
        self.pause = 0 if events else LOOK_AGAIN
        return events

    def _out_of_time(self) -> bool:
        return not self._follow


class StreamPoll(Poll[Delta]):
    channel = "streamed"

    def __init__(self, reader: JobReader, job_id: str, after: str | None) -> None:
        super().__init__(reader, job_id)
        self._after = after

    def _read(self) -> list[Delta]:
        delta, self.done = self.reader.stream(self.job_id, self._after)
        self._after, self.pause = delta.id if delta else self._after, LOOK_AGAIN
        return [delta] if delta else []

    def _out_of_time(self) -> bool:
        return False
