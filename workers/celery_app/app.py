"""The Celery app: a named task for each phase, and the bootstep that gives a worker its duties."""

import gc
import os
import signal
import socket
import ssl
import time
from contextlib import closing
from datetime import UTC, datetime
from functools import cache
from types import FrameType
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import redis
import structlog
from celery import Celery, Task, bootsteps, signals
from kombu import Queue

from workyard.orchestrator.broker import messages
from workyard.orchestrator.definitions.catalog import Catalog
from workyard.orchestrator.definitions.registry import Registry
from workyard.schemas.catalog import WorkerInfo
from workyard.schemas.errors import RedisUnavailable
from workyard.schemas.settings import Settings
from workyard.store.connection import check_server
from workyard.store.keys import PRIORITY_LEVELS, Keys
from workyard.store.store import Store
from workyard.workers.celery_app import inline_fetch as streak
from workyard.workers.celery_app.patches import apply_patches
from workyard.workers.celery_app.task_events import TaskEventsLease
from workyard.workers.runtime.heartbeat import Heartbeat
from workyard.workers.runtime.logs import configure_logs
from workyard.workers.runtime.process_table import ProcessTable
from workyard.workers.runtime.runner import Runner
from workyard.workers.runtime.services import BackgroundServices

BOOT_PATIENCE = 4

logger = structlog.get_logger("workyard")


def worker_name() -> str:
    return f"{os.getpid()}@{socket.gethostname()}"


@cache
def _shield_from_sigterm(processes: ProcessTable, pid: int) -> None:
    """A service manager may signal every process of a worker. A busy child leaves the draining to its parent."""

    def handle(number: int, frame: FrameType | None) -> None:  # not SIG_IGN, which a phase's programs would inherit
        if os.getpid() != pid:  # a fork that a phase made
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        elif not (processes.busy or streak.under_way()) and callable(billiards):
            billiards(number, frame)

    billiards = signal.signal(signal.SIGTERM, handle)


class PhaseTask(Task):  # type: ignore[misc]
    kind: str
    phase: str
    typing = False
    quick = False
    """Whether its latest step in this process left room in a streak for more."""

    def run(self, job_id: str, step: int) -> str:
        runner: Runner = self.app.workyard_runner
        if runner.processes.in_child:  # here, since billiard sets its handlers after a child's initializer
            _shield_from_sigterm(runner.processes, os.getpid())
        began = time.monotonic()
        outcome, wakeup = runner.run(self.kind, self.phase, job_id, step)
        self.quick = outcome == "committed" and time.monotonic() - began < runner.store.settings.streak / 2
        # Celery publishes the last link of `request.chain` when this task returns.
        chain = self.request.chain
        if wakeup is None:
            self.request.chain = None
        elif (
            chain
            and chain[-1]["args"][1] == wakeup.step
            and chain[-1]["task"] == messages.task_name(self.kind, wakeup.phase)
        ):
            chain[-1]["options"] = messages.delivery_options(wakeup)
        else:  # a loop, a skip or a rollback: a new chain from there
            self.request.chain = messages.forward_path(wakeup)
        return outcome

    def apply_async(self, args: Any = None, kwargs: Any = None, **options: Any) -> Any:
        """Celery calls this to publish a chain's next link."""
        if messages.READY_AT not in options.get("headers", ()):
            return super().apply_async(args, kwargs, **options)
        message = messages.message(self.name, list(args), options.get("chain", []), options)
        streak.publish(
            self.app.workyard_runner.store, messages.BrokerMessage(options["queue"], options["priority"], message)
        )
        return None


def make_celery(registry: Registry, settings: Settings) -> Celery:
    apply_patches()
    app = Celery("workyard", set_as_current=True)
    app.conf.update(
        **broker_settings(settings),
        accept_content=["json"],
        task_ignore_result=True,
        task_queues=[Queue(name, routing_key=name) for name in registry.queues],
        task_default_queue=next(iter(registry.queues), "workyard"),
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        # A prefetched message would wait behind a long phase while other workers idle.
        worker_disable_prefetch=True,
        worker_enable_prefetch_count_reduction=False,
        worker_cancel_long_running_tasks_on_connection_loss=True,  # touches only acks_late tasks, and ends a warning
        worker_disable_rate_limits=True,
        worker_pool_start_method="fork",  # children inherit the process table
        worker_proc_alive_timeout=60,
    )
    for workflow in registry.workflows.values():
        for phase in workflow.phases:
            attributes = {"name": messages.task_name(workflow.name, phase), "kind": workflow.name, "phase": phase}
            app.register_task(type(phase, (PhaseTask,), attributes)())
    app.steps["worker"].add(type("Workyard", (WorkyardStep,), {"registry": registry, "settings": settings}))
    app.steps["consumer"].add(TaskEventsLease)
    signals.setup_logging.connect(lambda **_: configure_logs(settings.log_level), weak=False)
    return app


