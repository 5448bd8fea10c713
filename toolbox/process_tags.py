"""Marks processes with a number that all their descendants inherit, and finds and ends them by it.

On Linux the mark is the soft RLIMIT_LOCKS, which the kernel has ignored since 2.4. Unlike a process group, a parent
or an environment, it survives `setsid`, a double fork and `env={}`. Elsewhere it is a variable that `ps` shows.
"""

import hashlib
import os
import re
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import cache

VARIABLE = "_WORKYARD_OWNER"
SERIAL_BITS = 22
TERM_GRACE = 0.5
"""Seconds between SIGTERM and SIGKILL. Well under a lease, which is all the time there is when a worker dies."""

_RLIMIT_LOCKS = 10
_MOST_PROBES = 200
Match = Callable[[int], bool]


def make_tag(name: str, serial: int = 0) -> int:
    digest = int.from_bytes(hashlib.blake2b(name.encode(), digest_size=5).digest())
    return digest << SERIAL_BITS | serial % (1 << SERIAL_BITS)


def any_of(names: Iterable[str]) -> Match:
    """Matches the tags of these names, whatever their serial numbers."""
    digests = {make_tag(name) >> SERIAL_BITS for name in names}
    return lambda tag: tag >> SERIAL_BITS in digests


@cache
def uses_limit() -> bool:
    if sys.platform != "linux":
        return False
    try:
        resource.setrlimit(_RLIMIT_LOCKS, limits := resource.getrlimit(_RLIMIT_LOCKS))
    except (OSError, ValueError):  # a sandbox
        return False
    return limits[1] == resource.RLIM_INFINITY


def set_tag(tag: int | None) -> None:
    """For the processes that this one starts from now on."""
    if uses_limit():
        resource.setrlimit(_RLIMIT_LOCKS, (tag or resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    elif tag:
        os.putenv(VARIABLE, str(tag))
    else:
        os.unsetenv(VARIABLE)


def find(match: Match) -> dict[int, int]:
    """The other live processes whose tag matches, each with its parent."""
    if not uses_limit():
        return _find_with_ps(match)
    newest = _newest_pid()
    found = _living(match, (int(name) for name in os.listdir("/proc") if name.isdigit()))  # noqa: PTH208
    # A daemon may have forked and exited between the listing and the look at it.
    return found | _living(match, range(newest + 1, _newest_pid() + 1))


class Since:
    """A moment, after which it is cheap to tell that no process with a tag was started: pids are given in order."""

    def __init__(self) -> None:
        self._pid, self._time = _newest_pid(), time.monotonic()

    def may_have_started(self, match: Match) -> bool:
        if not self._pid:
            return uses_limit()
        if time.monotonic() - self._time > 1:  # the pids may have gone all the way round
            return True
        seen = self._pid
        while (newest := _newest_pid()) != seen:
            if not seen < newest <= self._pid + _MOST_PROBES or _living(match, range(seen + 1, newest + 1)):
                return True
            seen = newest
        return False


class Ending:
    """Ends processes: SIGTERM, then SIGKILL. Those in `spared` are left, with their descendants."""

    def __init__(self, match: Match, spared: Collection[int] = ()) -> None:
        self._match = match
        self._spared = spared
        self._warned: set[int] = set()
        self._kill_at = time.monotonic() + TERM_GRACE

    def poll(self) -> bool:
        """Signal what is left, and return whether all had ended."""
        found = find(self._match)
        left = found.keys() - _with_descendants(self._spared, found)
        late = time.monotonic() >= self._kill_at
        for pid in left if late else left - self._warned:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL if late else signal.SIGTERM)
        self._warned |= left
        return not left

    def wait(self) -> None:
        while not self.poll():
            time.sleep(0.02)


@cache
def _load_file() -> int | None:
    with suppress(OSError):
        return os.open("/proc/loadavg", os.O_RDONLY)
    return None


def _newest_pid() -> int:
    """0 where the system does not say."""
    file = _load_file() if uses_limit() else None
    return 0 if file is None else int(os.pread(file, 128, 0).split()[-1])


def _living(match: Match, pids: Iterable[int]) -> dict[int, int]:
    found = {}
    for pid in pids:
        with suppress(OSError):  # it has gone, or it is another user's
            if sys.platform == "linux" and match(resource.prlimit(pid, _RLIMIT_LOCKS)[0]):
                with open(f"/proc/{pid}/status", "rb") as file:  # noqa: PTH123
                    status = dict(re.findall(rb"^(\w+):\t(\w+)", file.read(), re.MULTILINE))
                ended = status[b"State"] in b"ZX" and int(status[b"Threads"]) <= 1
                if not ended and int(status[b"Tgid"]) == pid != os.getpid():  # threads have pids too
                    found[pid] = int(status[b"PPid"])
    return found


def _find_with_ps(match: Match) -> dict[int, int]:
    command = ["ps", "axeww", "-o", "pid=,ppid=,stat=,command="]
    try:
        # A `_Lister` is not tagged, and an empty environment carries no tag.
        with _Lister(command, stdout=subprocess.PIPE, env={"PATH": os.defpath}) as lister:
            listing = lister.communicate()[0].decode(errors="replace")
    except FileNotFoundError:
        return {}
    parents, tagged = {}, []
    for pid, parent, rest in re.findall(r"^ *(\d+) +(\d+) +[^Z ](.*)", listing, re.MULTILINE):
        parents[int(pid)] = int(parent)
        if any(match(int(tag)) for tag in re.findall(rf" {VARIABLE}=(\d+)", rest)):
            tagged.append(int(pid))
    return {pid: parents[pid] for pid in _with_descendants(tagged, parents) - {os.getpid()}}


class _Lister(subprocess.Popen[bytes]):
    __init__ = subprocess.Popen.__init__  # as it is before a worker wraps it


def _with_descendants(roots: Collection[int], parents: dict[int, int]) -> set[int]:
    family = set(roots)
    while more := {pid for pid, parent in parents.items() if parent in family} - family:
        family |= more
    return family
