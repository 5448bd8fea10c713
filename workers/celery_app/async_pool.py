"""`--pool async`: each Celery task is a fiber on the process's event loop."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from typing import Any

from celery.concurrency import thread

from workyard.toolbox import fibers
from workyard.toolbox.event_loop import event_loop
from workyard.workers.runtime.loop_monitor import LoopMonitor
from workyard.workers.runtime.open_files import allow_many_connections

DEFAULT_CONCURRENCY = 100


class _Fibers:
    """As much of an executor as Celery's thread pool uses."""

    _threads = ()

    def __init__(self) -> None:
        self._running: set[Future[Any]] = set()

    def submit(self, function: Callable[..., Any], *args: Any) -> Future[Any]:
        self._running.add(future := fibers.start_fiber(partial(function, *args)))
        future.add_done_callback(self._running.discard)
        return future

    def shutdown(self, **_: object) -> None:
        wait(self._running.copy())


class TaskPool(thread.TaskPool):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.executor = _Fibers()
        self._monitor: LoopMonitor | None = None

    def on_start(self) -> None:
        allow_many_connections()
        fibers.enable(event_loop(), self.app.workyard_runner.store.settings.sync_threads)
        self._monitor = LoopMonitor(event_loop())

    @property
    def num_processes(self) -> int:
        """Celery fetches while it has fewer tasks than this. Other workers should get what cannot run here."""
        return 0 if fibers.threads_are_full() or (self._monitor and self._monitor.blocked) else int(self.limit)
