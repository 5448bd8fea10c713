"""Refuses new jobs before Redis is full, so that the jobs that it has can finish and be deleted."""

import math
import time
from typing import Any

from workyard.schemas.errors import TooManyJobs
from workyard.store.connection import server_info
from workyard.store.store import Store

MOST_USED = 0.85
BYTES_A_JOB = 3000
TRUSTED_FOR = 2.0


def room_for_new_jobs(info: dict[str, Any]) -> float:
    """In bytes. A server that evicts is always full, and never refuses."""
    if not info.get("maxmemory") or info.get("maxmemory_policy") != "noeviction":
        return math.inf
    return float(MOST_USED * info["maxmemory"] - info["used_memory"] + info.get("mem_not_counted_for_evict", 0))


class Headroom:
    """Looks again every few seconds, and as soon as this process has used a tenth of the room that it saw."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._allowance = 0.0
        self._until = 0.0

    def take(self, jobs: int, size: int) -> None:
        needed = size + jobs * BYTES_A_JOB
        self._allowance -= needed
        if self._allowance >= 0 and time.monotonic() < self._until:
            return
        with self._store.redis() as client:
            room = room_for_new_jobs(server_info(client, "memory")) - needed
        self._allowance, self._until = room / 10, time.monotonic() + TRUSTED_FOR
        if room < 0:
            raise TooManyJobs(
                f"Redis has used {MOST_USED:.0%} of its maxmemory, and the rest is kept for the jobs that it has. "
                "Try again later, delete finished jobs or raise maxmemory.",
                code="REDIS_FULL",
            )
