"""`ctx.stream`: the first text goes to Redis at once, and later text in batches."""

import math
import threading
import time
from contextlib import suppress
from functools import partial

from workyard.schemas.errors import InvalidInput
from workyard.schemas.steps import Stopped
from workyard.store.scripts import Runs, steps
from workyard.toolbox import fibers

INTERVAL = 0.05


class StreamWriter:
    def __init__(self, step: Runs) -> None:
        self._step = step
        self._lock = threading.Lock()
        self._sending = threading.Lock()
        self._sent = 0
        self._unsent = bytearray()
        self._sent_at = -math.inf
        self._timer: fibers.Timer | None = None
        self._stopped = False
        self.overflowed = False

    @property
    def position(self) -> int:
        with self._lock:
            return self._sent + len(self._unsent)

    def write(self, text: str) -> None:
        if not isinstance(text, str):
            raise InvalidInput(f"ctx.stream takes text, not {type(text).__name__}.")
        with self._lock:
            if self._stopped:
                raise Stopped
            self._unsent += text.encode(errors="replace")
            if self._timer or not self._unsent:
                return
            if (wait := self._sent_at + INTERVAL - time.monotonic()) > 0:
                self._timer = fibers.later(wait, self._send_later)
                return
        fibers.blocking(self._send)

    def rewrite(self, position: int, text: str) -> None:
        """Go on from an earlier `position`. Readers are reset only if `text` is not what they have had."""
        with self._lock:
            self._unsent = self._unsent[: max(0, position - self._sent)] + text.encode(errors="replace")
            self._sent = min(self._sent, position)
        fibers.blocking(self._send)

    def close(self, *, whole: bool) -> None:
        """With `whole`, the run has written all that its step will, so what an earlier run wrote beyond that goes."""
        with self._lock:
            self._stopped = True
            if self._timer:
                self._timer.cancel()
        fibers.blocking(partial(self._send, cut=whole))

    def _send_later(self) -> None:
        self._timer = None
        with suppress(Stopped):
            self._send()

    def _send(self, *, cut: bool = False) -> None:
        with self._sending:
            with self._lock:
                at, text = self._sent, bytes(self._unsent)
                self._sent, self._unsent, self._sent_at = at + len(text), bytearray(), time.monotonic()
            try:
                self.overflowed |= bool(text or cut) and not steps.stream(self._step, at=at, text=text, cut=cut)
            except Stopped:
                self._stopped = True
                raise
