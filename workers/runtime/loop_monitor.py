"""Reports the code that keeps the event loop to itself, which stops every other step of the async pool."""

import asyncio
import sys
import threading
import time
import traceback

import structlog

from workyard.toolbox.event_loop import context_of

INTERVAL = 0.1
PATIENCE = 1

logger = structlog.get_logger("workyard")


class LoopMonitor:
    """A loop that is only busy runs one task after another. A blocked one stays in the same task."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.blocked = False
        self._loop = loop
        self._turns = 0
        self._thread = 0
        loop.call_soon_threadsafe(self._count_turn)
        threading.Thread(target=self._watch, name="workyard-loop-monitor", daemon=True).start()

    def _count_turn(self) -> None:
        self._turns, self._thread = self._turns + 1, threading.get_ident()
        self._loop.call_later(INTERVAL, self._count_turn)

    def _watch(self) -> None:
        seen, since = None, 0.0
        while True:
            time.sleep(INTERVAL)
            task = asyncio.current_task(self._loop)
            if task is None or seen != (self._turns, task):
                seen, since, self.blocked = (self._turns, task), time.monotonic(), False
            elif not self.blocked and time.monotonic() - since >= PATIENCE:
                self.blocked = True
                self._report(task)

    def _report(self, task: asyncio.Task[object]) -> None:
        line = traceback.extract_stack(sys._current_frames()[self._thread], limit=1)[0]  # noqa: SLF001
        logger.warning(
            "The event loop is blocked, and with it every async step of this worker. "
            "Move blocking calls into asyncio.to_thread, or use a plain def.",
            at=f"{line.filename}:{line.lineno} in {line.name}",
            **context_of(task).run(structlog.contextvars.get_contextvars),
        )
