"""The bootstep that makes a Celery worker one of ours: its catalog, runner, heartbeat and background services."""

import os
import socket
import time
from datetime import UTC, datetime
from functools import partial
from typing import Any

import redis
import structlog
from celery import bootsteps, signals

from workyard.orchestrator import tracing
from workyard.orchestrator.definitions.fleet_policy import publish_as_worker
from workyard.orchestrator.definitions.publishing import profile_of
from workyard.orchestrator.definitions.registry import Registry
from workyard.orchestrator.maintenance import leases, reconciler
from workyard.schemas.admission import INTERNAL_QUEUE
from workyard.schemas.catalog import WorkerInfo
from workyard.schemas.errors import RedisUnavailable
from workyard.schemas.settings import Settings
from workyard.store.connection import REPLY_TIMEOUT, check_server, connect
from workyard.store.store import Store
from workyard.workers.celery_app.inline import allow_inline_tasks
from workyard.workers.runtime.heartbeat import Heartbeat
from workyard.workers.runtime.process_table import ProcessTable
from workyard.workers.runtime.runner import Runner
from workyard.workers.runtime.services import BackgroundServices

BOOT_PATIENCE = 4
POOL_NAMES = {"thread": "threads", "async_pool": "async"}

logger = structlog.get_logger("workyard")


def worker_name() -> str:
    return f"{os.getpid()}@{socket.gethostname()}"


def wait_for_server(store: Store) -> list[str]:
    """Ride out a restart, however long its data takes to load, but report a wrong address soon. Returns warnings."""
    give_up_at = time.monotonic() + BOOT_PATIENCE
    while True:
        try:
            with store.redis() as client:
                client.exists(store.key("kinds"))  # unlike INFO, refused while the data loads
                return check_server(client, store.settings)
        except RedisUnavailable as error:
            if time.monotonic() > give_up_at and not isinstance(error.__cause__, redis.BusyLoadingError):
                raise
            time.sleep(0.1)


class WorkyardStep(bootsteps.StartStopStep):  # type: ignore[misc]
    requires = ("celery.worker.components:Pool",)
    registry: Registry
    settings: Settings

    def create(self, worker: Any) -> None:
        """Runs before the pool forks."""
        store, processes, name = Store(self.settings), ProcessTable(), worker_name()
        warnings = wait_for_server(store)
        publish_as_worker(store, self.registry)
        info = WorkerInfo(
            name=name,
            pid=os.getpid(),
            pool=POOL_NAMES.get(module := worker.pool_cls.__module__.rpartition(".")[2], module),
            concurrency=worker.concurrency,
            queues=sorted(worker.app.amqp.queues.consume_from),
            kinds={kind: list(self.registry.workflows[kind].phases) for kind in self.registry.kinds},
            started_at=datetime.now(UTC),
            host=self.settings.host,
            slots=self.settings.slots,
        )
        profile = profile_of(self.registry, [*info.queues, INTERNAL_QUEUE], self.settings)
        self.registry.toolbox.queues = info.queues
        for queue in (INTERNAL_QUEUE, f"@{profile.id}"):
            worker.app.amqp.queues.select_add(queue)
        # A request that stalls must leave time for another within the lease.
        impatient = Store(self.settings, connect(self.settings, min(REPLY_TIMEOUT, max(0.5, self.settings.lease / 4))))
        beat = Heartbeat(impatient, self.registry, processes, info, profile)
        upkeep = reconciler.Reconciler(store, self.registry).run, min(reconciler.INTERVAL, self.settings.lease / 10)
        repair = partial(leases.repair_locks, store), leases.REPAIR_INTERVAL
        self._services = BackgroundServices(store, beat, reconciler=upkeep, repair=repair)
        self._info, self._warnings = info, warnings
        worker.app.workyard_runner = Runner(self.registry, store, processes, name)
        allow_inline_tasks(worker)
        signals.worker_process_init.connect(lambda **_: processes.take_entry(), weak=False)
        tracing.take_over_the_process()
        signals.worker_process_shutdown.connect(lambda **_: tracing.flush(), weak=False)
        signals.worker_shutting_down.connect(lambda how, **_: beat.drain(at_once=how == "Cold"), weak=False)

    def start(self, worker: Any) -> None:
        for warning in self._warnings:
            logger.warning(warning)
        self._services.start()
        # Not in `stop`, which comes before the pool's: leases must be renewed while it drains.
        signals.worker_shutdown.connect(lambda **_: self._services.stop(), weak=False)
        logger.info(
            "Worker ready", worker=self._info.name, queues=self._info.queues, concurrency=self._info.concurrency
        )
