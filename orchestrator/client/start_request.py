"""Checks a request to start a job, and turns it into the arguments of the script that stores it."""

import hashlib
import uuid
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple

from pydantic import BaseModel

from workyard.orchestrator.client.inputs import checked_input
from workyard.orchestrator.client.options import MAX_TEXT, check_callback_url, check_text, checked_headers, label_keys
from workyard.orchestrator.client.start_hooks import Accepted, StartHooks
from workyard.orchestrator.definitions.catalog import Catalog
from workyard.orchestrator.definitions.models import check_prices
from workyard.schemas import codec
from workyard.schemas.access import SCOPE_HEADER, own_thread
from workyard.schemas.catalog import KIND_ATTRIBUTE, KindInfo
from workyard.schemas.errors import InvalidInput, UnknownKind
from workyard.schemas.jobs import PRIORITIES, Priority
from workyard.schemas.models import checked_max_cost
from workyard.schemas.settings import Settings
from workyard.schemas.values import check_seconds, dump, is_secret, lenient_json, milliseconds, shorten

TITLE_LENGTH = 120
_NO_HOOK = Accepted()
IN_END_HOOK = ContextVar("in_end_hook", default=False)
"""A job that an end hook starts, in whatever way, sets off no hook."""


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
    debounce: str | None = None
    max_delay: float | None = None
    max_cost: float | None = None
    same_options: bool = False
    """Whether a repeated idempotency key must come with the same options as well as the same input."""


@dataclass(frozen=True)
class BatchItem:
    """An input of `start_many` that has options of its own. Its labels are added to the batch's."""

    input: Mapping[str, Any] | BaseModel | None = None
    _: KW_ONLY
    idempotency_key: str | None = None
    labels: Mapping[str, str] | None = None


class Prepared(NamedTuple):
    options: dict[str, Any]
    """One item of the script's `jobs`."""
    input: str


def kind_name(kind: str | Callable[..., Any]) -> str:
    if callable(kind) and not hasattr(kind, KIND_ATTRIBUTE):
        raise UnknownKind(f"{shorten(repr(kind), 80)} is not a kind. Decorate it with `@app.function()`.")
    return str(getattr(kind, KIND_ATTRIBUTE, kind))


def key_alias(idempotency_key: str) -> str:
    check_text(idempotency_key, "The idempotency key")
    return "key:" + digest(idempotency_key)


def prepare(request: StartRequest, kind: KindInfo, catalog: Catalog, settings: Settings, hooks: StartHooks) -> Prepared:
    check_options(request, settings)
    keys = label_keys(request.labels)
    job_input, text = checked_input(request.input, kind, settings)
    hook = hooks.get(kind.intake or "")
    accepted = hook(job_input, kind, catalog, settings) if hook else _NO_HOOK
    title = accepted.title
    if not title and kind.text_field and not is_secret(kind.text_field, kind.input_schema):
        title = job_input.get(kind.text_field)
    headers = checked_headers(request.headers, settings) if request.headers else None
    scope = request.headers.get(SCOPE_HEADER) if headers else None
    options: dict[str, Any] = {
        "id": str(uuid.uuid4()),
        "priority": request.priority,
        "label_keys": keys,
        "of_hook": IN_END_HOOK.get(),
        "headers": headers,
        "title": shorten(" ".join(title[:1000].split()), TITLE_LENGTH) if isinstance(title, str) else None,
        "label": accepted.label and shorten(accepted.label, TITLE_LENGTH),
        "delay": milliseconds(request.delay) if request.delay else None,
        "callback_url": request.callback_url,
        "fresh": accepted.fresh,
        "thread": accepted.thread and own_thread(scope, accepted.thread),
        "scope": scope,
    }
    if scope and accepted.thread:
        check_text(options["thread"], "A thread's name, with its token's label,")
    if request.max_cost is not None:
        options["max_cost"] = checked_max_cost(request.max_cost)
        check_prices(kind.model, catalog.model)
    if kind.key is not None:
        options["key"] = _key_of(request, job_input, kind)
    if request.debounce is not None:
        options["debounce"] = "debounce:" + digest(
            [kind.name, options.get("key"), request.debounce, *filter(None, [accepted.thread])]
        )
        options["max_delay"] = request.max_delay and milliseconds(request.max_delay)
    # A job that is delayed or reports back was asked for in its own right, so an equal one cannot stand in.
    if accepted.reuse_key and not request.delay and not request.callback_url:
        options["reuse"] = "reuse:" + digest([kind.name, accepted.reuse_key, dict(request.labels)])
    if request.idempotency_key is not None:
        options |= {
            "idempotency": key_alias(request.idempotency_key),
            "input_digest": digest([kind.name, job_input, *filter(None, [_patches(text)])]),
            "options_digest": digest(
                [
                    request.priority,
                    dict(request.labels),
                    options["delay"],
                    request.callback_url,
                    *filter(None, [options.get("max_cost")]),
                ]
            ),
            "same_options": request.same_options,
        }
    return Prepared({name: value for name, value in options.items() if value}, text)


def checked_request(request: StartRequest, kind: KindInfo, settings: Settings) -> str:
    """The input to store, checked as far as that needs no Redis."""
    check_options(request, settings)
    label_keys(request.labels)
    return checked_input(request.input, kind, settings)[1]


def key_text(value: object) -> str:
    """A key becomes part of Redis keys, so a long one ends in its digest."""
    text = value if isinstance(value, str) else lenient_json(value)
    return text if shorten(text, MAX_TEXT) == text else f"{shorten(text, 200)}{digest(ascii(text))}"


def _key_of(request: StartRequest, job_input: dict[str, Any], kind: KindInfo) -> str:
    """Jobs that have neither the label nor the field share the key ""."""
    name = kind.key or ""
    default = kind.input_schema.get("properties", {}).get(name, {}).get("default")
    value = request.labels.get(name, job_input.get(name, default))
    return "" if value is None else key_text(value)


def _patches(stored_input: str) -> Any:
    """What the input has beyond its JSON, such as the value of a secret."""
    return (codec.unpack(stored_input)[1] or {}).get("patches") if codec.EXTRAS_KEY in stored_input else None


def check_options(request: StartRequest, settings: Settings) -> None:
    if request.priority not in PRIORITIES:
        raise InvalidInput(f"priority must be high, normal or low, not {request.priority!r}.")
    check_seconds(request.delay, "delay")
    if request.debounce is not None or request.max_delay is not None:
        if request.debounce is None:
            raise InvalidInput("max_delay limits how long debounce may put a job off, so it needs debounce.")
        check_text(request.debounce, "debounce")
        check_seconds(request.max_delay, "max_delay")
        if (
            not request.delay
            or request.delay < 0.001
            or (request.max_delay is not None and request.max_delay < request.delay)
        ):
            raise InvalidInput("debounce needs a delay above 0, and a max_delay that is at least as long or None.")
    if request.callback_url is not None:
        check_callback_url(request.callback_url, settings)


def digest(value: Any) -> str:
    return hashlib.sha256(dump(value, sort_keys=True).encode()).hexdigest()[:40]
