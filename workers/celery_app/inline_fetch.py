"""While steps are quick, a process fetches its next message itself, as the trip through its parent costs as much again.

The message comes off the same lists, by the same priorities, and Celery's tracer runs it as a task of its own. Nothing
is fetched ahead. But the parent knows only of a streak's first task, so there are none while Celery must see each.
"""

import mmap
import time
from base64 import b64decode
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from celery import signals
from pydantic_core import from_json

from workyard.orchestrator.broker.messages import READY_AT, BrokerMessage
from workyard.store.store import Store

Trace = Callable[..., Any]
"""Celery's way to run a task: its name, id and request, and the body with its type and encoding."""

_outbox: ContextVar[list[BrokerMessage]] = ContextVar("outbox")
_app: Any = None  # not Celery's `current_app`, which a phase that makes an app of its own would change
_draining = mmap.mmap(-1, 1)  # a byte that the parent shares with its children


def allow_streaks(worker: Any) -> None:
    """In the parent, before it forks. It decides anew for each task: remote control can change queues and events."""
    global _app
    _app, apply_async = worker.app, worker.pool.apply_async

    def apply(trace: Trace, args: tuple[Any, ...], **options: Any) -> Any:
        limited = worker.max_tasks_per_child or worker.time_limit or worker.soft_time_limit
        queues = [queue.name for queue in worker.consumer.task_consumer.queues]
        if READY_AT not in args[2] or limited or not queues or _sends_task_events(worker.consumer):
            return apply_async(trace, args, **options)
        return apply_async(_run_streak, (trace, args, queues), **options)

    def drain(**_: Any) -> None:
        _draining[0] = 1

    worker.pool.apply_async = apply
    signals.worker_shutting_down.connect(drain, weak=False)


def under_way() -> bool:
    """Between the steps of a streak, this process may hold a message that is on no list."""
    return _outbox.get(None) is not None


def publish(store: Store, letter: BrokerMessage) -> None:
    """In a streak, a chain's next link goes out in the round trip that fetches a message."""
    if (outbox := _outbox.get(None)) is None:
        store.send(letter)
    else:
        outbox.append(letter)


def _sends_task_events(consumer: Any) -> bool:
    events = consumer.event_dispatcher
    return bool(events and events.enabled and (not events.groups or "task" in events.groups))


def _run_streak(trace: Trace, first: tuple[Any, ...], queues: list[str]) -> Any:
    store: Store = _app.workyard_runner.store
    ends_at = time.monotonic() + store.settings.streak
    outbox: list[BrokerMessage] = []
    token = _outbox.set(outbox)
    try:
        _served_last(queues, first[2]["delivery_info"]["routing_key"])
        result = trace(*first)
        while time.monotonic() < ends_at and not _draining[0]:
            sending, outbox[:] = outbox[:], []
            if not (letter := store.exchange(sending, queues)):
                break
            if not (task := _quick_task(letter)):
                store.put_back(letter)
                break
            _served_last(queues, letter.queue)
            trace(*task)
        return result
    finally:
        store.send(*outbox)
        _outbox.reset(token)


def _served_last(queues: list[str], queue: str) -> None:
    """Queues take turns within a level, as they do for kombu."""
    if queue in queues:
        queues.remove(queue)
        queues.append(queue)


def _quick_task(letter: BrokerMessage) -> tuple[Any, ...] | None:
    """The tracer's arguments. Anything slow, unknown or not written by us is for the parent to deal with."""
    try:
        message = from_json(letter.message)
        headers, properties = message["headers"], message["properties"]
        if READY_AT not in headers or not _app.tasks[headers["task"]].quick:
            return None
        delivery = properties["delivery_info"] | {"priority": letter.level, "redelivered": False}
        request = headers | {"properties": properties, "correlation_id": headers["id"], "delivery_info": delivery}
        args, kwargs, embed = from_json(b64decode(message["body"]))
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    return headers["task"], headers["id"], request, (args, kwargs, embed), None, None
