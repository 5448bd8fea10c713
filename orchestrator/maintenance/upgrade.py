"""Takes over the unfinished jobs that the first release stored, once the last of its workers has stopped."""

from workyard.schemas.errors import Conflict
from workyard.store.scripts import maintenance
from workyard.store.scripts.maintenance import BATCH
from workyard.store.store import Store


def take_over_batch(store: Store) -> bool:
    return maintenance.upgrade(store, batch=BATCH) == "more"


def take_over(store: Store) -> None:
    """All of them, for a change to one that cannot wait for a worker."""
    while (outcome := maintenance.upgrade(store, batch=BATCH)) == "more":
        pass
    if outcome == "blocked":
        message = "The job belongs to workers of Workyard 0.1, which are still running. Stop them, then try again."
        raise Conflict(message, code="UPGRADE_PENDING")