def run_worker(registry: Registry, settings: Settings, *, queues: list[str], pool: str, concurrency: int | None) -> int:
    with closing(Store(settings)) as store:
        _wait_for_server(store)  # before Celery has anything to say, so that a mistake gets one line
    configure_logs(settings.log_level)
    worker = make_celery(registry, settings).Worker(
        hostname=worker_name(),
        queues=queues,
        pool_cls=pool,
        concurrency=concurrency,
        quiet=True,
        without_mingle=True,  # both serve `revoke`, which we do not use, and cost a second at boot
        without_gossip=True,
    )
    gc.freeze()  # what is loaded by now stays, so no collection need walk it, nor copy it into every child
    worker.start()
    return int(worker.exitcode or 0)


def _wait_for_server(store: Store) -> list[str]:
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


def broker_settings(settings: Settings) -> dict[str, Any]:
    """kombu spells a URL differently from redis-py, and by default does not check a TLS certificate."""
    parts = urlsplit(settings.url)
    query = dict(parse_qsl(parts.query))
    use_ssl: dict[str, Any] | None = None
    if parts.scheme == "unix":
        url = f"redis+socket://{parts.netloc}{parts.path}?{urlencode({'virtual_host': query.get('db', '0')})}"
    else:
        url = f"redis://{parts.netloc}/{query.get('db', parts.path.strip('/') or '0')}"
    if parts.scheme == "rediss":
        use_ssl = {name: value for name, value in query.items() if name.startswith("ssl_")}
        use_ssl.setdefault("ssl_cert_reqs", ssl.CERT_REQUIRED)
        if "ssl_check_hostname" in use_ssl:
            use_ssl["ssl_check_hostname"] = use_ssl["ssl_check_hostname"].lower() not in ("0", "f", "false", "n", "no")
    return {
        "broker_url": url,
        "broker_user": query.get("username"),
        "broker_password": query.get("password"),
        "broker_use_ssl": use_ssl,
        "broker_transport_options": {
            "global_keyprefix": Keys(settings.namespace)("broker", ""),
            "priority_steps": list(PRIORITY_LEVELS),
            # Leases make up for a lost message sooner, and more surely, than kombu's own record of unacked ones.
            "ack_emulation": False,
            "polling_interval": 0.25,  # BRPOP's timeout, which a stopping worker has to wait out
            "socket_connect_timeout": 2,
            "socket_timeout": 10,
            "socket_keepalive": True,
        },
    }


class WorkyardStep(bootsteps.StartStopStep):  # type: ignore[misc]
    requires = ("celery.worker.components:Pool",)
    registry: Registry
    settings: Settings

    def create(self, worker: Any) -> None:
        """Runs before the pool forks."""
        store, processes, name = Store(self.settings), ProcessTable(), worker_name()
        warnings = _wait_for_server(store)
        Catalog(store).publish(self.registry)
        info = WorkerInfo(
            name=name,
            pid=os.getpid(),
            pool="threads" if "thread" in worker.pool_cls.__module__ else worker.pool_cls.__module__.rpartition(".")[2],
            concurrency=worker.concurrency,
            queues=sorted(worker.app.amqp.queues.consume_from),
            kinds={workflow.name: list(workflow.phases) for workflow in self.registry.workflows.values()},
            started_at=datetime.now(UTC),
        )
        beat = Heartbeat(store, self.registry, processes, info)
        self._services, self._info, self._warnings = BackgroundServices(store, beat), info, warnings
        worker.app.workyard_runner = Runner(self.registry, store, processes, name)
        streak.allow_streaks(worker)
        signals.worker_process_init.connect(lambda **_: processes.take_entry(), weak=False)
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
