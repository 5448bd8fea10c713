"""The Celery app, with a named task for each phase."""

import gc
from contextlib import closing

from celery import Celery, signals
from kombu import Queue

from workyard.orchestrator.broker import messages
from workyard.orchestrator.broker.isolated import IsolatedCelery
from workyard.orchestrator.definitions.registry import Registry
from workyard.schemas.settings import Settings
from workyard.store.store import Store
from workyard.workers.celery_app import async_pool
from workyard.workers.celery_app.bootstep import WorkyardStep, wait_for_server, worker_name
from workyard.workers.celery_app.broker_settings import broker_settings
from workyard.workers.celery_app.patches import apply_patches
from workyard.workers.celery_app.task_events import TaskEventsLease
from workyard.workers.celery_app.tasks import PhaseTask, RoutingConsumer
from workyard.workers.runtime.logs import configure_logs


def make_celery(registry: Registry, settings: Settings) -> Celery:
    apply_patches()
    app = IsolatedCelery("workyard")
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
        worker_consumer=RoutingConsumer,
        worker_disable_rate_limits=True,
        worker_pool_start_method="fork",  # children inherit the process table
        worker_proc_alive_timeout=60,
    )
    for workflow in registry.workflows.values():
        for phase in workflow.task_queues():
            attributes = {"name": messages.task_name(workflow.name, phase), "kind": workflow.name, "phase": phase}
            app.register_task(type(phase, (PhaseTask,), attributes)())
    app.steps["worker"].add(type("Workyard", (WorkyardStep,), {"registry": registry, "settings": settings}))
    app.steps["consumer"].add(TaskEventsLease)
    signals.setup_logging.connect(lambda **_: configure_logs(settings.log_level), weak=False)
    return app


def run_worker(registry: Registry, settings: Settings, *, queues: list[str], pool: str, concurrency: int | None) -> int:
    with closing(Store(settings)) as store:
        wait_for_server(store)  # before Celery has anything to say, so that a mistake gets one line
    configure_logs(settings.log_level)
    worker = make_celery(registry, settings).Worker(
        hostname=worker_name(),
        queues=queues,
        pool_cls=async_pool.TaskPool if pool == "async" else pool,
        concurrency=concurrency or (async_pool.DEFAULT_CONCURRENCY if pool == "async" else None),
        quiet=True,
        without_mingle=True,  # both serve `revoke`, which we do not use, and cost a second at boot
        without_gossip=True,
    )
    gc.freeze()  # what is loaded by now stays, so no collection need walk it, nor copy it into every child
    worker.start()
    return int(worker.exitcode or 0)
