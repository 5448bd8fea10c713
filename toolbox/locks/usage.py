"""Use over the last day, added up from the hourly records that the scripts keep."""

from collections import Counter
from collections.abc import Sequence

from workyard.schemas.catalog import UseOverTime
from workyard.store.store import Store

HOUR = 3600 * 1000


class LastDay:
    """This hour so far, and the 24 before it."""

    def __init__(self, store: Store, now: int) -> None:
        hours = range(now // HOUR - 24, now // HOUR + 1)
        with store.redis() as client, client.pipeline(transaction=False) as pipe:
            for hour in hours:
                pipe.hgetall(store.key("lock_usage", hour))
            buckets = pipe.execute()
        self._now, self._start = now, hours[0] * HOUR
        self._totals: Counter[str] = Counter()
        self._first: dict[str, int] = {}
        for field, value in ((field.decode(), int(value)) for bucket in buckets for field, value in bucket.items()):
            if field.startswith("from|"):
                self._first.setdefault(field.removeprefix("from|"), value)
            else:
                self._totals[field] += value

    def of(self, name: str, capacity: int | None, held: Sequence[tuple[int, int]]) -> UseOverTime | None:
        """`held` is since when each present holder has had how many slots. None if nothing has used it."""
        held = [(max(since, self._start), size) for since, size in held]
        if not held and name not in self._first:
            return None
        first = min([self._first.get(name, self._now), *(since for since, _ in held)])
        busy = self._totals[f"busy|{name}"] + sum(size * (self._now - since) for since, size in held)
        calls, waited = self._totals[f"calls|{name}"], self._totals[f"wait|{name}"]
        return UseOverTime.model_validate(
            {
                "since": first,
                "calls": calls,
                "busy_seconds": busy / 1000,
                "busy_share": min(1, busy / capacity / max(1, self._now - first)) if capacity else None,
                "mean_wait_seconds": waited / 1000 / max(1, calls),
            }
        )
