"""The background threads of a worker's parent or a server. Celery's timers would stop while it reconnects."""

import os
import signal
import threading
from collections.abc import Callable
from functools import partial

import structlog

from workyard.orchestrator.maintenance import history, objects
from workyard.schemas.errors import RedisUnavailable, TransientError
from workyard.schemas.settings import SUPERVISOR_PID
from workyard.store.store import Store
from workyard.workers.runtime import heartbeat

logger = structlog.get_logger("workyard")
Duty = tuple[Callable[[], bool | float | None], float]
"""What to call, and the seconds between calls."""


class BackgroundServices:
    """Those of every process, and with a `beat` those of a worker."""

    def __init__(self, store: Store, beat: heartbeat.Heartbeat | None = None, **duties: Duty) -> None:
        self._beat = beat
        self._stopping = threading.Event()
        self._supervisor = os.environ.pop(SUPERVISOR_PID, None)
        self._webhooks = None
        if beat:
            duties["heartbeat"] = (beat.tick, heartbeat.INTERVAL)
        duties["history"] = (partial(history.sample, store), history.INTERVAL)
        if store.settings.artifact_url:
            duties["objects"] = (partial(objects.sweep, store), objects.INTERVAL)
        if secret := store.settings.callback_secret:
            # Here and not in the thread: a pool that forks during an import hands its child half a module.
            from workyard.orchestrator.maintenance import webhooks

            self._webhooks = webhooks.Webhooks(store, secret.get_secret_value())
            duties["webhooks"] = (self._webhooks.tick, webhooks.INTERVAL)
        if self._supervisor:
            duties["lifeline"] = (self._follow_supervisor, 0.5)
        self._threads = [
            threading.Thread(target=self._repeat, args=(name, *duty), name=f"workyard-{name}", daemon=True)
            for name, duty in duties.items()
        ]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()
        if self._webhooks:
            self._webhooks.drain()
        try:
            if self._beat:
                self._beat.leave()
        except RedisUnavailable:
            logger.warning("Left without telling Redis; any leases run out by themselves")

    def _repeat(self, name: str, duty: Callable[[], bool | float | None], interval: float) -> None:
        """A duty returns True to be called again at once, or the seconds until it should be."""
        failing = False
        while not self._stopping.is_set():
            more = None
            try:
                more, failing = duty(), False
            except Exception as error:
                if not failing:
                    expected = isinstance(error, RedisUnavailable | TransientError)
                    logger.warning(
                        "A duty failed, and keeps trying", duty=name, cause=str(error), exc_info=not expected
                    )
                failing = True
            self._stopping.wait(
                0.001
                if more is True
                else max(0.001, more)
                if type(more) in (int, float) and more is not None
                else interval
            )

    def _follow_supervisor(self) -> None:
        if self._supervisor and os.getppid() != int(self._supervisor):
            self._supervisor = None
            os.kill(os.getpid(), signal.SIGTERM)
