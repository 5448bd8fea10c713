"""Acts on what the clock has reached: time limits, sleeps, backoffs and questions that nobody answered."""

from workyard.store.scripts import maintenance
from workyard.store.scripts.maintenance import Due
from workyard.store.store import Store


def expire_deadlines(store: Store, due: Due) -> None:
    if "deadlines" in due:
        maintenance.expire_deadlines(store, ids=due["deadlines"])


def fire(store: Store, due: Due) -> None:
    if "timers" in due:
        maintenance.fire_timers(store, ids=due["timers"])
