"""Runs a task of the user's own Celery app through Celery's tracer, but keeps what it would send next.

So its hooks, signals, request and result backend are as in a worker of theirs, and nothing reaches their broker.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

from celery import Celery, Task
from celery.app import trace
from celery.exceptions import SoftTimeLimitExceeded

_attempt: ContextVar["Attempt"] = ContextVar("task_attempt")


@dataclass
class Attempt:
    """One run of a task, and what came of it."""

    task: Task
    task_id: str
    on_state: Callable[[Any, Any], None]
    """Told of each `update_state`."""
    request: Any = None
    state: str = ""
    """One of Celery's."""
    value: Any = None
    """The result, or the exception."""
    sent: dict[str, Any] = field(default_factory=dict)
    """The signature of a "retry" or a "replace"."""


def run_task(attempt: Attempt, args: list[Any], kwargs: dict[str, Any], request: dict[str, Any]) -> None:
    attempt.task.app.set_current()  # for this thread, and whatever app the last task made
    token = _attempt.set(attempt)
    try:
        with _soft_limit(request["timelimit"][1]):
            value, failure, *_ = _tracer(attempt.task)(request["id"], args, kwargs, request)
    finally:
        _attempt.reset(token)
    attempt.state, attempt.value = (failure.state, failure.retval) if failure else ("SUCCESS", value)


def takes_the_error(app: Celery, errback: Any) -> bool:
    """Whether Celery calls it at once with (request, exc, traceback), rather than sending it the task's id."""
    header = getattr(errback.type, "__header__", None)
    if header is None or isinstance(header, partial):
        return False
    return bool(app.backend._errback_arity_greater(errback, 1))  # noqa: SLF001


@cache
def _tracer(task: Task) -> Callable[..., Any]:
    app, loader = task.app, task.app.loader
    _intercept(task)

    def note_request(task_id: str, task: Task) -> None:
        _attempt.get().request = task.request
        loader.on_task_init(task_id, task)

    # The request names its chain and links, as tasks look at those. But it is the job that goes on with them.
    unsending = SimpleNamespace(conf=app.conf, backend=app.backend, amqp=SimpleNamespace(_retry_publish=_nothing))
    hooks = SimpleNamespace(on_task_init=note_request, on_process_cleanup=loader.on_process_cleanup)
    tracer: Callable[..., Any] = trace.build_tracer(task.name, task, loader=hooks, app=unsending)
    return tracer


def _nothing(*args: Any, **kwargs: Any) -> None:
    pass


def _intercept(task: Task) -> None:
    """Outside a run of ours, as in the user's own worker, each of these does what it did."""
    from_request, replace, update_state = task.signature_from_request, task.replace, task.update_state

    def ours() -> Attempt | None:
        attempt, request = _attempt.get(None), task.request
        return attempt if attempt and request.id == attempt.task_id and not request.called_directly else None

    def for_retry(*args: Any, **kwargs: Any) -> Any:
        signature = from_request(*args, **kwargs)
        if attempt := ours():
            signature.apply_async = lambda *_, **__: attempt.sent.update(retry=signature)
        return signature

    def replacing(signature: Any) -> Any:
        if not (attempt := ours()):
            return replace(signature)
        signature.apply_async = lambda *_, **__: attempt.sent.update(replace=signature)
        return task.on_replace(signature)

    def updating(task_id: str | None = None, state: str | None = None, meta: Any = None, **kwargs: Any) -> None:
        if (attempt := ours()) and task_id in (None, attempt.task_id):
            attempt.on_state(state, meta)
        update_state(task_id, state, meta, **kwargs)

    task.signature_from_request, task.replace, task.update_state = for_retry, replacing, updating


@contextmanager
def _soft_limit(seconds: float | None) -> Iterator[None]:
    """Only a main thread can be interrupted, so a pool of threads has no soft limits, as in Celery."""
    if not seconds or threading.current_thread() is not threading.main_thread():
        yield
        return

    def interrupt(*_: Any) -> None:
        raise SoftTimeLimitExceeded(seconds)

    timer = threading.Timer(seconds, signal.pthread_kill, (threading.get_ident(), signal.SIGUSR1))
    earlier = signal.signal(signal.SIGUSR1, interrupt)
    timer.start()
    try:
        yield
    finally:
        with suppress(SoftTimeLimitExceeded):  # it came as the task ended
            timer.cancel()
            timer.join()
        signal.signal(signal.SIGUSR1, earlier)
