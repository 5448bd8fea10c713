"""The scripts that read several keys at one moment."""
# mypy: disable-error-code="empty-body"

from collections.abc import Sequence
from typing import Literal, NotRequired, TypedDict

from workyard.store.scripts import JobRecord, Runs, script


class Jobs(TypedDict):
    jobs: list[JobRecord | Literal[False]]


class Result(TypedDict):
    job: JobRecord
    artifacts: NotRequired[dict[str, str]]
    notes: NotRequired[list[str]]
    raw: NotRequired[list[bytes]]


class Events(TypedDict):
    status: str
    raw: list[bytes]


class Feed(TypedDict):
    raw: list[bytes]


class Fleet(TypedDict):
    queues: NotRequired[dict[str, dict[str, int]]]
    raw: NotRequired[list[bytes]]


class History(TypedDict):
    first: int
    raw: list[bytes | None]


class Uses(TypedDict):
    now: int
    raw: list[bytes]


class Streamed(TypedDict):
    epoch: int
    size: int
    reset: bool
    final: bool
    raw: list[bytes]


class Listed(TypedDict):
    jobs: NotRequired[list[JobRecord]]
    cursor: NotRequired[str]


@script
def read_jobs(runner: Runs, /, *, jobs: Sequence[str]) -> Jobs: ...


@script
def read_result(runner: Runs, /, *, job: str) -> Result | None: ...


@script
def read_events(runner: Runs, /, *, job: str, after: str | None, limit: int) -> Events | None: ...


@script
def read_feed(runner: Runs, /, *, runs: Sequence[tuple[str, str, int]]) -> Feed: ...


@script
def read_fleet(runner: Runs, /) -> Fleet: ...


@script
def read_history(runner: Runs, /, *, width: int, size: int) -> History: ...


@script
def read_uses(runner: Runs, /, *, lock: str, most: int) -> Uses: ...


@script
def list_(
    runner: Runs,
    /,
    *,
    statuses: Sequence[str],
    index_keys: Sequence[str],
    limit: int,
    oldest: int,
    newest: int,
    before_id: str | None,
) -> Listed: ...


@script
def read_stream(runner: Runs, /, *, job: str, epoch: int, offset: int) -> Streamed | None: ...
