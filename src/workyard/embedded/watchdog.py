"""Keeps the embedded server up for as long as any command uses it, however those commands end.

It runs as a script, with the standard library alone: `watchdog.py HOME SERVER_COMMAND...`.
"""

import fcntl
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

GATE, USERS, SERVER = "gate.lock", "users.lock", "server.lock"
"""Held while joining or stopping; shared by every user; held by the watchdog and its server."""
QUICK_DEATH = 10
QUICK_DEATHS = 5


@contextmanager
def locked(path: Path, mode: int) -> Iterator[int]:
    descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
    try:
        fcntl.flock(descriptor, mode)
        yield descriptor
    finally:
        os.close(descriptor)


def is_held(path: Path) -> bool:
    try:
        with locked(path, fcntl.LOCK_EX | fcntl.LOCK_NB):
            return False
    except BlockingIOError:
        return True


def restarts(spawn: Callable[[], subprocess.Popen[bytes]]) -> Iterator[subprocess.Popen[bytes]]:
    """A process, then a new one each time that the last has ended. It gives up if they keep failing as they start."""
    deaths = 0
    while deaths < QUICK_DEATHS:
        started, process = time.monotonic(), spawn()
        yield process
        deaths = deaths + 1 if process.returncode and time.monotonic() - started < QUICK_DEATH else 0


def keep(home: Path, command: list[str]) -> None:
    # Standard input is the server lock. The server inherits it, so that it is held while either of us lives.
    with suppress(FileNotFoundError):  # the folder was deleted
        for server in restarts(lambda: subprocess.Popen(command, cwd=home)):
            try:
                while server.poll() is None:
                    time.sleep(0.05)
                    with locked(home / GATE, fcntl.LOCK_EX):
                        if not is_held(home / USERS):
                            _stop(server)
                            os.close(0)  # before the gate opens, so that the next user starts a watchdog of its own
                            return
            finally:
                _stop(server)


def _stop(server: subprocess.Popen[bytes]) -> None:
    server.terminate()
    try:
        server.wait(20)
    except subprocess.TimeoutExpired:
        server.kill()
        server.wait()


if __name__ == "__main__":
    keep(Path(sys.argv[1]), sys.argv[2:])
