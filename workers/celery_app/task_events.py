"""Task events flow only while a monitor keeps asking for them, since they cost a worker half as much CPU again.

Flower asks every 5 s and never says when it has gone, so each request is a lease. `celery worker -E` is left alone.
"""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from celery import bootsteps
from celery.events.event import Event
from celery.utils.time import utcoffset
from celery.worker import control
from kombu import Producer
from kombu.exceptions import KombuError
from pydantic_core import to_json
from redis import RedisError

LEASE = 12
SEND_WITHIN = 0.2


class TaskEventsLease(bootsteps.StartStopStep):  # type: ignore[misc]
    """A consumer step, which starts again after each reconnection."""

    requires = ("celery.worker.consumer.events:Events",)
    _ends_at: float | None = None
    _timer: Any = None

    def create(self, consumer: Any) -> None:
        def enable_events(state: Any) -> Any:
            """Send task events for a while."""
            self._ends_at = time.monotonic() + LEASE
            return control.enable_events(state)

        control.control_command()(enable_events)  # takes the place of Celery's command of this name

    def start(self, consumer: Any) -> None:
        self._timer = consumer.timer.call_repeatedly(1, self._lapse, (consumer,))

    def stop(self, consumer: Any) -> None:
        if self._timer:
            self._timer.cancel()

    def _lapse(self, consumer: Any) -> None:
        if self._ends_at is not None and time.monotonic() >= self._ends_at and consumer.event_dispatcher:
            self._ends_at = None
            consumer.event_dispatcher.groups.discard("task")


class InlineEvents:
    """The events of the tasks that a process runs without its parent, which it sends in batches."""

    def __init__(self, app: Any, hostname: str) -> None:
        self._app = app
        self._common = {"hostname": hostname, "utcoffset": utcoffset(), "pid": os.getpid()}
        self._batch: list[dict[str, Any]] = []
        self._timer: threading.Timer | None = None

    def trace(self, trace: Callable[..., Any], task: tuple[Any, ...]) -> None:
        name, task_id, request = task[:3]
        if self._timer is None:  # should a task turn slow, it must not keep those before it from view
            self._timer = threading.Timer(SEND_WITHIN, self._send)
            self._timer.start()
        family = {"root_id": request.get("root_id"), "parent_id": request.get("parent_id")}
        # A monitor's cost is per event, so the one that says it was received also says when it started.
        self._add(
            "task-received",
            uuid=task_id,
            name=name,
            args=request["argsrepr"],
            kwargs="{}",
            retries=0,
            started=time.time(),
            **family,
        )
        failed, result, runtime = trace(*task)
        if failed:
            self._add("task-failed", uuid=task_id, exception=repr(result))
        else:
            self._add("task-succeeded", uuid=task_id, result=result, runtime=runtime)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._send()

    def _add(self, kind: str, **fields: Any) -> None:
        self._batch.append(Event(kind, clock=self._app.clock.forward(), **self._common, **fields))

    def _send(self) -> None:
        dispatcher, lock = _dispatcher(self._app, os.getpid())
        with lock, suppress(KombuError, RedisError, OSError):  # events are for watching, and may be lost
            if batch := [self._batch.pop(0) for _ in range(len(self._batch))]:
                Producer(dispatcher.connection, dispatcher.exchange, auto_declare=False).publish(
                    to_json(batch),
                    "task.multi",
                    content_type="application/json",
                    content_encoding="utf-8",
                    declare=[dispatcher.exchange],
                )


@cache
def _dispatcher(app: Any, pid: int) -> tuple[Any, threading.Lock]:
    return app.events.Dispatcher(app.connection_for_write(), enabled=False), threading.Lock()
