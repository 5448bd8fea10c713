"""Takes back what a silent worker had: the leases of its steps, the slots of its calls and its place in the fleet."""

from workyard.store.scripts import maintenance
from workyard.store.scripts.maintenance import Due
from workyard.store.store import Store

REPAIR_INTERVAL = 5.0


def expire_slots(store: Store, due: Due) -> None:
    if "locks" in due:
        maintenance.expire_locks(store, ids=due["locks"])


def expire_steps(store: Store, due: Due) -> None:
    if "leases" in due:
        maintenance.expire_leases(store, ids=due["leases"])


def forget_silent_workers(store: Store) -> None:
    maintenance.expire_workers(store)


def repair_locks(store: Store) -> None:
    maintenance.repair_locks(store)
