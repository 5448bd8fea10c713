"""The scripts of the reconciler's duties."""
# mypy: disable-error-code="empty-body"

from collections.abc import Sequence
from typing import Literal, NotRequired, TypedDict

from workyard.store.scripts import Runs, script

BATCH = 100
"""How many jobs one script may change, so that it blocks Redis for no more than a few milliseconds."""


class Due(TypedDict):
    more: bool
    locks: NotRequired[list[str]]
    leases: NotRequired[list[str]]
    deadlines: NotRequired[list[str]]
    timers: NotRequired[list[str]]
    shares: NotRequired[list[str]]
    next_in: NotRequired[int]


@script
def read_due(runner: Runs, /, *, batch: int) -> Due: ...


@script
def expire_locks(runner: Runs, /, *, ids: Sequence[str]) -> None: ...


@script
def expire_leases(runner: Runs, /, *, ids: Sequence[str]) -> None: ...


@script
def expire_deadlines(runner: Runs, /, *, ids: Sequence[str]) -> None: ...


@script
def fire_timers(runner: Runs, /, *, ids: Sequence[str]) -> None: ...


@script
def expire_workers(runner: Runs, /) -> None: ...


@script
def republish(runner: Runs, /, *, batch: int) -> bool: ...


@script
def cascade(runner: Runs, /, *, batch: int) -> bool: ...


@script
def sweep(runner: Runs, /, *, batch: int) -> bool: ...


@script
def upgrade(runner: Runs, /, *, batch: int) -> Literal["done", "more", "blocked"]: ...


@script
def sample(runner: Runs, /, *, rings: Sequence[tuple[int, int]], least_gap: int) -> bool: ...


@script
def repair_locks(runner: Runs, /) -> int: ...
