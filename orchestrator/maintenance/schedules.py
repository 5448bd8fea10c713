"""Starts the jobs of the schedules that are due. Every worker does, and only one gets each tick."""

from workyard.orchestrator.client.schedules import Schedules
from workyard.orchestrator.client.starting import Starter
from workyard.orchestrator.definitions.catalog import Catalog
from workyard.orchestrator.definitions.registry import Registry
from workyard.store.store import Store

BATCH = 50


class Scheduler:
    def __init__(self, store: Store, registry: Registry) -> None:
        self._registry = registry
        self._schedules = Schedules(store, Starter(store, Catalog(store), registry.start_hooks, registry.middleware))

    def publish(self, owner: list[str], *, replace: bool) -> None:
        self._schedules.publish(self._registry.schedules.values(), owner, replace=replace)

    def tick(self) -> float | None:
        """Returns the seconds until a schedule is next due, if one ever is."""
        return self._schedules.run_due(list(self._registry.schedules), BATCH)

    def next_in(self) -> float | None:
        """The same, without starting any job."""
        return self._schedules.next_in(list(self._registry.schedules))
