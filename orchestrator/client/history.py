"""Reads the fleet's history. What it costs does not depend on the number of jobs."""

import json
from collections import Counter
from typing import Any

from workyard.schemas.history import RINGS, FailureGroup, Overview, PastUses, Point, Span
from workyard.store.scripts import reads
from workyard.store.store import Store

MOST_GROUPS = 50
MOST_USES = 1000
"""As many as `remember_use` in lock_usage.lua keeps."""


def read_overview(store: Store, span: Span) -> Overview:
    width, size = RINGS[span]
    found = reads.read_history(store, width=width, size=size)
    points, last_at = [], dict[str, Any]()
    failures: Counter[str] = Counter()
    for number, raw in enumerate(found["raw"], found["first"]):
        stored = json.loads(raw) if raw else {}
        if stored.get("number") != number:
            points.append(Point.model_validate({"at": number * width}))
            continue
        points.append(_point(stored, number * width))
        failures.update(stored.get("failures", {}))
        last_at |= dict.fromkeys(stored.get("failures", ()), points[-1].at)
    groups = [
        FailureGroup(kind=group.partition("|")[0], code=group.partition("|")[2], count=count, last_at=last_at[group])
        for group, count in sorted(failures.items(), key=lambda item: (-item[1], item[0]))[:MOST_GROUPS]
    ]
    return Overview(interval_seconds=width // 1000, points=points, failures=groups)


def _point(stored: dict[str, Any], at: int) -> Point:
    mean = stored.get("wait_ms", 0) / stored["started"] / 1000 if stored.get("started") else None
    waits = {"mean_wait_seconds": mean, "oldest_ready_seconds": stored["oldest_ready_ms"] / 1000}
    return Point.model_validate(stored | waits | {"at": at, "sampled": True})


def read_past_uses(store: Store, lock: str, seconds: int) -> PastUses:
    """The uses of a tool's or a group's lock that ended in the last `seconds`, up to an hour."""
    found = reads.read_uses(store, lock=lock, most=MOST_USES)
    kept, since = json.loads(found["raw"][0]), found["now"] - 1000 * seconds
    if len(kept) == MOST_USES:
        since = max(since, kept[0]["until"])
    uses = [use for use in kept if use["until"] >= since]
    return PastUses.model_validate({"since": since, "until": found["now"], "uses": uses})
