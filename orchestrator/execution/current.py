"""The step that this code runs in: its `Context`, and whatever forbids its recorded calls for the moment."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

from workyard.schemas.errors import FatalError

if TYPE_CHECKING:
    from workyard.orchestrator.execution.context import Context

_context: ContextVar["Context"] = ContextVar("context")
_guards: ContextVar[tuple[Callable[[], None], ...]] = ContextVar("call_guards", default=())
_namer: ContextVar[Callable[[], str] | None] = ContextVar("call_namer", default=None)


def current_context() -> "Context":
    """The `ctx` of the running phase, function or Celery task."""
    if (ctx := _context.get(None)) is None:
        message = "current_context() was called outside a job. A Celery task has one only when Workyard runs it."
        raise FatalError(message, code="NO_CONTEXT")
    return ctx


@contextmanager
def running(ctx: "Context") -> Iterator[None]:
    token = _context.set(ctx)
    try:
        yield
    finally:
        _context.reset(token)


@contextmanager
def guarding_calls(guard: Callable[[], None]) -> Iterator[None]:
    """Inside the block, `guard` is asked before each recorded call, and refuses it by raising."""
    token = _guards.set((*_guards.get(), guard))
    try:
        yield
    finally:
        _guards.reset(token)


def check_guards() -> None:
    for guard in _guards.get():
        guard()


@contextmanager
def naming_calls(place: Callable[[], str]) -> Iterator[None]:
    """For code of which a rerun skips some parts. A call is found by its arguments and the part that it is in."""
    token = _namer.set(place)
    try:
        yield
    finally:
        _namer.reset(token)


def place_of_call() -> str:
    return place() if (place := _namer.get()) else ""
