"""The `ctx` that a tool may ask for."""

import asyncio
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from workyard.schemas.steps import ClaimedStep, Stopped
from workyard.toolbox.event_loop import is_on_loop
from workyard.toolbox.subprocesses import next_call

CANCEL_POLL = 0.05


@dataclass
class StopSignal:
    """What the caller of a tool and its `ctx` tell each other about stopping."""

    timed_out: threading.Event = field(default_factory=threading.Event)
    seen: bool = False
    """Whether the function was told to stop, and so may have stopped half way."""


class ToolContext:
    job_id: str
    labels: dict[str, str]
    headers: dict[str, str]
    slot: str | None
    """Which of its group's named slots the call holds: the first of `slots`."""
    slots: list[str]
    """All that it holds of its first group with named slots."""
    slots_by_group: dict[str, list[str]]
    host: str
    """The name of the host that runs the call."""
    fencing_token: int
    """Higher for each later call. A device that refuses lower ones is safe from a worker that outlived its lease."""
    idempotency_key: str
    """The same for this call through crashes and `retry`."""

    def __init__(
        self,
        step: ClaimedStep,
        tool: str,
        call_id: str,
        slots: dict[str, list[str]],
        fencing_token: int,
        stop: StopSignal,
    ) -> None:
        self.job_id = step.job_id
        self.labels = dict(step.labels)
        self.headers = dict(step.headers)
        self.slots_by_group = {group: list(names) for group, names in slots.items()}
        self.slots = next(iter(self.slots_by_group.values()), [])
        self.slot = self.slots[0] if self.slots else None
        self.host = step.settings.host
        self.fencing_token = fencing_token
        self.idempotency_key = call_id
        self._step = step
        self._tool = tool
        self._stop = stop
        processes = next_call()
        processes.canceled, processes.grace = lambda: step.canceled, step.settings.cancel_grace

    @property
    def canceled(self) -> bool:
        """Whether to stop: the job was canceled, or the call has run out of time or lost its lease."""
        self._stop.seen = self._stop.timed_out.is_set() or self._step.canceled
        return self._stop.seen

    def log(self, message: str, /, **fields: Any) -> None:
        """Write to the job's events, at once."""
        data = {**fields, "message": str(message), "tool": self._tool, "call": self.idempotency_key}
        with suppress(Stopped):  # a tool must not be torn off in the middle of its work by a log line
            self._step.emit("tool.log", data)

    def sleep(self, seconds: float) -> Any:
        """Return after `seconds`, or as soon as `canceled` is true. An async tool awaits it."""
        naps = self._naps(time.monotonic() + seconds)
        if is_on_loop():  # blocking here would stall every async tool of the process
            return _sleep_on_loop(naps)
        for nap in naps:
            self._stop.timed_out.wait(nap)
        return None

    def _naps(self, until: float) -> Iterator[float]:
        while (left := until - time.monotonic()) > 0 and not self.canceled:
            yield min(left, CANCEL_POLL)


async def _sleep_on_loop(naps: Iterator[float]) -> None:
    for nap in naps:
        await asyncio.sleep(nap)
