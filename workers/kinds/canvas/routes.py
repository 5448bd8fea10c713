"""The user's Celery app as a kind sees it: its tasks, and a phase for each of its queues."""

import re
from contextlib import suppress
from functools import cached_property
from typing import Any

from celery import Celery, Task

from workyard.schemas.errors import FatalError
from workyard.workers.kinds.canvas import wire
from workyard.workers.kinds.canvas.plan import MAPS, Node, task_name
from workyard.workers.kinds.canvas.start_hook import unknown_queue, unknown_task

FIRST_PHASE = "run"
_BUILT_IN = ("celery.accumulate", "celery.backend_cleanup")
"""The others send messages, or call any task that their arguments name."""


class Routes:
    """It reads the app on first use, so that `App(celery=...)` may come before the app's tasks and settings."""

    def __init__(self, app: Celery) -> None:
        self.app = app
        self._unrouted: dict[str, str] = {}

    @cached_property
    def names(self) -> list[str]:
        self.app.loader.import_default_modules()
        self.app.finalize()
        return sorted(name for name in self.app.tasks if not name.startswith("celery.") or name in _BUILT_IN)

    @cached_property
    def queues(self) -> list[str]:
        """The default one first."""
        tasks = [self.app.tasks[name] for name in self.names]
        conf = self.app.conf
        found = {queue.name for queue in conf.task_queues or ()} if not isinstance(conf.task_queues, dict) else set()
        found |= set(conf.task_queues) if isinstance(conf.task_queues, dict) else set()
        for task in tasks:
            with suppress(Exception):  # a router that needs the task's arguments
                found.add(self._queue(task, task.name, (), {}))
        found |= {entry.get("options", {}).get("queue") for entry in conf.beat_schedule.values()}
        return [conf.task_default_queue, *sorted(found - {conf.task_default_queue, None})]

    @cached_property
    def phases(self) -> dict[str, str]:
        """By Celery's name for the queue."""
        return {queue: f"on-{queue_name(queue)}"[:64] for queue in self.queues} | {self.queues[0]: FIRST_PHASE}

    def task(self, call: Node) -> Task:
        if (name := task_name(call)) not in self._known:
            raise FatalError(unknown_task(name, self.names), code="UNKNOWN_TASK")
        return self.app.tasks[call["task"]]

    def queue_of(self, call: Node) -> str:
        task, name, queue = self.task(call), task_name(call), call.get("options", {}).get("queue")
        if not queue and self.app.amqp.router.routes:
            queue = self._queue(task, name, *wire.decode([call.get("args", []), call.get("kwargs", {})]))
        elif not queue:
            queue = self._unrouted.get(task.name) or self._unrouted.setdefault(
                task.name, self._queue(task, name, (), {})
            )
        if queue not in self.phases:
            raise FatalError(unknown_queue(queue), code="UNKNOWN_QUEUE")
        return str(queue)

    @cached_property
    def _known(self) -> frozenset[str]:
        return frozenset(self.names) - set(MAPS.values())

    def _queue(self, task: Task, name: str, args: Any, kwargs: Any) -> str:
        options = {key: value for key in ("queue", "exchange", "routing_key") if (value := getattr(task, key, None))}
        route = self.app.amqp.router.route(options, name, args, kwargs, task)
        if "queue" in route and "routing_key" not in options:
            return str(route["queue"].name)
        if not (key := route.get("routing_key")):  # a route with other options only
            return str(self.app.conf.task_default_queue)
        bound = [queue.name for queue in self.app.amqp.queues.values() if queue.routing_key == key]
        if len(bound) != 1 and "queue" not in options:
            message = f'The route of "{name}" has the routing key "{key}" and no queue. Name a queue in it.'
            raise FatalError(message, code="UNKNOWN_QUEUE")
        return str(route["queue"].name if "queue" in options else bound[0])


def queue_name(queue: str) -> str:
    """Ours for one of Celery's, which may hold any character."""
    return re.sub(r"^(?![A-Za-z_])|[^A-Za-z0-9_-]", "_", queue)[:64]
