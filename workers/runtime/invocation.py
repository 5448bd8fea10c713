"""Calls a phase's function, which may be async, so that nothing of it reaches the next job."""

import asyncio
import contextvars
import decimal
import inspect
import threading
from collections.abc import Callable, Coroutine
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import Any

import structlog

from workyard.toolbox import fibers
from workyard.toolbox.event_loop import LoopBlocked, run_phase
from workyard.toolbox.exits import ForkGuard, UserCode

LOOP_PATIENCE = 1

logger = structlog.get_logger("workyard")


class Invoker:
    def __init__(self) -> None:
        self._local = threading.local()

    def invoke(self, function: Callable[[], Any], around: AbstractContextManager[None], *, blocks: bool = True) -> Any:
        # A copy and not an empty one: it has the log's bindings, and what the app set when it was imported.
        call = partial(contextvars.copy_context().run, self._invoke, function, around)
        return fibers.in_thread(call) if blocks else call()

    def close(self) -> None:
        if loop := self._local.__dict__.pop("loop", None):
            loop.close()

    def _invoke(self, function: Callable[[], Any], around: AbstractContextManager[None]) -> Any:
        decimal.setcontext(decimal.getcontext().copy())  # a context variable that is changed in place
        with UserCode(), around, UserCode():
            value = function()
            return self._await(value) if inspect.iscoroutine(value) else value

    def _await(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        with suppress(LoopBlocked):
            return run_phase(coroutine, LOOP_PATIENCE)
        logger.warning(
            "An async phase or tool is blocking the shared event loop, so this step gets a loop of its own. "
            "Move blocking calls into asyncio.to_thread, or use a plain def."
        )
        self._local.loop = getattr(self._local, "loop", None) or asyncio.Runner()
        try:
            return self._local.loop.run(_guarded(coroutine), context=contextvars.copy_context())
        finally:
            if asyncio.all_tasks(self._local.loop.get_loop()):
                self.close()  # which cancels them


async def _guarded(coroutine: Coroutine[Any, Any, Any]) -> Any:
    with ForkGuard():
        return await coroutine
