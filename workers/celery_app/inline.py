"""Tasks that a process runs with no trip through its parent, which costs several times as much as a quick step.

A commit may claim its job's next step, which then runs at once. When a job has no such step, the process fetches the
next message itself, off the same lists and by the same priorities, while its time slice lasts. Nothing is fetched
ahead. Celery's tracer runs each as a task of its own. But the parent knows only of the first, so there are none while
Celery must count or time each.
"""

import mmap
import time
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

from celery import signals
from pydantic_core import from_json

from workyard.orchestrator.broker.messages import READY_AT, BrokerMessage, put_back, take, task_name
from workyard.orchestrator.definitions.workflow import Phase
from workyard.orchestrator.execution.step import Step
from workyard.schemas.jobs import PRIORITIES
from workyard.toolbox import fibers
from workyard.workers.celery_app.task_events import InlineEvents
from workyard.workers.runtime.runner import Claimed, Runner

Trace = Callable[..., Any]
"""Celery's way to run a task: its name, id and request, and the body with its type and encoding."""

_current: ContextVar["InlineRun"] = ContextVar("inline_run")
_app: Any = None  # not Celery's `current_app`, which a phase that makes an app of its own would change
_draining = mmap.mmap(-1, 1)  # a byte that the parent shares with its children


def allow_inline_tasks(worker: Any) -> None:
    """In the parent, before it forks. It decides anew for each task: remote control can change queues and events."""
    global _app
    _app, apply_async = worker.app, worker.pool.apply_async

    def apply(trace: Trace, args: tuple[Any, ...], **options: Any) -> Any:
        limited = worker.max_tasks_per_child or worker.time_limit or worker.soft_time_limit
        if READY_AT not in args[2] or limited or not _app.workyard_runner.store.settings.streak:
            return apply_async(trace, args, **options)
        queues = [queue.name for queue in worker.consumer.task_consumer.queues]
        events = worker.consumer.event_dispatcher
        watched = events and events.enabled and (not events.groups or "task" in events.groups)
        return apply_async(_run, (trace, args, queues, worker.hostname if watched else None), **options)

    def drain(**_: Any) -> None:
        _draining[0] = 1

    worker.pool.apply_async = apply
    signals.worker_shutting_down.connect(drain, weak=False)


def current() -> "InlineRun | None":
    """Between two tasks of a run, this process may hold a message that is on no list."""
    return _current.get(None)


def _run(trace: Trace, first: tuple[Any, ...], queues: list[str], events_from: str | None) -> Any:
    run = InlineRun(_app.workyard_runner, queues, InlineEvents(_app, events_from) if events_from else None)
    token = _current.set(run)
    try:
        return run.run(trace, first)
    finally:
        _current.reset(token)


class InlineRun:
    def __init__(self, runner: Runner, queues: list[str], events: InlineEvents | None) -> None:
        self.claimed: Claimed | None = None
        self._runner = runner
        self._queues = queues
        self._events = events
        self._ends_at = time.monotonic() + runner.store.settings.streak

    def may_go_on(self, step: Step, following: Phase) -> Sequence[str] | None:
        """Past its time slice, a job gives way to any step that is at least as urgent."""
        if _draining[0] or following.queue != step.record["queue"] or following.queue not in self._queues:
            return None
        if time.monotonic() < self._ends_at:
            return ()
        if self._events:  # a monitor would show the first task as running all this while
            return None
        self._runner.counters.flush()
        levels = range(2 + PRIORITIES.index(step.record["priority"]))
        return [self._runner.store.key.message_list(queue, level) for level in levels for queue in self._queues]

    def run(self, trace: Trace, first: tuple[Any, ...]) -> Any:
        try:
            self._served(first[2]["delivery_info"]["routing_key"])
            result, task = trace(*first), first
            while following := self._next_link(task) or self._fetched():
                task = following
                self._events.trace(trace, task) if self._events else trace(*task)
            return result
        finally:
            if self.claimed:  # its lease runs out, and another process gets the step
                self.claimed.lease.close()
            self._runner.counters.flush()
            if self._events:
                self._events.close()

    def _next_link(self, previous: tuple[Any, ...]) -> tuple[Any, ...] | None:
        if not self.claimed:
            return None
        step, (_, parent_id, request, *_) = self.claimed.step, previous
        name, task_id = task_name(step.record["kind"], step.phase), f"{step.job_id}.{step.number}.{step.token[:8]}"
        args = [step.job_id, step.number]
        own = {
            "task": name,
            "id": task_id,
            "correlation_id": task_id,
            "parent_id": parent_id,
            "argsrepr": repr(tuple(args)),
        }
        return name, task_id, request | own, (args, {}, None), None, None

    def _fetched(self) -> tuple[Any, ...] | None:
        if time.monotonic() >= self._ends_at or _draining[0] or not self._queues or fibers.in_fiber():
            return None  # the async pool has no parent to save a trip through
        if not (taken := take(self._runner.store, self._queues)):
            return None
        if not (task := _quick_task(taken)):
            put_back(self._runner.store, taken)
            return None
        self._served(taken.queue)
        return task

    def _served(self, queue: str) -> None:
        """Queues take turns within a level, as they do for kombu."""
        if queue in self._queues:
            self._queues.remove(queue)
            self._queues.append(queue)


def _quick_task(taken: BrokerMessage) -> tuple[Any, ...] | None:
    """The tracer's arguments. Anything slow, unknown or not written by us is for the parent to deal with."""
    try:
        message = from_json(taken.message)
        headers, properties = message["headers"], message["properties"]
        if READY_AT not in headers or not _app.tasks[headers["task"]].quick:
            return None
        delivery = properties["delivery_info"] | {"priority": taken.level, "redelivered": False}
        request = headers | {"properties": properties, "correlation_id": headers["id"], "delivery_info": delivery}
        args, kwargs, embed = from_json(message["body"])
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    return headers["task"], headers["id"], request, (args, kwargs, embed), None, None
