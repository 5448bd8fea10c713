"""Long-lived Graphviz processes, so that a crash or an endless layout costs one attempt and not the worker."""

import atexit
import json
import os
import selectors
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

from workyard.schemas.errors import FatalError, RecoverableError

TIME_LIMIT = 20.0
_MOST_PROCESSES = 4
# Graphviz leaks a little with every graph.
_LAYOUTS_PER_PROCESS = 2000
_START_ALLOWANCE = 10.0
_SERVER = Path(__file__).with_name("graphviz_server.py")


class LayoutFailure(RecoverableError):
    code = "SVG_GENERATION_FAILURE"


class _Process:
    def __init__(self) -> None:
        # Not multiprocessing, which refuses to start from a daemonic process such as a Celery child.
        self.popen = subprocess.Popen(
            [sys.executable, "-P", str(_SERVER)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        assert self.popen.stdin is not None
        assert self.popen.stdout is not None
        self._requests, self._answers = self.popen.stdin, self.popen.stdout
        self.layouts = 0

    def ask(self, dot: str, seconds: float) -> bytes:
        self.layouts += 1
        request = memoryview(json.dumps({"dot": dot, "seconds": seconds}).encode() + b"\n")
        answer, deadline = bytearray(), time.monotonic() + seconds + _START_ALLOWANCE
        while request:
            request = request[self._requests.write(request) :]
        with selectors.DefaultSelector() as selector:
            selector.register(self._answers, selectors.EVENT_READ)
            while not answer.endswith(b"\n"):
                if not selector.select(deadline - time.monotonic()):
                    raise TimeoutError
                if not (chunk := self._answers.read(1 << 16)):
                    raise TimeoutError if self.popen.wait() == -signal.SIGALRM else EOFError
                answer += chunk
        return bytes(answer)

    def stop(self) -> None:
        self.popen.kill()
        self.popen.wait()
        self.disown()

    def disown(self) -> None:
        self._requests.close()
        self._answers.close()
        # In a forked child this learns that the process is not ours to wait for.
        self.popen.poll()


class Graphviz:
    """Processes start when they are first needed, and each serves one thread at a time."""

    def __init__(self) -> None:
        self._all: set[_Process] = set()
        self._idle: list[_Process] = []
        self._forget()
        os.register_at_fork(after_in_child=self._forget)
        atexit.register(self.close)

    @property
    def pids(self) -> list[int]:
        return [process.popen.pid for process in list(self._all)]

    def run(self, dot: str, seconds: float = TIME_LIMIT) -> dict[str, Any]:
        with self._turns:
            process = self._take()
            reusable = False
            try:
                layout: dict[str, Any] = json.loads(process.ask(dot, seconds))
                if "cannot_load" in layout:
                    message = f"Graphviz cannot be loaded: {layout['cannot_load']}. Install that on the worker's host."
                    raise FatalError(message, code="INVALID_CONFIGURATION")
                reusable = process.layouts < _LAYOUTS_PER_PROCESS
            except TimeoutError:
                raise LayoutFailure(f"Graphviz needed more than {seconds:g} s. Try a smaller diagram.") from None
            except (EOFError, OSError, ValueError) as error:
                raise LayoutFailure("Graphviz crashed on this layout. Another attempt may succeed.") from error
            finally:
                if reusable:
                    self._idle.append(process)
                else:
                    self._stop(process)
            return layout

    def close(self) -> None:
        for process in list(self._all):
            self._stop(process)

    def _take(self) -> _Process:
        with self._lock:
            while self._idle:
                process = self._idle.pop()
                if process.popen.poll() is None:
                    return process
                self._stop(process)
            try:
                process = _Process()
            except OSError as error:
                raise LayoutFailure(f"Graphviz could not be started: {error}.") from error
            self._all.add(process)
            return process

    def _stop(self, process: _Process) -> None:
        self._all.discard(process)
        process.stop()

    def _forget(self) -> None:
        """A forked child must neither talk to its parent's processes nor keep their stdin open."""
        for process in self._all:
            process.disown()
        self._all, self._idle = set(), []
        self._lock, self._turns = threading.Lock(), threading.Semaphore(_MOST_PROCESSES)


GRAPHVIZ = Graphviz()
