"""Checks a request to start a job, and turns it into the arguments of the script that stores it."""

import hashlib
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from workyard.orchestrator.client.inputs import checked_input
from workyard.orchestrator.client.options import check_callback_url, check_text, checked_headers, label_facets
from workyard.orchestrator.client.start_hooks import Accepted, StartHooks
from workyard.orchestrator.definitions.catalog import Catalog
from workyard.schemas.errors import InvalidInput
from workyard.schemas.jobs import PRIORITIES, Priority
from workyard.schemas.settings import Settings
from workyard.schemas.values import check_seconds, dump, milliseconds, shorten

TITLE_LENGTH = 120


@dataclass(frozen=True)
class StartRequest:
    """What `start` was asked for. Middleware may add to `headers`."""

    kind: str
    input: Mapping[str, Any] | BaseModel | None
    idempotency_key: str | None = None
    priority: Priority = "normal"
    labels: Mapping[str, str] = field(default_factory=dict)
    delay: float | None = None
    callback_url: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    same_options: bool = False
    """Whether a repeated idempotency key must come with the same options as well as the same input."""


def prepare(request: StartRequest, catalog: Catalog, settings: Settings, hooks: StartHooks) -> dict[str, Any]:
    _check_options(request, settings)
    kind = catalog.kind(request.kind)
    job_input, text = checked_input(request.input, kind, settings)
    hook = hooks.get(kind.intake or "")
    accepted = hook(job_input, kind, catalog, settings) if hook else Accepted()
    title = accepted.title or (job_input.get(kind.text_field) if kind.text_field else None)
    labels = dict(request.labels)
    arguments = {
        "id": str(uuid.uuid4()),
        "kind": kind.name,
        "phase": kind.phases[0].name,
        "queue": kind.phases[0].queue,
        "input": text,
        "priority": request.priority,
        "labels": dump(labels) if labels else None,
        "facets": dump(label_facets(labels)) if labels else None,
        "headers": checked_headers(request.headers, settings) if request.headers else None,
        "title": shorten(" ".join(title[:1000].split()), TITLE_LENGTH) if isinstance(title, str) else None,
        "delay": milliseconds(request.delay) if request.delay else None,
        "callback_url": request.callback_url,
        "fresh": accepted.fresh,
    }
    # A job that is delayed or reports back was asked for in its own right, so an equal one cannot stand in.
    if accepted.reuse_key and not request.delay and not request.callback_url:
        arguments["reuse"] = "reuse:" + _digest([kind.name, accepted.reuse_key, labels])
    if request.idempotency_key is not None:
        arguments |= {
            "idempotency": "key:" + _digest(request.idempotency_key),
            "input_digest": _digest([kind.name, job_input]),
            "options_digest": _digest([request.priority, labels, arguments["delay"], request.callback_url]),
            "same_options": request.same_options,
        }
    return arguments


def _check_options(request: StartRequest, settings: Settings) -> None:
    if request.priority not in PRIORITIES:
        raise InvalidInput(f"priority must be high, normal or low, not {request.priority!r}.")
    check_seconds(request.delay, "delay")
    label_facets(request.labels)
    if request.idempotency_key is not None:
        check_text(request.idempotency_key, "The idempotency key")
    if request.callback_url is not None:
        check_callback_url(request.callback_url, settings)


def _digest(value: Any) -> str:
    return hashlib.sha256(dump(value, sort_keys=True).encode()).hexdigest()[:40]
