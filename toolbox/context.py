"""The `ctx` that a tool may ask for."""

import threading
import time
from contextlib import suppress
from typing import Any

from workyard.schemas.steps import ClaimedStep, Stopped

CANCEL_POLL = 0.05


class ToolContext:
    job_id: str
    labels: dict[str, str]
    slot: str | None
    """Which of its group's named slots the call holds."""
    fencing_token: int
    """Higher for each later call. A device that refuses lower ones is safe from a worker that outlived its lease."""
    idempotency_key: str
    """The same for this call through crashes and `retry`."""

    def __init__(self, step: ClaimedStep, tool: str, call_id: str, slot: str | None, fencing_token: int) -> None:
        self.job_id = step.job_id
        self.labels = dict(step.labels)
        self.slot = slot
        self.fencing_token = fencing_token
        self.idempotency_key = call_id
        self._step = step
        self._tool = tool
        self._timed_out = threading.Event()
        self._saw_cancel = False

    @property
    def canceled(self) -> bool:
        """Whether to stop: the job was canceled, or the call has run out of time or lost its lease."""
        self._saw_cancel = self._timed_out.is_set() or self._step.canceled
        return self._saw_cancel

    def log(self, message: str, /, **fields: Any) -> None:
        """Write to the job's events, at once."""
        data = {**fields, "message": str(message), "tool": self._tool, "call": self.idempotency_key}
        with suppress(Stopped):  # a tool must not be torn off in the middle of its work by a log line
            self._step.emit("tool.log", data)

    def sleep(self, seconds: float) -> None:
        """Return after `seconds`, or as soon as `canceled` is true."""
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0 and not self.canceled:
            self._timed_out.wait(min(left, CANCEL_POLL))
