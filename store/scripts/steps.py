"""The scripts of a running step."""
# mypy: disable-error-code="empty-body"

from collections.abc import Sequence
from typing import Literal, NotRequired, TypedDict

from workyard.store.scripts import JobRecord, Runs, script


class Claimed(TypedDict):
    job: JobRecord
    raw: list[bytes]


class Committed(TypedDict):
    duration: int
    job: NotRequired[JobRecord]


class Clock(TypedDict):
    now: int
    refusals: NotRequired[int]
    raw: NotRequired[list[bytes]]


class JournalPage(TypedDict):
    offset: int
    mark: NotRequired[str]
    more: bool
    reset: NotRequired[bool]
    raw: NotRequired[list[bytes]]


class Standing(TypedDict):
    status: str
    finished_at: NotRequired[int]
    canceled_with_parent: NotRequired[bool]


class Standings(TypedDict):
    children: list[Standing]
    now: int


@script
def claim(
    runner: Runs,
    /,
    *,
    kind: str,
    phase: str,
    definition: str,
    worker: str,
    phase_limit: int,
    job_limit: int | None = None,
    handles_phase: bool = False,
    handles_job: bool = False,
) -> Claimed | Literal["stale", "forwarded"]: ...


@script
def commit(
    runner: Runs,
    /,
    *,
    state: bytes | None = None,
    base: str | None = None,
    notes: Sequence[str] | None = None,
    progress: str | None = None,
    definition: str | None = None,
    version: int | None = None,
    dropped: bytes | None = None,
    status: str | None = None,
    output: bytes | None = None,
    phase: str | None = None,
    label: str | None = None,
    after: int | None = None,
    worker: str | None = None,
    phase_limit: int | None = None,
    job_limit: int | None = None,
    handles_phase: bool = False,
    handles_job: bool = False,
    unless_waiting: Sequence[str] | None = None,
) -> Committed | Literal["canceled"]: ...


@script
def fail(
    runner: Runs,
    /,
    *,
    code: str,
    message: str,
    category: str,
    trace: str,
    snapshot: bytes | None,
    notes: Sequence[str],
    progress: str | None,
    action: str,
    after: int,
    retries: int,
    reached: int,
    stopped: bool,
    undo: dict[str, str] | None,
) -> Literal["canceled", "failed"]: ...


@script
def park(
    runner: Runs,
    /,
    *,
    reason: str,
    wake_at: int | None = None,
    progress: str | None = None,
    question_id: str | None = None,
    type: str | None = None,
    text: str | None = None,
    args_at: str | None = None,
    field: str | None = None,
    soft: bool = False,
    timeout: int | None = None,
    timeout_holding: int | None = None,
    children: int | None = None,
    enough: int | None = None,
    signal: str | None = None,
    tool: str | None = None,
    host: str | None = None,
    phase: str | None = None,
) -> Literal["parked"]: ...


@script
def stop(runner: Runs, /) -> None: ...


@script
def record(
    runner: Runs,
    /,
    *,
    field: str | None = None,
    entry: str | None = None,
    event: str | None = None,
    data: str | None = None,
    usage: str | None = None,
    compensation: str | None = None,
    progress: str | None = None,
    page: bytes | None = None,
    page_name: str | None = None,
    args_at: str | None = None,
    args: str | None = None,
    turn: str | None = None,
    model_call: str | None = None,
) -> Clock: ...


@script
def stream(runner: Runs, /, *, at: int, text: bytes, cut: bool) -> bool: ...


@script
def read_journal(runner: Runs, /, *, offset: int, mark: str | None) -> JournalPage: ...


@script
def receive(
    runner: Runs, /, *, signal: str, field: str, entry: str, timeout: int | None, wake_at: int | None
) -> Clock: ...


@script
def await_children(runner: Runs, /, *, children: Sequence[str], first: bool) -> Standings: ...


@script
def find_tool(runner: Runs, /, *, tool: str) -> Literal["step", "job"] | None: ...
