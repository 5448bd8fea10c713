"""What each process of a worker is doing, in memory that it shares with the parent, which renews the leases.

A heartbeat thread in the child would starve behind a phase that holds the GIL. The memory is an unlinked file with
an entry per child, and its locks are the kernel's, so a child that is killed holds none.
"""

import fcntl
import json
import os
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from typing import Literal

from pydantic_core import to_json

from workyard.toolbox import subprocesses

ENTRY_SIZE = 64 * 1024
_TAKEN, _WRITING = 0, 1  # the bytes of an entry that serve as its locks


@dataclass(frozen=True)
class Work:
    """What one process has: steps as token -> job ("" until claimed), and the leases of its running calls."""

    pid: int
    steps: dict[str, str]
    leases: list[str]
    state: Literal["alive", "frozen", "dead"] = "alive"
    entry: int | None = None

    @property
    def owners(self) -> list[str]:
        """The names under which it has tagged the processes that must not outlive it."""
        return [*self.steps, *self.leases, subprocesses.helpers_name(self.pid)]


class ProcessTable:
    def __init__(self, shared: Sequence[int] = ()) -> None:
        """`shared` opens another process's table, from what its `share` returned."""
        self._files = [] if shared else [tempfile.TemporaryFile(prefix="workyard-") for _ in range(2)]  # noqa: SIM115
        self._fd, self._parents_fd = shared or [file.fileno() for file in self._files]
        self._writer: int | None = None
        self._parent = os.getpid()
        self._lock = threading.Lock()
        self._steps: dict[str, str] = {}
        self._leases: list[str] = []
        self._entry: int | None = None
        self._last_seen: dict[int, bytes] = {}

    def close(self) -> None:
        for file in self._files:
            file.close()

    def share(self) -> tuple[int, int]:
        """In the parent, for its watchdog. From now on the work of its own threads is written down too."""
        self._writer = os.getpid()
        subprocesses.track(one_step_at_a_time=False)
        return self._fd, self._parents_fd

    def last_work_of_parent(self) -> list[Work]:
        stored = os.pread(self._parents_fd, os.fstat(self._parents_fd).st_size, 0).partition(b"\n")[0]
        return [Work(*json.loads(stored))] if stored else []

    @property
    def in_child(self) -> bool:
        return self._entry is not None

    @property
    def busy(self) -> bool:
        return bool(self._steps)

    def take_entry(self) -> None:
        """Called in a new child. A dead child's entry is passed over until the parent has cleared it."""
        self._lock, self._steps, self._leases = threading.Lock(), {}, []
        self._writer = os.getpid()
        subprocesses.track(one_step_at_a_time=True)
        for entry in count():
            if self._try_lock(entry, _TAKEN):
                if not self._read(entry):
                    self._entry = entry
                    return
                self._unlock(entry, _TAKEN)

    @contextmanager
    def running(self, token: str) -> Iterator[Callable[[str], None]]:
        """Busy from before the claim. Call what this yields with the job's id once there is a lease to renew."""

        def claimed(job_id: str) -> None:
            self._change(lambda: self._steps.update({token: job_id}))

        claimed("")
        try:
            with subprocesses.Owner(token):
                yield claimed
        finally:
            self._change(lambda: self._steps.pop(token))

    @contextmanager
    def renewing(self, lease: str) -> Iterator[None]:
        self._change(lambda: self._leases.append(lease))
        subprocesses.next_call().name = lease  # which stays in the table if the call outlasts its step
        try:
            yield
        finally:
            self._change(lambda: self._leases.remove(lease))

    def look(self) -> list[Work]:
        """In the parent: the work of its own threads, then that of each child."""
        with self._lock:
            found = [Work(self._parent, dict(self._steps), list(self._leases))]
        for entry in range(-(-os.fstat(self._fd).st_size // ENTRY_SIZE)):
            if self._try_lock(entry, _WRITING):  # never wait: the child may be frozen in the middle of a write
                self._last_seen[entry] = self._read(entry)
                dead = bool(self._last_seen[entry]) and self._try_lock(entry, _TAKEN)
                if dead:
                    self._unlock(entry, _TAKEN)
                self._unlock(entry, _WRITING)
            else:
                dead = False
            if stored := self._last_seen.get(entry):
                pid, steps, leases = json.loads(stored)
                found.append(
                    Work(pid, steps, leases, "dead" if dead else "frozen" if _is_frozen(pid) else "alive", entry)
                )
        return found

    def clear(self, work: Work) -> None:
        """Free a dead child's entry."""
        if work.entry is not None:
            os.pwrite(self._fd, b"\n", work.entry * ENTRY_SIZE)

    def kill(self, work: Work) -> bool:
        """Kill a child if it still has exactly this work. It needs the same lock to move on to another job."""
        if work.entry is None or work.state == "dead" or not self._try_lock(work.entry, _WRITING):
            return False
        try:
            if json.loads(self._read(work.entry) or "null") != [work.pid, work.steps, work.leases]:
                return False
            with suppress(ProcessLookupError):
                os.kill(work.pid, signal.SIGKILL)
            return True
        finally:
            self._unlock(work.entry, _WRITING)

    def _change(self, change: Callable[[], object]) -> None:
        with self._lock:
            change()
            if self._writer != os.getpid():  # nobody reads it, or this is a fork that a phase made
                return
            line = to_json([self._writer, self._steps, self._leases]) if self._steps or self._leases else b""
            if self._entry is None:
                os.pwrite(self._parents_fd, line + b"\n", 0)
                return
            fcntl.lockf(self._fd, fcntl.LOCK_EX, 1, self._entry * ENTRY_SIZE + _WRITING)
            try:
                os.pwrite(self._fd, line + b"\n", self._entry * ENTRY_SIZE)
            finally:
                self._unlock(self._entry, _WRITING)

    def _read(self, entry: int) -> bytes:
        return os.pread(self._fd, ENTRY_SIZE, entry * ENTRY_SIZE).partition(b"\n")[0].partition(b"\0")[0]

    def _try_lock(self, entry: int, byte: int) -> bool:
        try:
            fcntl.lockf(self._fd, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, entry * ENTRY_SIZE + byte)
        except (BlockingIOError, PermissionError):
            return False
        return True

    def _unlock(self, entry: int, byte: int) -> None:
        fcntl.lockf(self._fd, fcntl.LOCK_UN, 1, entry * ENTRY_SIZE + byte)


def _is_frozen(pid: int) -> bool:
    try:
        return os.waitid(os.P_PID, pid, os.WSTOPPED | os.WNOHANG | os.WNOWAIT) is not None
    except (AttributeError, ChildProcessError):  # macOS has waitid only from Python 3.13
        return False
