"""`ctx.progress`, for tight loops too: Redis is told at most ten times a second, and always the last value."""

import math
import time
from contextlib import suppress

from workyard.schemas.errors import InvalidInput
from workyard.schemas.steps import Stopped
from workyard.schemas.values import dump, shorten
from workyard.store.scripts import Runs, steps
from workyard.toolbox import fibers

INTERVAL = 0.1
MAX_MESSAGE = 500


class ProgressReporter:
    def __init__(self, step: Runs) -> None:
        self._step = step
        self._latest: tuple[float, float | None, str | None] | None = None
        self._timer: fibers.Timer | None = None
        self._sent_at = -math.inf
        self._percent = -1

    def report(self, done: float, total: float | None, message: str | None) -> None:
        try:
            valid = 0 <= done < math.inf and (total is None or 0 <= total < math.inf)
        except TypeError:
            valid = False
        if not valid:
            raise InvalidInput(f"ctx.progress takes numbers from 0 up, not {done!r} of {total!r}.")
        self._latest = done, total, message
        if self._timer is None:
            if (wait := self._sent_at + INTERVAL - time.monotonic()) <= 0:
                self._send()
            else:
                self._timer = fibers.later(wait, self._send)

    def close(self) -> str | None:
        """The last value, for the script that ends the step."""
        if timer := self._timer:
            timer.cancel()
        return self._text()

    def _text(self) -> str | None:
        if self._latest is None:
            return None
        done, total, message = self._latest
        numbers = {name: n if isinstance(n, int | None) else float(n) for name, n in (("done", done), ("total", total))}
        return dump(numbers | {"message": None if message is None else shorten(str(message), MAX_MESSAGE)})

    def _send(self) -> None:
        self._sent_at, self._timer = time.monotonic(), None
        done, total, _ = self._latest or (0, None, None)
        # One event per percent, so that progress does not push the job's other events out.
        percent = min(100, int(100 * done / total)) if total else 0
        event, self._percent = "job.progress" if percent > self._percent else None, max(percent, self._percent)
        with suppress(Stopped):
            steps.record(self._step, progress=(text := self._text()), event=event, data=event and text)
