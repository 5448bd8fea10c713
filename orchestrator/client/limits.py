"""A kind's limits and pauses at run time."""

from typing import Any

from workyard.orchestrator.client.start_request import key_text
from workyard.orchestrator.definitions.catalog import Catalog
from workyard.orchestrator.maintenance.admission import refresh_kind
from workyard.schemas.admission import Limits, stored_limits
from workyard.schemas.errors import InvalidInput
from workyard.store.scripts import admission
from workyard.store.store import Store

MAX_KEYS = 100


def change_limits(store: Store, kind: str, key: object, changes: dict[str, Any]) -> Limits:
    info = Catalog(store).kind(kind)
    if key is not None and info.key is None:
        raise InvalidInput(f'"{kind}" has no keys. Define it with key=, or leave the key out.')
    if key is None and changes.get("weight") is not None:
        raise InvalidInput("A weight is one key's share against the others', so it needs a key.")
    stored = stored_limits(changes, f'"{kind}"', InvalidInput)
    admission.control(store, kind=info.name, key=None if key is None else key_text(key), changes=stored)
    refresh_kind(store, info.name)  # here and now, since there may be no worker up
    return read_limits(store, info.name, 20)


def read_limits(store: Store, kind: str, top: int) -> Limits:
    if type(top) is not int or not 0 <= top <= MAX_KEYS:
        raise InvalidInput(f"top must be from 0 to {MAX_KEYS}, not {top!r}.")
    found = admission.read_limits(store, kind=kind, top=top)
    keys = sorted(found.get("keys", ()), key=lambda row: (-row["active"] - row["held"], row["key"]))
    return Limits.model_validate(
        found.get("limits", {}) | {"kind": kind, "held": found["held"] + found["paused_jobs"], "keys": keys}
    )
