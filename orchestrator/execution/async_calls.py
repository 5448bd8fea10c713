"""`ctx.aio`: the calls of a phase's `ctx`, awaitable."""

import asyncio
import functools
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar, TypeVarTuple, overload

from workyard.orchestrator.execution.artifacts import Content
from workyard.orchestrator.execution.calls import Calls
from workyard.orchestrator.execution.task_calls import TaskCalls
from workyard.schemas.async_file import AsyncFile
from workyard.toolbox.context import ToolContext
from workyard.toolbox.event_loop import is_on_loop, off_loop

if TYPE_CHECKING:
    from workyard.orchestrator.execution.context import Context

P = ParamSpec("P")
R = TypeVar("R")
Ts = TypeVarTuple("Ts")


async def _unblocked(function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
    call = functools.partial(function, *args, **kwargs)
    return off_loop(call) if is_on_loop() else await asyncio.to_thread(call)


def _awaitable(
    method: Callable[Concatenate["Context", P], R],
) -> Callable[Concatenate["AsyncCalls", P], Coroutine[Any, Any, R]]:
    @functools.wraps(method)
    async def call(self: "AsyncCalls", /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await _unblocked(method, self._ctx, *args, **kwargs)

    return call


class AsyncCalls:
    def __init__(self, ctx: "Context") -> None:
        self._ctx = ctx

    call_tool = _awaitable(Calls.call_tool)
    gather = _awaitable(Calls.gather)
    now = _awaitable(Calls.now)
    sleep = _awaitable(Calls.sleep)
    ask = _awaitable(Calls.ask)
    compensate = _awaitable(Calls.compensate)
    start = _awaitable(Calls.start)
    map = _awaitable(Calls.map)
    wait = _awaitable(Calls.wait)
    join = _awaitable(TaskCalls.join)
    throttle = _awaitable(TaskCalls.throttle)
    call_task = _awaitable(TaskCalls.call_task)

    @overload
    async def call(
        self, tool: Callable[Concatenate[ToolContext, P], Awaitable[R]], /, *args: P.args, **kwargs: P.kwargs
    ) -> R: ...
    @overload
    async def call(self, tool: Callable[Concatenate[ToolContext, P], R], /, *args: P.args, **kwargs: P.kwargs) -> R: ...
    @overload
    async def call(self, tool: Callable[[*Ts, ToolContext], Awaitable[R]], /, *args: *Ts) -> R: ...
    @overload
    async def call(self, tool: Callable[[*Ts, ToolContext], R], /, *args: *Ts) -> R: ...
    @overload
    async def call(self, tool: Callable[P, Awaitable[R]], /, *args: P.args, **kwargs: P.kwargs) -> R: ...
    @overload
    async def call(self, tool: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R: ...
    async def call(self, tool: Any, /, *args: Any, **kwargs: Any) -> Any:  # type: ignore[misc]
        return await _unblocked(lambda: self._ctx.call(tool, *args, **kwargs))

    @overload
    async def once(self, function: Callable[P, Awaitable[R]], /, *args: P.args, **kwargs: P.kwargs) -> R: ...
    @overload
    async def once(self, function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R: ...
    async def once(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return await _unblocked(lambda: self._ctx.once(function, *args, **kwargs))

    @overload
    async def receive(self, name: str, timeout: float | None = ..., model: None = ...) -> Any: ...
    @overload
    async def receive(self, name: str, timeout: float | None = ..., *, model: type[R]) -> R: ...
    async def receive(self, name: str, timeout: float | None = None, model: Any = None) -> Any:
        return await _unblocked(lambda: self._ctx.receive(name, timeout, model=model))

    async def save_artifact(
        self, name: str, data: Content, *, media_type: str | None = None, draft: bool = False
    ) -> None:
        await _unblocked(self._ctx.save_artifact, name, data, media_type=media_type, draft=draft)

    async def open_artifact(self, name: str, *, job_id: str | None = None) -> AsyncFile:
        return AsyncFile(await _unblocked(self._ctx.open_artifact, name, job_id=job_id))

    async def stream(self, text: str) -> None:
        await _unblocked(self._ctx.stream, text)

    async def load_artifact(self, name: str) -> bytes:
        return await _unblocked(self._ctx.load_artifact, name)

    @asynccontextmanager
    async def hold(self, group: str, *, timeout: float | None = None) -> AsyncIterator[None]:
        block = self._ctx.hold(group, timeout=timeout)
        await _unblocked(block.__enter__)
        try:
            yield
        except BaseException as error:
            block.__exit__(type(error), error, error.__traceback__)  # which does not reach Redis
            raise
        await _unblocked(block.__exit__, None, None, None)
