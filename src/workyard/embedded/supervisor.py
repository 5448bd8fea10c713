"""Starts the processes of `workyard run` and `workyard up`, restarts those that die, and leaves none behind."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO, Self

from workyard.embedded.watchdog import restarts
from workyard.schemas.errors import WorkyardError
from workyard.schemas.settings import SUPERVISOR_PID


class Supervised:
    """One `workyard ...` command in a process group of its own. It is given up if it keeps failing as it starts."""

    def __init__(
        self,
        arguments: Sequence[str],
        *,
        env: Mapping[str, str] | None = None,
        log: IO[bytes] | None = None,
        grace: float,
    ) -> None:
        self._arguments = list(arguments)
        self._env = {**os.environ, **(env or {}), SUPERVISOR_PID: str(os.getpid())}
        self._log = log
        self._grace = grace
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._failure: str | None = None
        self._processes = restarts(self._spawn)
        self.process = next(self._processes)
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def check(self) -> None:
        if self._failure:
            raise WorkyardError(self._failure, code="PROCESS_FAILED")

    def stop(self) -> None:
        with self._lock:
            self._stopping.set()
            self.process.terminate()
        try:
            self._thread.join(self._grace + 5)
        finally:  # a second Ctrl-C means now
            self.process.kill()
            self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _spawn(self) -> subprocess.Popen[bytes]:
        # -P, or a file such as `redis.py` in the user's folder would stand in for a library.
        command = [sys.executable, "-P", "-m", "workyard", *self._arguments]
        return subprocess.Popen(
            command, env=self._env, stdin=subprocess.DEVNULL, stdout=self._log, stderr=self._log, start_new_session=True
        )

    def _watch(self) -> None:
        while True:
            status = self.process.wait()
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)  # whatever it left
            with self._lock:
                if self._stopping.is_set():
                    return
                if (process := next(self._processes, None)) is None:
                    where = f" See {self._log.name}." if self._log else ""
                    self._failure = f"`workyard {self._arguments[0]}` keeps exiting with status {status}.{where}"
                    return
                self.process = process
