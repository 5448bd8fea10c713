"""The scripts of the ToolBox."""
# mypy: disable-error-code="empty-body"

from collections.abc import Sequence
from typing import Any, Literal, NotRequired, TypedDict

from workyard.store.scripts import Runs, script


class Begun(TypedDict):
    pause: NotRequired[int]
    refused: NotRequired[Literal["busy", "rate", "lapsed", "released"]]
    at: NotRequired[int]
    request: NotRequired[str]
    slot: NotRequired[str]
    fencing_token: NotRequired[str]


class Ended(TypedDict):
    now: int


@script
def acquire(
    runner: Runs,
    /,
    *,
    field: str,
    request: str,
    lane: str,
    needs: str,
    tool: str,
    key: str | None = None,
    preemptible: bool = False,
    hold_for: int | None = None,
    entry: str | None = None,
) -> str | None: ...


@script
def begin_call(
    runner: Runs,
    /,
    *,
    field: str,
    entry: str,
    data: str,
    tool: str,
    run: str,
    preemptible: bool = False,
    undoable: bool = False,
    request: str | None = None,
    lane: str | None = None,
    needs: str | None = None,
    key: str | None = None,
    hold: str | None = None,
    calls: int | None = None,
    period: int | None = None,
) -> Begun: ...


@script
def end_call(
    runner: Runs,
    /,
    *,
    lease: str | None = None,
    field: str | None = None,
    entry: str | None = None,
    data: str | None = None,
    unknown: bool = False,
    compensation: str | None = None,
    cache: str | None = None,
    cache_for: int | None = None,
    result: bytes | None = None,
) -> Ended: ...


@script
def end_hold(runner: Runs, /, *, hold: str, field: str, entry: str) -> None: ...


@script
def take_rate(runner: Runs, /, *, field: str, tool: str, calls: int, period: int) -> int | None: ...


@script
def read_inventory(runner: Runs, /, *, locks: Sequence[str], front: int) -> list[dict[str, Any]] | None: ...
