"""A kind's Celery chain, and its message as a template that the scripts fill in. So a producer needs no Celery."""

from functools import cache, lru_cache
from typing import Any

from celery import Celery, chain

from workyard.orchestrator.broker.isolated import IsolatedCelery
from workyard.orchestrator.broker.messages import READY_AT, task_name
from workyard.schemas.values import dump

MAX_LINKS = 16
_FIRST_STEP = 900_000_000


@cache
def _app() -> Celery:
    return IsolatedCelery("workyard-templates", fixups=[])


def forward_chain(kind: str, phases: tuple[str, ...], job_id: str, step: int) -> chain:
    links = [
        _app().signature(task_name(kind, phase), (job_id, step + n), immutable=True) for n, phase in enumerate(phases)
    ]
    return chain(*links, app=_app())


@lru_cache(maxsize=4096)
def message_template(kind: str, phases: tuple[str, ...]) -> str:
    """What Celery sends for the chain, as a JSON array of text and, between each two texts, what goes there.

    That is job, task, queue, level, ready_at, or a number to add to the step's. The body is plain: Lua has no base64.
    """
    head, *rest = forward_chain(kind, phases[:MAX_LINKS], "$job$", _FIRST_STEP).tasks
    links: list[dict[str, Any]] = [dict(link, options={}) for link in reversed(rest)]  # last link first
    written = _app().amqp.as_task_v2(
        "$task$", head.task, head.args, chain=links or None, root_id="$job$", ignore_result=True
    )
    properties: dict[str, Any] = {
        "correlation_id": "$task$",
        "delivery_tag": "$task$",
        "delivery_mode": 2,
        "delivery_info": {"exchange": "", "routing_key": "$queue$"},
        "priority": "$level$",
    }
    # What is empty, or names this process, would only make every message of a backlog longer.
    headers = {name: v for name, v in written.headers.items() if v not in (None, {}, [None, None]) and name != "origin"}
    envelope = {"content-type": "application/json", "content-encoding": "utf-8", "properties": properties}
    text = dump(envelope | {"headers": headers | {READY_AT: "$ready_at$"}, "body": dump(written.body)})
    for n in range(MAX_LINKS):
        text = text.replace(str(_FIRST_STEP + n), f"${n}$")
    return dump(text.replace('"$level$"', "$level$").replace('"$ready_at$"', "$ready_at$").split("$"))
