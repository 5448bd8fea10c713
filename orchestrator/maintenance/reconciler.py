"""Brings Redis back in line with the clock. Every worker runs it: each script is atomic, so there is no leader."""

import time
from collections.abc import Callable, Iterator
from functools import partial

from workyard.orchestrator.definitions.registry import Registry
from workyard.orchestrator.maintenance import admission, leases, lost_messages, retention, timers, upgrade
from workyard.orchestrator.maintenance.schedules import Scheduler
from workyard.store.scripts import maintenance
from workyard.store.scripts.maintenance import BATCH
from workyard.store.store import Store

INTERVAL = 0.5
SOONEST = 0.05
"""However many timers there are, a worker looks at them no more often than this."""


class Reconciler:
    """With an app, it also starts the jobs of schedules."""

    def __init__(self, store: Store, registry: Registry | None = None) -> None:
        self._store = store
        self._scheduler = registry and Scheduler(store, registry)
        self._interval = min(INTERVAL, store.settings.lease / 10)
        self._next_round = 0.0
        self._next_in: list[float] = []

    def run(self) -> float:
        """For a worker's thread. Returns the seconds until it is next due: at its next round, or for a timer before."""
        if whole := time.monotonic() >= self._next_round:
            self._next_round = time.monotonic() + self._interval
        if self.tick(only_timers=not whole):
            self._next_round = 0
            return 0
        return min([max(0, self._next_round - time.monotonic()), *(max(SOONEST, wait) for wait in self._next_in)])

    def tick(self, *, only_timers: bool = False) -> bool:
        """Do one bounded batch of each duty. True if there is more to do at once.

        A duty that fails does not keep the others from their turn. Its error is raised at the end.
        """
        more, failure = False, None
        for duty in self._duties(only_timers):
            try:
                more = bool(duty()) or more
            except Exception as error:
                failure = failure or error
        if failure:
            raise failure
        return more

    def _duties(self, only_timers: bool) -> Iterator[Callable[[], bool | None]]:
        store, due = self._store, maintenance.Due(more=False)

        def look() -> bool:
            due.update(maintenance.read_due(store, batch=BATCH))
            self._next_in = [due["next_in"] / 1000] if "next_in" in due else []
            return due["more"]

        def start_ticks() -> bool:
            next_in = self._scheduler.tick() if self._scheduler else None
            self._next_in += [next_in] if next_in else []
            return next_in == 0

        yield look
        if not only_timers:
            yield partial(upgrade.take_over_batch, store)
        for expire in (leases.expire_slots, leases.expire_steps, timers.expire_deadlines, timers.fire):
            yield partial(expire, store, due)
        yield partial(admission.refresh_due, store, due)
        yield start_ticks
        if only_timers:
            return
        yield partial(leases.forget_silent_workers, store)
        yield partial(lost_messages.republish, store)
        yield partial(retention.follow_parents_batch, store)
        yield partial(retention.sweep, store)
