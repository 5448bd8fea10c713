"""Turns a ready step into the Celery message that starts a canvas chain along the job's forward path.

Messages are written here, in Celery's protocol 2, and not by `chain(...).apply_async()`. So a producer needs no
Celery app or second connection, and a link costs one LPUSH. A test holds the two forms to each other.
"""

import base64
import json
import secrets
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from pydantic_core import to_json

READY_AT = "workyard_ready_at"
MAX_LINKS = 16

Link = dict[str, Any]
"""A Celery signature, as a dict."""


@dataclass(frozen=True, slots=True)
class Wakeup:
    """A step that a script made ready."""

    job: str
    kind: str
    step: int
    phase: str
    queue: str
    level: int
    ready_at: int
    route: str


class BrokerMessage(NamedTuple):
    """A Celery message, and the list that it belongs on."""

    queue: str
    level: int
    message: bytes


def task_name(kind: str, phase: str) -> str:
    return f"workyard.{kind}.{phase}"


def link(job_id: str, step: int, kind: str, phase: str, options: dict[str, Any]) -> Link:
    return {"task": task_name(kind, phase), "args": [job_id, step], "kwargs": {}, "options": options, "immutable": True}


def delivery_options(wakeup: Wakeup) -> dict[str, Any]:
    return {"queue": wakeup.queue, "priority": wakeup.level, "headers": {READY_AT: wakeup.ready_at}}


def forward_path(wakeup: Wakeup) -> list[Link]:
    """The ready step and those expected after it, last first, which is how Celery carries a chain."""
    later = _phases_after(wakeup.route, wakeup.phase)
    links = [link(wakeup.job, wakeup.step + n, wakeup.kind, phase, {}) for n, phase in enumerate(later, 1)]
    return [*reversed(links), link(wakeup.job, wakeup.step, wakeup.kind, wakeup.phase, delivery_options(wakeup))]


@lru_cache(maxsize=1024)
def _phases_after(route: str, phase: str) -> tuple[str, ...]:
    phases = json.loads(route)
    return tuple(phases[phases.index(phase) + 1 :][:MAX_LINKS]) if phase in phases else ()


def message(task: str, args: list[Any], chain: list[Link], options: dict[str, Any]) -> bytes:
    job_id, step = args
    task_id = f"{job_id}.{step}.{secrets.token_hex(4)}"
    body = to_json([args, {}, {"callbacks": None, "errbacks": None, "chain": chain or None, "chord": None}])
    headers = {
        "lang": "py",
        "task": task,
        "id": task_id,
        "root_id": job_id,
        "parent_id": options.get("parent_id"),
        "argsrepr": repr(tuple(args)),
        "kwargsrepr": "{}",
        "ignore_result": True,
        **options["headers"],
    }
    properties = {
        "correlation_id": task_id,
        "delivery_tag": task_id,
        "delivery_mode": 2,
        "delivery_info": {"exchange": "", "routing_key": options["queue"]},
        "priority": options["priority"],
        "body_encoding": "base64",
    }
    return to_json(
        {
            "body": base64.b64encode(body).decode(),
            "content-encoding": "utf-8",
            "content-type": "application/json",
            "headers": headers,
            "properties": properties,
        }
    )


def first_message(wakeup: Wakeup) -> bytes:
    *chain, head = forward_path(wakeup)
    return message(head["task"], head["args"], chain, head["options"])
