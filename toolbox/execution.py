"""Runs a tool's function, and says through a future when it has really stopped, and its processes too."""

import inspect
import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, NamedTuple

from workyard.toolbox import fibers
from workyard.toolbox.event_loop import caller, off_loop, on_loop
from workyard.toolbox.exits import UserCode
from workyard.toolbox.subprocesses import take_next_call

__all__ = ["Run", "caller", "off_loop", "run"]


class Run(NamedTuple):
    stopped: Future[Any]
    overran: bool


def run(
    function: Callable[[], Any], timeout: float | None, around: AbstractContextManager[None], *, is_async: bool = False
) -> Run:
    """Return when the function does, or at its timeout. A coroutine is then canceled; a thread cannot be."""
    stopped, begun = Future[Any](), Future[None]()
    processes = take_next_call()

    def work() -> None:
        processes.deadline = math.inf if timeout is None else time.monotonic() + timeout
        begun.set_result(None)
        try:
            with processes.running(fibers.blocking), UserCode(), around, UserCode():
                value = function()
                if inspect.isawaitable(value):
                    value = on_loop(value, timeout)
        except BaseException as error:
            stopped.set_exception(error)
        else:
            stopped.set_result(value)

    if timeout is None:
        off_loop(work if is_async else partial(fibers.in_thread, work))
        return Run(stopped, overran=False)
    fibers.start(work, blocks=not is_async)
    fibers.result(begun)  # the wait for a free thread is not the tool's time
    if not off_loop(lambda: fibers.wait([stopped], timeout)):
        return Run(stopped, overran=True)
    # The loop may have seen the deadline before this thread did.
    return Run(stopped, isinstance(stopped.exception(), TimeoutError) and time.monotonic() >= processes.deadline)
