"""What has happened lately: the fleet's figures over time, who held its slots, and what a job has to undo."""

from typing import Literal

from workyard.schemas.jobs import Record, Time, Value

Span = Literal["10m", "hour", "day"]
RINGS: dict[Span, tuple[int, int]] = {"10m": (10_000, 60), "hour": (60_000, 60), "day": (900_000, 96)}
"""The milliseconds that a point covers, and how many points there are."""


class Point(Record):
    """One interval. The counts of statuses that are not final are the highest that a sample saw."""

    at: Time
    sampled: bool = False
    """False if no worker or server was up, and then the rest is unknown."""
    completed: int = 0
    partial_success: int = 0
    failed: int = 0
    canceled: int = 0
    queued: int = 0
    running: int = 0
    waiting_lock: int = 0
    started: int = 0
    mean_wait_seconds: float | None = None
    """How long the jobs that started had been queued."""
    oldest_ready_seconds: float = 0
    """The longest that a step had been waiting for a worker."""


class FailureGroup(Record):
    kind: str
    code: str
    count: int
    last_at: Time
    """The start of the latest interval that had one."""


class Overview(Record):
    interval_seconds: int
    points: list[Point]
    failures: list[FailureGroup]
    """The commonest first. A job counts each time that it fails."""


class PastUse(Record):
    """From the grant of some slots to their release."""

    job_id: str
    tool: str
    since: Time
    until: Time
    size: int = 1
    slots: list[str] = []
    """Each as SLOT or HOST/SLOT, if they have names."""


class PastUses(Record):
    since: Time
    """From when `uses` is complete. It is later than was asked if there were more uses than are kept."""
    until: Time
    uses: list[PastUse]


class Compensation(Record):
    """A call that undoes some of a job's work. With `undo`, it is the `undo` function of that call of `tool`."""

    tool: str
    args: dict[str, Value]
    undo: bool
    step: int
    failed: bool
