"""The scripts of keys, limits and pauses."""
# mypy: disable-error-code="empty-body"

from collections.abc import Sequence
from typing import Any, NotRequired, TypedDict

from workyard.store.scripts import Runs, script


class Limited(TypedDict):
    limits: NotRequired[dict[str, Any]]
    keys: NotRequired[list[dict[str, Any]]]
    held: int
    paused_jobs: int


@script
def control(runner: Runs, /, *, kind: str, key: str | None, changes: dict[str, Any]) -> None: ...


@script
def refresh(runner: Runs, /, *, ids: Sequence[str], batch: int, changed: bool = False) -> bool: ...


@script
def read_limits(runner: Runs, /, *, kind: str, top: int) -> Limited: ...
