"""How long phases took and jobs waited, added up in the process so that a step pays no Redis command for it."""

import threading
from bisect import bisect_left
from collections import Counter
from contextlib import suppress

from workyard.schemas.errors import RedisUnavailable
from workyard.schemas.jobs import DURATION_BOUNDS
from workyard.store.scripts import JobRecord
from workyard.store.store import Store
from workyard.toolbox import fibers


class PhaseCounters:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._totals: Counter[str] = Counter()

    def add(self, kind: str, phase: str, milliseconds: int) -> None:
        bucket = (*DURATION_BOUNDS, "inf")[bisect_left(DURATION_BOUNDS, milliseconds)]
        with self._lock:
            self._totals[f"phase_ms|{kind}|{phase}"] += milliseconds
            self._totals[f"phases|{kind}|{phase}|{bucket}"] += 1

    def add_claim(self, job: JobRecord) -> None:
        if job["claimed_at"] == job["started_at"] and job["step"] == job.get("first_step", 1):
            with self._lock:
                self._totals["wait_ms"] += job["started_at"] - job.get("queued_at", job["created_at"])
                self._totals["started"] += 1

    def flush(self) -> None:
        with self._lock:
            totals, self._totals = self._totals, Counter()
        if totals:
            with suppress(RedisUnavailable):  # sending them again might count them twice
                commands = [("HINCRBY", self._store.key("counters"), *item) for item in totals.items()]
                fibers.blocking(lambda: self._store.send(*commands))
