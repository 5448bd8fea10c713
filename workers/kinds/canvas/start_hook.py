"""The check of a canvas at `start`, against the tasks and queues that the kind's workers have published."""

from difflib import get_close_matches
from typing import Any

from workyard.orchestrator.client.start_hooks import Accepted
from workyard.orchestrator.definitions.catalog import Catalog
from workyard.schemas.catalog import KindInfo
from workyard.schemas.errors import InvalidInput, LimitExceeded
from workyard.schemas.settings import Settings
from workyard.schemas.values import dump, shorten
from workyard.workers.kinds.canvas.plan import Plan, describe, make_plan, task_name, walk

TASKS, QUEUES = "x-celery-tasks", "x-celery-queues"
"""Keywords of the kind's input schema."""


def check_start(job_input: dict[str, Any], kind: KindInfo, catalog: Catalog, settings: Settings) -> Accepted:
    if job_input.get("remote"):  # their own workers know tasks and options that we do not
        return Accepted(title=f"remote: {job_input['canvas'].get('task')}")
    plan = checked_plan(job_input, kind.input_schema[TASKS], kind.input_schema[QUEUES], settings)
    return Accepted(title=describe(plan), label=describe(plan[:1]))


def checked_plan(job_input: dict[str, Any], tasks: list[str], queues: list[str], settings: Settings) -> Plan:
    plan = make_plan(job_input["canvas"], job_input.get("args"), job_input.get("kwargs"))
    for node, depth in walk(plan):
        if depth > settings.max_child_depth:
            limit = settings.max_child_depth
            raise LimitExceeded(f"Groups and links may nest {limit} deep (WORKYARD_MAX_CHILD_DEPTH).")
        if len(node.get("fork", ())) > settings.max_children:
            raise LimitExceeded(f"A group may have {settings.max_children:,} members (WORKYARD_MAX_CHILDREN).")
        if "task" in node and task_name(node) not in tasks:
            raise InvalidInput(unknown_task(task_name(node), tasks), code="UNKNOWN_TASK")
        if (queue := node.get("options", {}).get("queue")) and queue not in queues:
            raise InvalidInput(unknown_queue(queue), code="UNKNOWN_QUEUE")
    return plan


def unknown_task(name: str, known: list[str]) -> str:
    hint = "".join(f" Did you mean {dump(close)}?" for close in get_close_matches(name[:200], known, 1))
    return f"The Celery app of App(celery=...) has no task {dump(shorten(name, 200))}.{hint}"


def unknown_queue(name: str) -> str:
    return f"The Celery app declares no queue {dump(shorten(name, 200))}. Add it to task_queues or task_routes."
