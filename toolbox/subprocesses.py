"""Which step or call each process belongs to, so that it ends before that call's slot is lent again.

A worker tags what `subprocess` and `os.fork` start by the context variable here. A child of the prefork pool runs one
step at a time, so it also carries the tag itself, which covers every other way to start a process.
"""

import functools
import logging
import math
import os
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count
from typing import Any

from workyard.toolbox import process_tags

WATCH_INTERVAL = 0.25

logger = logging.getLogger("workyard")  # not structlog, which the watchdog would have to import

_owner: ContextVar["Owner | None"] = ContextVar("owner", default=None)
_next_call: ContextVar["CallProcesses | None"] = ContextVar("next_call", default=None)
_serials = count(1)
_lock = threading.RLock()
_tracking = False
_carried: list["Owner"] | None = None
"""In a child of the prefork pool, the owners at work. The process carries the tag of the last."""


class CutOff(BaseException):
    """The call was stopped from outside, so its outcome is unknown."""


class Owner:
    """Whatever starts in its block gets its tag. `name` is one that the process table shows: a token or a ticket."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.tag = 0
        self.ended = False

    def __enter__(self) -> None:
        self.tag = process_tags.make_tag(self.name, next(_serials))
        self._reset = _owner.set(self)
        if _carried is not None:
            with _lock:
                _carried.append(self)
                _carry()

    def __exit__(self, *_: object) -> None:
        self.ended = True
        _owner.reset(self._reset)
        if _carried is not None:
            with _lock:
                _carried.remove(self)
                _carry()

    def note_start(self, process: subprocess.Popen[Any] | None) -> None:
        pass


class CallProcesses(Owner):
    """The processes of one run of a tool's function. Unless it returns of its own accord, they end with it."""

    def __init__(self) -> None:
        super().__init__(owner.name if (owner := _current()) else helpers_name(os.getpid()))
        self.canceled: Callable[[], bool] = lambda: False
        self.deadline = math.inf
        self.grace = 0.0
        self.prepared_by = threading.get_ident()
        self._started: list[subprocess.Popen[Any]] = []
        self._watched = False
        self._cut_off = False

    @contextmanager
    def running(self, blocking: Callable[[Callable[[], None]], None]) -> Iterator[None]:
        if not _tracking:
            yield
            return
        since, failure = process_tags.Since(), None
        try:
            with self:
                yield
        except BaseException as error:
            failure = error
            raise
        finally:
            if self._watched or since.may_have_started(self._is_mine):
                blocking(functools.partial(self._settle, failure))
            if self._cut_off:  # whatever it made of the death of its processes is not its result
                raise CutOff("its processes were ended")

    def note_start(self, process: subprocess.Popen[Any] | None) -> None:
        if process and process.stdin:
            self._started = [*(earlier for earlier in self._started if earlier.returncode is None), process]
        if not self._watched:
            self._watched = True
            threading.Thread(target=self._watch, name="workyard-subprocesses", daemon=True).start()

    def _is_mine(self, tag: int) -> bool:
        return tag == self.tag

    def _should_stop(self) -> bool:
        return time.monotonic() >= self.deadline or self.canceled()

    def _settle(self, failure: BaseException | None) -> None:
        if not (left := process_tags.find(self._is_mine)):
            return
        if self._cut_off or self._should_stop():
            process_tags.Ending(self._is_mine).wait()
        elif failure:
            # One whose input is still open is a server that the next call may use, such as a browser's driver.
            servers = [process.pid for process in self._started if process.stdin and not process.stdin.closed]
            process_tags.Ending(self._is_mine, spared=servers).wait()
        else:
            logger.warning("A tool returned and left processes running, which no slot covers: %s", sorted(left))

    def _watch(self) -> None:
        """A thread cannot be killed, but the processes that it waits for can."""
        while not (self.ended or self._should_stop()):
            time.sleep(WATCH_INTERVAL)
        end_at = time.monotonic() + self.grace
        while not self.ended:
            if time.monotonic() >= end_at and process_tags.find(self._is_mine):
                self._cut_off = True
                process_tags.Ending(self._is_mine).wait()
            time.sleep(WATCH_INTERVAL)


def next_call() -> CallProcesses:
    """Those of the call that this thread is preparing."""
    if (call := _next_call.get()) is None or call.prepared_by != threading.get_ident():
        _next_call.set(call := CallProcesses())
    return call


def take_next_call() -> CallProcesses:
    call = next_call()
    _next_call.set(None)
    return call


def helpers_name(pid: int) -> str:
    return f"helpers of {pid}"


def start_helpers_here() -> None:
    """What this task starts belongs to no call. It lasts as long as the worker's process."""
    helpers = Owner(helpers_name(os.getpid()))
    helpers.tag = process_tags.make_tag(helpers.name)
    _owner.set(helpers)


def track(*, one_step_at_a_time: bool) -> None:
    """Called in a worker's process. In any other, such as a test's, nothing is tagged or ended."""
    global _tracking, _carried
    _tracking, _carried = True, [] if one_step_at_a_time else None
    _wrap_popen()


def _current() -> Owner | None:
    """A thread that a tool starts has no context, and a pool's thread may have an old one."""
    owner = _owner.get()
    return owner if owner and not owner.ended else _carried[-1] if _carried else None


def _carry() -> None:
    process_tags.set_tag(_carried[-1].tag if _carried else None)


@functools.cache
def _wrap_popen() -> None:
    start = subprocess.Popen.__init__

    @functools.wraps(start)
    def tagged(process: Any, *args: Any, **options: Any) -> None:
        if not _tracking:
            return start(process, *args, **options)
        owner = _current()
        if owner and options.get("env") is not None and not process_tags.uses_limit():
            options["env"] = {**options["env"], process_tags.VARIABLE: str(owner.tag)}
        with _lock:  # the tag is the whole process's
            process_tags.set_tag(owner.tag if owner else None)
            try:
                start(process, *args, **options)
            finally:
                _carry()
        return owner.note_start(process) if owner else None

    subprocess.Popen.__init__ = tagged  # type: ignore[method-assign, assignment]
    os.register_at_fork(after_in_parent=_note_fork, after_in_child=_tag_fork)


def _note_fork() -> None:
    if _tracking and (owner := _current()):
        owner.note_start(None)


def _tag_fork() -> None:
    """A fork keeps one tag for good, and hands it down."""
    global _tracking, _carried, _lock
    if _tracking:
        process_tags.set_tag(owner.tag if (owner := _current()) else None)
    _tracking, _carried, _lock = False, None, threading.RLock()
