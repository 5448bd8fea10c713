"""Keeps children as long as their parents, cancels them with their parents, and removes jobs past their time."""

from workyard.store.scripts import maintenance
from workyard.store.scripts.maintenance import BATCH
from workyard.store.store import Store


def follow_parents_batch(store: Store) -> bool:
    return maintenance.cascade(store, batch=BATCH)


def follow_parents(store: Store) -> None:
    while follow_parents_batch(store):
        pass


def sweep(store: Store) -> bool:
    return maintenance.sweep(store, batch=BATCH)
