"""Turns the counters into a history, by sampling them. So a step pays nothing for the dashboard's charts."""

from workyard.schemas.history import RINGS
from workyard.store.scripts import maintenance
from workyard.store.store import Store

INTERVAL = 2.0


def sample(store: Store) -> None:
    """Every worker and server calls this, and at most one call in a second does anything."""
    maintenance.sample(store, rings=list(RINGS.values()), least_gap=1000)
