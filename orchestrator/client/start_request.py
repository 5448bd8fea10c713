"""Checks a request to start a job, and turns it into the arguments of the script that stores it."""

import base64
import hashlib
import json
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel

from workyard.orchestrator.catalog import Catalog
from workyard.schemas.catalog import KindInfo
from workyard.schemas.errors import InvalidInput, LimitExceeded
from workyard.schemas.jobs import PRIORITIES, Priority
from workyard.schemas.scripts import milliseconds
from workyard.schemas.settings import Settings
from workyard.schemas.values import check_seconds, check_size, dump, shorten, strict_json

MAX_LABELS = 32
MAX_TEXT = 256
TITLE_LENGTH = 120


@dataclass(frozen=True)
class Order:
    kind: str
    input: Mapping[str, Any] | BaseModel | None
    idempotency_key: str | None = None
    priority: Priority = "normal"
    labels: Mapping[str, str] = field(default_factory=dict)
    delay: float | None = None
    callback_url: str | None = None
    same_options: bool = False
    """Whether a repeated idempotency key must come with the same options as well as the same input."""


@dataclass(frozen=True)
class Intake:
    """What a built-in kind's hook, `hook(input, kind, catalog, settings)`, says of an input that it accepts."""

    reuse_key: str | None = None
    """While a job with this key is unfinished, or completed and kept, that job is returned instead of a new one."""
    fresh: bool = False
    title: str | None = None


def prepare(order: Order, catalog: Catalog, settings: Settings) -> dict[str, Any]:
    _check_options(order, settings)
    kind = catalog.kind(order.kind)
    job_input, text = _checked_input(order.input, kind, settings)
    intake = _run_intake(job_input, kind, catalog, settings)
    title = intake.title or (job_input.get(kind.text_field) if kind.text_field else None)
    labels = dict(order.labels)
    arguments = {
        "id": str(uuid.uuid4()),
        "kind": kind.name,
        "phase": kind.phases[0].name,
        "queue": kind.phases[0].queue,
        "input": text,
        "priority": order.priority,
        "labels": dump(labels) if labels else None,
        "facets": dump(label_facets(labels)) if labels else None,
        "title": shorten(" ".join(title[:1000].split()), TITLE_LENGTH) if isinstance(title, str) else None,
        "delay": milliseconds(order.delay) if order.delay else None,
        "callback_url": order.callback_url,
        "fresh": intake.fresh,
    }
    # A job that is delayed or reports back was asked for in its own right, so an equal one cannot stand in.
    if intake.reuse_key and not order.delay and not order.callback_url:
        arguments["reuse"] = "reuse:" + _digest([kind.name, intake.reuse_key, labels])
    if order.idempotency_key is not None:
        arguments |= {
            "idempotency": "key:" + _digest(order.idempotency_key),
            "input_digest": _digest([kind.name, job_input]),
            "options_digest": _digest([order.priority, labels, arguments["delay"], order.callback_url]),
            "same_options": order.same_options,
        }
    return arguments


def label_facets(labels: Mapping[str, str]) -> list[str]:
    if not isinstance(labels, Mapping):
        raise InvalidInput("labels must map names to text.")
    if len(labels) > MAX_LABELS:
        raise LimitExceeded(f"A job may have {MAX_LABELS} labels, not {len(labels)}.")
    for name, value in labels.items():
        _check_text(name, "A label's name")
        _check_text(value, f"The label {name!r}", may_be_empty=True)
        if ":" in name:
            raise InvalidInput(f"A label's name may not hold a colon, as {name!r} does.")
    return [f"label:{name}:{value}" for name, value in sorted(labels.items())]


def check_against_schema(value: Any, schema: dict[str, Any], what: str) -> None:
    from jsonschema.exceptions import best_match

    if fault := best_match(_validator(dump(schema)).iter_errors(value)):
        path = ".".join(map(str, fault.absolute_path))
        message = fault.message.replace(repr(fault.instance), shorten(repr(fault.instance), 60))
        if fault.validator == "additionalProperties" and isinstance(fault.schema, dict):
            message += f"; the fields are {', '.join(fault.schema.get('properties', ())) or 'none'}"
        raise InvalidInput(
            f"{what} is wrong{f' at {shorten(repr(path), 100)}' if path else ''}: {shorten(message, 400)}."
        )


