"""Starts that are part of a database transaction. Each is a row until Redis has its job.

Any number of processes may relay the same row, since its idempotency key makes them all start the same job.
"""

import logging
import uuid
from collections.abc import Callable, Mapping
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

from django.db import DEFAULT_DB_ALIAS, transaction
from django.utils import timezone
from pydantic import BaseModel

from workyard.django.project import get_manager
from workyard.orchestrator.client.options import check_text, label_keys
from workyard.orchestrator.client.start_request import StartRequest, check_options, kind_name
from workyard.schemas import codec
from workyard.schemas.errors import InvalidInput, RedisUnavailable, WorkyardError
from workyard.schemas.jobs import Priority
from workyard.schemas.patches import adapter_for
from workyard.schemas.values import check_size, shorten
from workyard.workers.kinds.canvas import wire

if TYPE_CHECKING:
    from workyard.django.models import OutboxEntry

BATCH = 100
LONGEST_PAUSE = 60

logger = logging.getLogger("workyard")


def start_on_commit(
    kind: str | Callable[..., Any] | Mapping[str, Any],
    input: Mapping[str, Any] | BaseModel | None = None,
    *,
    using: str = DEFAULT_DB_ALIAS,
    idempotency_key: str | None = None,
    priority: Priority = "normal",
    labels: Mapping[str, str] | None = None,
    delay: float | None = None,
    callback_url: str | None = None,
) -> str:
    """Start a job if and only if the transaction commits. Returns the key by which `manager.find` will know it.

    `kind` may be a Celery signature. This does not reach Redis before the commit, and never fails for want of it.
    """
    from workyard.django.models import OutboxEntry

    if isinstance(kind, Mapping):
        if input is not None:
            raise InvalidInput("A signature holds its own arguments, so start_on_commit takes no input with it.")
        kind, input = wire.KIND, wire.canvas_input(kind)
    key = f"outbox:{uuid.uuid4()}" if idempotency_key is None else idempotency_key
    request = StartRequest(kind_name(kind), input, key, priority, labels or {}, delay, callback_url)
    entry = OutboxEntry.objects.using(using).create(kind=shorten(request.kind, 64), request=_stored(request))
    transaction.on_commit(partial(_relay_or_leave, entry), using=using)
    return key


def relay(using: str = DEFAULT_DB_ALIAS) -> int:
    """Start the jobs of a batch of the rows that are due, and return how many rows it tried. Workers call this."""
    from workyard.django.models import OutboxEntry

    due = list(OutboxEntry.objects.using(using).filter(due_at__lte=timezone.now()).order_by("id")[:BATCH])
    for entry in due:
        _relay(entry)
    return len(due)


def _stored(request: StartRequest) -> str:
    """All that can be checked without the catalog is checked now, while the caller can still roll back."""
    settings, given = get_manager().settings, request.input
    check_options(request, settings)
    check_text(request.idempotency_key, "The idempotency key")
    label_keys(request.labels)
    if isinstance(given, BaseModel):
        given = given.model_dump(by_alias=True, round_trip=True)
    if not isinstance(given, Mapping | None):
        raise InvalidInput(f"An input must be a mapping or a model, not {type(given).__name__}.")
    fields = {"kind": request.kind, "input": dict(given or {}), "labels": dict(request.labels)}
    fields |= {name: getattr(request, name) for name in ("idempotency_key", "priority", "delay", "callback_url")}
    encoded = codec.encode(fields, adapter_for(Any), "The input", exact=True)
    stored = codec.pack(encoded.value, encoded.extras)
    if "attachments" not in (given or {}):  # which have limits of their own
        check_size(len(stored), "The input", settings, "max_input_bytes")
    return stored.decode()


def _relay(entry: "OutboxEntry") -> None:
    row = type(entry).objects.using(entry._state.db).filter(id=entry.id)  # noqa: SLF001 (public, despite its name)
    try:
        get_manager().submit(StartRequest(**codec.decode(*codec.unpack(entry.request), adapter_for(Any))))
    except RedisUnavailable:
        raise
    except Exception as error:  # kept, since a deploy may bring the kind that it lacks
        cause = error.message if isinstance(error, WorkyardError) else repr(error)
        pause = timedelta(seconds=min(LONGEST_PAUSE, 2 ** min(entry.refusals, 16)))
        row.update(refusals=entry.refusals + 1, error=shorten(cause, 4000), due_at=timezone.now() + pause)
        logger.error("The start of %s was refused, and stays in the outbox: %s", entry, cause)
    else:
        row.delete()


def _relay_or_leave(entry: "OutboxEntry") -> None:
    try:
        _relay(entry)
    except Exception as error:  # the caller's transaction has committed, so it must not see a failure
        logger.warning("The start of %s is left for a worker to relay: %s", entry, error)
