"""Runs a tool's function, and says through a future when it has really stopped."""

import asyncio
import contextvars
import inspect
import os
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

_lock = threading.Lock()
_loop: asyncio.AbstractEventLoop | None = None


def event_loop() -> asyncio.AbstractEventLoop:
    """This process's loop for async tools, so that their clients and sessions last from call to call."""
    global _loop
    with _lock:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            threading.Thread(target=_loop.run_forever, name="workyard-tools", daemon=True).start()
        return _loop


def is_on_loop() -> bool:
    """Whether an async tool is calling. A plain one may be running under the loop of an async phase."""
    try:
        return asyncio.get_running_loop() is _loop
    except RuntimeError:
        return False


def _forget_after_fork() -> None:
    global _lock, _loop
    _lock, _loop = threading.Lock(), None


os.register_at_fork(after_in_child=_forget_after_fork)


class Run(NamedTuple):
    stopped: Future[Any]
    overran: bool


def run(function: Callable[[], Any], timeout: float | None, around: AbstractContextManager[None]) -> Run:
    """Return when the function does, or at its timeout. A coroutine is then canceled; a thread cannot be."""
    stopped: Future[Any] = Future()

    def work() -> None:
        try:
            with around:
                value = function()
                if inspect.isawaitable(value):
                    value = on_loop(value, timeout)
        except BaseException as error:
            stopped.set_exception(error)
        else:
            stopped.set_result(value)

    if timeout is None:
        work()
        return Run(stopped, overran=False)
    deadline = time.monotonic() + timeout
    threading.Thread(target=contextvars.copy_context().run, args=(work,), name="workyard-call", daemon=True).start()
    if wait([stopped], timeout).not_done:
        return Run(stopped, overran=True)
    # The loop may have seen the deadline before this thread did.
    return Run(stopped, overran=isinstance(stopped.exception(), TimeoutError) and time.monotonic() >= deadline)


def on_loop(awaitable: Awaitable[Any], timeout: float | None = None) -> Any:
    """Await on this process's loop, from any other thread."""

    async def guarded() -> tuple[Any, BaseException | None]:
        try:
            async with asyncio.timeout(timeout):
                return await awaitable, None
        except BaseException as error:  # SystemExit would otherwise stop the loop that all tools share
            return None, error

    value, error = asyncio.run_coroutine_threadsafe(guarded(), event_loop()).result()
    if error is not None:
        raise error
    return value
