"""Runs a tool's function, and says through a future when it has really stopped."""

import asyncio
import contextvars
import inspect
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any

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


def _forget_after_fork() -> None:
    global _lock, _loop
    _lock, _loop = threading.Lock(), None


os.register_at_fork(after_in_child=_forget_after_fork)


def begin(function: Callable[[], Any], timeout: float | None) -> Future[Any]:
    """Without a timeout it runs in this thread. A coroutine is canceled at its timeout; a thread cannot be."""
    future: Future[Any] = Future()

    def work() -> None:
        try:
            value = function()
            if inspect.isawaitable(value):
                value = _await(value, timeout)
        except BaseException as error:
            future.set_exception(error)
        else:
            future.set_result(value)

    if timeout is None:
        work()
    else:
        threading.Thread(target=contextvars.copy_context().run, args=(work,), name="workyard-call", daemon=True).start()
    return future


def _await(awaitable: Awaitable[Any], timeout: float | None) -> Any:
    async def guarded() -> tuple[Any, BaseException | None]:
        try:
            return await asyncio.wait_for(awaitable, timeout), None
        except BaseException as error:  # SystemExit would otherwise stop the loop that all tools share
            return None, error

    value, error = asyncio.run_coroutine_threadsafe(guarded(), event_loop()).result()
    if error is not None:
        raise error
    return value