@lru_cache(maxsize=256)
def _validator(schema: str) -> Any:
    from jsonschema import Draft202012Validator
    from referencing import Registry

    # An empty registry, since the default one would fetch a `$ref` from the network.
    return Draft202012Validator(json.loads(schema), registry=Registry())


def _checked_input(value: Any, kind: KindInfo, settings: Settings) -> tuple[dict[str, Any], str]:
    what = f'The input of "{kind.name}"'
    if isinstance(value, BaseModel):
        value = value.model_dump(mode="json", by_alias=True, round_trip=True)
    if value is not None and not isinstance(value, Mapping):
        raise InvalidInput(f"{what} must be a JSON object, not {type(value).__name__}.")
    text = strict_json(dict(value or {}), what, settings)
    job_input = json.loads(text)
    check_size(len(text.encode()) - _attachment_characters(job_input, settings), what, settings, "max_input_bytes")
    check_against_schema(job_input, kind.input_schema, what)
    return job_input, text


def _attachment_characters(job_input: dict[str, Any], settings: Settings) -> int:
    """Check `attachments`, which have limits of their own, and return how much of the input they are."""
    listed = job_input.get("attachments")
    files = (
        [a for a in listed if isinstance(a, dict) and isinstance(a.get("data"), str)]
        if isinstance(listed, list)
        else []
    )
    if len(files) > settings.max_attachments:
        limit = settings.max_attachments
        raise LimitExceeded(f"{len(files)} attachments are over the limit of {limit} (WORKYARD_MAX_ATTACHMENTS).")
    for file in files:
        what = f"The attachment {shorten(repr(file.get('name')), 80)}"
        try:
            size = len(base64.b64decode(file["data"], validate=True))
        except ValueError:
            raise InvalidInput(f"{what} is not base64.") from None
        check_size(size, what, settings, "max_attachment_bytes")
    return sum(len(file["data"]) for file in files)


def _run_intake(job_input: dict[str, Any], kind: KindInfo, catalog: Catalog, settings: Settings) -> Intake:
    # The name comes from Redis, which must not be able to make a producer run any code that it likes.
    module, _, function = (kind.intake or "").partition(":")
    if not module.startswith("workyard.workers.") or function != "intake":
        return Intake()
    intake: Intake = import_module(module).intake(job_input, kind, catalog, settings)
    return intake


def _check_options(order: Order, settings: Settings) -> None:
    if order.priority not in PRIORITIES:
        raise InvalidInput(f"priority must be high, normal or low, not {order.priority!r}.")
    check_seconds(order.delay, "delay")
    label_facets(order.labels)
    if order.idempotency_key is not None:
        _check_text(order.idempotency_key, "The idempotency key")
    if order.callback_url is not None:
        check_callback_url(order.callback_url, settings)


def check_callback_url(url: str, settings: Settings) -> None:
    """An entry of WORKYARD_CALLBACK_HOSTS is a host, or a host and a port."""
    try:
        parts = urlsplit(url)
        names = {parts.hostname, f"{parts.hostname}:{parts.port or (443 if parts.scheme == 'https' else 80)}"}
    except (ValueError, TypeError, AttributeError):
        raise InvalidInput("callback_url is not a URL.") from None
    plain = url.isascii() and url.isprintable() and len(url) <= 2000 and not {" ", "\\"} & set(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc or not plain:
        raise InvalidInput("callback_url must be an http or https URL in ASCII, without credentials.")
    if not names & {host.lower() for host in settings.callback_hosts}:
        raise InvalidInput(f'The host "{parts.hostname}" of callback_url is not in WORKYARD_CALLBACK_HOSTS.')
    if settings.callback_secret is None:
        raise InvalidInput("callback_url needs WORKYARD_CALLBACK_SECRET to be set, to sign what is sent.")


def _check_text(value: object, what: str, *, may_be_empty: bool = False) -> None:
    if not isinstance(value, str) or not (value or may_be_empty) or shorten(value, MAX_TEXT) != value:
        raise InvalidInput(f"{what} must be text of {0 if may_be_empty else 1} to {MAX_TEXT} characters.")


def _digest(value: Any) -> str:
    return hashlib.sha256(dump(value, sort_keys=True).encode()).hexdigest()[:40]
