"""Publishes again the message of a ready step that has lost it, or whose queue nobody serves any more."""

from workyard.store.scripts import maintenance
from workyard.store.scripts.maintenance import BATCH
from workyard.store.store import Store


def republish(store: Store) -> bool:
    return maintenance.republish(store, batch=BATCH)
