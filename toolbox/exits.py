"""The odd ways out of a user's function: `sys.exit`, exceptions that are no `Exception`, and the end of a fork."""

import dis
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from types import TracebackType

from workyard.schemas.steps import Interrupt

shutdown_checks: list[Callable[[], bool]] = []
"""Each says whether a signal has told this process to exit. The worker's pool adds its own."""


class Exited(Exception):
    """Stands for a `SystemExit` or the like that a user's code raised, which is its `__cause__`."""


class ForkGuard:
    """Ends a fork that leaves the block, as if the block were its whole program. The job belongs to its parent."""

    def __enter__(self) -> None:
        self._pid = os.getpid()

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if os.getpid() != self._pid:
            status = 1
            try:
                status = _report_exit(error)
            finally:
                os._exit(status)


class UserCode(ForkGuard):
    """Also turns what would end the worker's process or thread into an ordinary error."""

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        super().__exit__(kind, error, trace)
        if error is not None and not (isinstance(error, Exception) or _is_interrupt(error) or is_from_signal(error)):
            raise Exited(describe(error)) from error


def describe(error: BaseException) -> str:
    """Its class and its message."""
    if isinstance(error, Exited):
        return str(error)
    return f"{type(error).__name__}: {message_of(error)}".removesuffix(": ")


def message_of(error: BaseException) -> str:
    try:
        return str(error)
    except BaseException as failure:
        given = "".join(f"{argument} " for argument in error.args if type(argument) is str)
        return f"{given}(its __str__ raised {type(failure).__name__})"


def is_from_signal(error: BaseException) -> bool:
    if threading.current_thread() is not threading.main_thread():  # the only one that runs signal handlers
        return False
    if isinstance(error, KeyboardInterrupt) and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        trace = error.__traceback__
        while trace and trace.tb_next:
            trace = trace.tb_next
        # Ctrl-C, as in a test, comes from no `raise` statement.
        return trace is None or dis.opname[trace.tb_frame.f_code.co_code[trace.tb_lasti]] != "RAISE_VARARGS"
    return isinstance(error, SystemExit) and any(check() for check in shutdown_checks)


def _is_interrupt(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return error.subgroup(Interrupt) is not None
    return isinstance(error, Interrupt)


def _report_exit(error: BaseException | None) -> int:
    """Print what Python prints at the end of a program, and return its exit status."""
    code = error.code if isinstance(error, SystemExit) else error and "".join(traceback.format_exception(error))
    if not isinstance(code, int | None):
        print(code, file=sys.stderr)
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    return code if isinstance(code, int) else int(code is not None)
