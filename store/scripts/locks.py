"""The scripts of the ToolBox."""
# mypy: disable-error-code="empty-body"

from collections.abc import Sequence
from typing import Any, Literal, NotRequired, TypedDict

from workyard.store.scripts import Runs, script


class Acquired(TypedDict):
    refused: NotRequired[Literal["busy", "rate", "lapsed", "released", "elsewhere", "no_tool"]]
    detail: NotRequired[str]
    request: NotRequired[str]


class Begun(Acquired):
    pause: NotRequired[int]
    at: NotRequired[int]
    host: NotRequired[str]
    slot: NotRequired[str]
    slots: NotRequired[str]
    fencing_token: NotRequired[str]


class Holding(TypedDict):
    now: int
    rows: NotRequired[list[dict[str, Any]]]
    keys: NotRequired[list[dict[str, Any]]]
    keys_held: int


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
    key_name: str | None = None,
    size: int | None = None,
    key_capacity: int | None = None,
    needs_tool: str | None = None,
    host: str | None = None,
    home: str | None = None,
    preemptible: bool = False,
    hold_for: int | None = None,
    entry: str | None = None,
) -> Acquired: ...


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
    key_name: str | None = None,
    size: int | None = None,
    key_capacity: int | None = None,
    needs_tool: str | None = None,
    host: str | None = None,
    home: str | None = None,
    hold: str | None = None,
    parallel: bool = False,
    rate: str | None = None,
    calls: int | None = None,
    period: int | None = None,
    cost: int | None = None,
    replicated: bool = False,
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
    parallel: bool = False,
    faulty: Sequence[dict[str, str]] | None = None,
) -> Ended: ...


@script
def end_hold(runner: Runs, /, *, hold: str, field: str, entry: str) -> None: ...


@script
def take_rate(
    runner: Runs, /, *, field: str, rate: str, calls: int, period: int, cost: int | None = None
) -> int | None: ...


@script
def read_inventory(runner: Runs, /, *, locks: Sequence[str], front: int) -> Holding: ...


@script
def renew_call(runner: Runs, /, *, lease: str) -> None: ...


@script
def set_capacity(runner: Runs, /, *, lock: str, capacity: int | None) -> bool: ...


@script
def set_slot(runner: Runs, /, *, lock: str, host: str | None, slot: str, record: str | None) -> bool: ...
