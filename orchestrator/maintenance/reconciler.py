"""Brings Redis back in line with the clock. Every worker runs it: each script is atomic, so there is no leader."""

from collections.abc import Callable, Iterator
from functools import partial

from workyard.orchestrator.maintenance import leases, lost_messages, retention, timers, upgrade
from workyard.store.scripts import maintenance
from workyard.store.scripts.maintenance import BATCH
from workyard.store.store import Store

INTERVAL = 0.5


class Reconciler:
    def __init__(self, store: Store) -> None:
        self._store = store

    def tick(self) -> bool:
        """Do one bounded batch of each duty. True if there is more to do at once.

        A duty that fails does not keep the others from their turn. Its error is raised at the end.
        """
        more, failure = False, None
        for duty in self._duties():
            try:
                more = bool(duty()) or more
            except Exception as error:
                failure = failure or error
        if failure:
            raise failure
        return more

    def _duties(self) -> Iterator[Callable[[], bool | None]]:
        store, due = self._store, maintenance.Due(more=False)

        def look() -> bool:
            due.update(maintenance.read_due(store, batch=BATCH))
            return due["more"]

        yield look
        yield partial(upgrade.take_over_batch, store)
        for expire in (leases.expire_slots, leases.expire_steps, timers.expire_deadlines, timers.fire):
            yield partial(expire, store, due)
        yield partial(leases.forget_silent_workers, store)
        yield partial(lost_messages.republish, store)
        yield partial(retention.follow_parents_batch, store)
        yield partial(retention.sweep, store)
