"""Runs a tool's function, and says through a future when it has really stopped, and its processes too."""

import contextvars
import inspect
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from workyard.toolbox.event_loop import caller, off_loop, on_loop
from workyard.toolbox.exits import UserCode
from workyard.toolbox.subprocesses import take_next_call

__all__ = ["Run", "caller", "off_loop", "run"]


class Run(NamedTuple):
    stopped: Future[Any]
    overran: bool


def run(function: Callable[[], Any], timeout: float | None, around: AbstractContextManager[None]) -> Run:
    """Return when the function does, or at its timeout. A coroutine is then canceled; a thread cannot be."""
    stopped: Future[Any] = Future()
    processes = take_next_call()

    def work() -> None:
        try:
            with processes.running(), UserCode(), around, UserCode():
                value = function()
                if inspect.isawaitable(value):
                    value = on_loop(value, timeout)
        except BaseException as error:
            stopped.set_exception(error)
        else:
            stopped.set_result(value)

    if timeout is None:
        off_loop(work)
        return Run(stopped, overran=False)
    deadline = processes.deadline = time.monotonic() + timeout
    threading.Thread(target=contextvars.copy_context().run, args=(work,), name="workyard-call", daemon=True).start()
    if off_loop(lambda: wait([stopped], timeout)).not_done:
        return Run(stopped, overran=True)
    # The loop may have seen the deadline before this thread did.
    return Run(stopped, overran=isinstance(stopped.exception(), TimeoutError) and time.monotonic() >= deadline)
