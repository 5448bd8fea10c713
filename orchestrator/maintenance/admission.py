"""Lets held-back jobs through when their rate opens, and finishes what a change to a kind's limits began."""

from workyard.store.scripts import admission
from workyard.store.scripts.maintenance import BATCH, Due
from workyard.store.store import Store

SHARES_AT_ONCE = 10


def refresh_due(store: Store, due: Due) -> bool:
    ids = due.get("shares", [])
    parts = (ids[first : first + SHARES_AT_ONCE] for first in range(0, len(ids), SHARES_AT_ONCE))
    return any([admission.refresh(store, ids=part, batch=BATCH) for part in parts])  # noqa: C419


def refresh_kind(store: Store, kind: str, *, changed: bool = False) -> None:
    while admission.refresh(store, ids=[f"{kind}:"], batch=BATCH, changed=changed):
        changed = False
