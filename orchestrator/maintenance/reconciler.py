"""Brings Redis back in line with the clock. Every worker runs it: each script is atomic, so there is no leader."""

from workyard.store.store import Store

INTERVAL = 0.5
BATCH = 200


class Reconciler:
    def __init__(self, store: Store) -> None:
        self._store = store

    def tick(self) -> bool:
        """Do one bounded batch of each duty. True if there is more to do at once."""
        duties = ("expire", "republish", "cascade", "sweep")
        more = [self._store.run(f"maintenance/{duty}", batch=BATCH) for duty in duties]
        return any(more)

    def cascade(self) -> None:
        """Have all children follow their parents."""
        while self._store.run("maintenance/cascade", batch=BATCH):
            pass
