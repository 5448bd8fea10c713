"""Keys, limits and schedules, as producers read them."""

import re
from typing import Any, Literal

from workyard.schemas.errors import WorkyardError
from workyard.schemas.jobs import Priority, Record, Time, Value

INTERNAL_QUEUE = "workyard"
"""Every worker serves it, for bulk actions and end hooks."""
BULK_KIND = "workyard-bulk"
_PERIODS = {"s": 1, "m": 60, "h": 3600, "d": 86400}

Overflow = Literal["queue", "reject", "cancel_oldest"]
Overlap = Literal["skip", "allow", "queue"]
CatchUp = Literal["latest", "all", "none"]


class KeyLimits(Record):
    key: str
    concurrency: int | None = None
    rate: str | None = None
    weight: float = 1.0
    paused: bool = False
    active: int = 0
    """Jobs that count against `concurrency`: those that have started or are about to."""
    held: int = 0


class Limits(Record):
    """What holds for each key of a kind that has no limits of its own, and how its busiest keys stand."""

    kind: str
    key: str | None = None
    concurrency: int | None = None
    rate: str | None = None
    overflow: Overflow = "queue"
    paused: bool = False
    held: int = 0
    """Jobs that have no message because of a turn, a limit or a pause."""
    keys: list[KeyLimits] = []


class Schedule(Record):
    name: str
    kind: str
    input: dict[str, Value] = {}
    cron: str | None = None
    every: float | None = None
    timezone: str = "UTC"
    overlap: Overlap = "skip"
    catch_up: CatchUp = "latest"
    jitter: float = 0
    labels: dict[str, str] = {}
    priority: Priority = "normal"
    in_code: bool = False
    paused: bool = False
    next_run: Time | None = None
    last_run: Time | None = None
    last_job_id: str | None = None
    error: str | None = None
    """Why its latest tick started no job, if that was refused."""


def parse_rate(rate: object, what: str, error: type[WorkyardError]) -> tuple[int, int]:
    """So many in so many seconds."""
    if not (match := re.fullmatch(r"([1-9]\d{0,8})/([1-9]\d{0,5})?([smhd])", str(rate))):
        raise error(f'{what} must be like "5/s", "60/m" or "100/6h", not {rate!r}.')
    return int(match[1]), int(match[2] or 1) * _PERIODS[match[3]]


def stored_limits(limits: dict[str, Any], what: str, error: type[WorkyardError]) -> dict[str, Any]:
    """Check `concurrency`, `rate` and `weight`, and give them as scripts read them. None becomes False."""
    stored = {name: False if value is None else value for name, value in limits.items()}
    concurrency, weight = limits.get("concurrency"), limits.get("weight")
    if concurrency is not None and (type(concurrency) is not int or not 1 <= concurrency < 10**9):
        raise error(f"The concurrency of {what} must be a whole number above 0, not {concurrency!r}.")
    if weight is not None and (type(weight) not in (int, float) or not 0.001 <= weight <= 1000):
        raise error(f"The weight of {what} must be a number from 0.001 to 1000, not {weight!r}.")
    if "rate" in limits:
        calls, seconds = (0, 0) if limits["rate"] is None else parse_rate(limits["rate"], f"The rate of {what}", error)
        stored |= {"calls": calls or False, "period": 1000 * seconds or False}
    return stored
