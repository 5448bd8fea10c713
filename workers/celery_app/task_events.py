"""Task events flow only while a monitor keeps asking for them, since they cost a worker half as much CPU again.

Flower asks every 5 s and never says when it has gone, so each request is a lease. `celery worker -E` is left alone.
"""

import time
from typing import Any

from celery import bootsteps
from celery.worker import control

LEASE = 12


class TaskEventsLease(bootsteps.StartStopStep):  # type: ignore[misc]
    """A consumer step, which starts again after each reconnection."""

    requires = ("celery.worker.consumer.events:Events",)
    _ends_at: float | None = None
    _timer: Any = None

    def create(self, consumer: Any) -> None:
        def enable_events(state: Any) -> Any:
            """Send task events for a while."""
            self._ends_at = time.monotonic() + LEASE
            return control.enable_events(state)

        control.control_command()(enable_events)  # takes the place of Celery's command of this name

    def start(self, consumer: Any) -> None:
        self._timer = consumer.timer.call_repeatedly(1, self._lapse, (consumer,))

    def stop(self, consumer: Any) -> None:
        if self._timer:
            self._timer.cancel()

    def _lapse(self, consumer: Any) -> None:
        if self._ends_at is not None and time.monotonic() >= self._ends_at and consumer.event_dispatcher:
            self._ends_at = None
            consumer.event_dispatcher.groups.discard("task")
