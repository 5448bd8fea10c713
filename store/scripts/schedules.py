"""The scripts of schedules. `jobs.create` starts the job of a tick."""
# mypy: disable-error-code="empty-body"

from collections.abc import Sequence
from typing import Any, Literal, NotRequired, TypedDict

from workyard.store.scripts import Runs, script


class Stored(TypedDict):
    schedule: NotRequired[dict[str, Any]]
    refused: NotRequired[Literal["code"]]


class Due(TypedDict):
    now: int
    next_in: NotRequired[int]
    raw: NotRequired[list[bytes]]


@script
def put(
    runner: Runs,
    /,
    *,
    name: str,
    source: str,
    definition: str,
    revision: str,
    timing: str,
    next: int,
    due: int,
    keep: bool = False,
) -> Stored: ...


@script
def change(
    runner: Runs,
    /,
    *,
    name: str,
    action: Literal["remove", "pause", "resume", "pass"],
    tick: dict[str, Any] | None = None,
    error: str | None = None,
) -> Stored | None: ...


@script
def read_due(runner: Runs, /, *, in_code: Sequence[str], batch: int) -> Due: ...
