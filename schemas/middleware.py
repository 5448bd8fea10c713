"""Middleware: users' own code around each start, each step, each tool call and each model call."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from inspect import isgenerator
from typing import Any

from workyard.schemas.errors import DefinitionError


@dataclass
class ModelCall:
    """One request to a model. The messages are LangChain's, and `reply` is set once the model has answered."""

    job_id: str
    headers: dict[str, str]
    model: str
    messages: Sequence[Any]
    reply: Any = None


class Middleware:
    """Override any of these with a generator that yields once. What it wraps runs at the `yield`.

    An error is raised at the `yield`. Middleware may raise another in its place, but cannot swallow it.
    """

    def around_start(self, request: Any) -> Iterator[None]:
        """Around storing a job, from a manager or from `ctx.start`. `request` is a `StartRequest`."""
        yield

    def around_step(self, ctx: Any) -> Iterator[None]:
        """Around each run of a phase. `ctx` is its `Context`."""
        yield

    def around_call(self, ctx: Any, tool: str, args: dict[str, Any]) -> Iterator[None]:
        """Around each run of a tool's function, but not around a replay. `ctx` is its `ToolContext`."""
        yield

    def around_model(self, call: ModelCall) -> Iterator[None]:
        """Around each request that a job makes to a model, but not around a replay."""
        yield


def checked_middleware(middleware: Iterable[Middleware]) -> list[Middleware]:
    listed = list(middleware) if isinstance(middleware, Iterable) else [middleware]
    if wrong := [item for item in listed if not isinstance(item, Middleware)]:
        raise DefinitionError(f"Middleware must be an instance of a subclass of workyard.Middleware, not {wrong[0]!r}.")
    return listed


@contextmanager
def wrapped(middleware: Sequence[Middleware], hook: Callable[[Middleware], Iterator[None]]) -> Iterator[None]:
    """Run a block inside one hook of each middleware. The first is the outermost."""
    with ExitStack() as stack:
        for item in middleware:
            stack.enter_context(_unswallowed(item, hook(item)))
        yield


@contextmanager
def _unswallowed(item: Middleware, hook: Iterator[None]) -> Generator[None]:
    if not isgenerator(hook):
        raise DefinitionError(f"Each hook of {type(item).__name__} must be a plain generator that yields once.")
    failure = None
    try:
        with contextmanager(lambda: hook)():
            try:
                yield
            except BaseException as error:
                failure = error
                raise
    except RuntimeError as error:
        if error is failure or not str(error).startswith("generator didn't"):
            raise
        raise DefinitionError(f"{hook.__qualname__} must yield exactly once.") from failure
    if failure is not None:  # or a phase that failed half way would be committed
        raise failure
