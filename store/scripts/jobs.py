"""The scripts that make and change jobs from outside their steps."""
# mypy: disable-error-code="empty-body"

from collections.abc import Sequence
from typing import Any, Literal, NotRequired, TypedDict

from workyard.store.scripts import JobRecord, Runs, script


class Created(TypedDict):
    refused: NotRequired[Literal["revision", "conflict", "children", "depth", "full", "concurrency", "tick", "overlap"]]
    index: NotRequired[int]
    job_id: NotRequired[str]
    now: NotRequired[int]
    queue: NotRequired[str]
    version: NotRequired[int]
    found: NotRequired[list[tuple[int, JobRecord]]]
    held: NotRequired[list[tuple[int, str]]]


class Changed(TypedDict):
    job: JobRecord
    refused: NotRequired[str]
    limit: NotRequired[int]


@script
def create(
    runner: Runs,
    /,
    *,
    kind: str,
    revision: str,
    phase: str,
    queue: str,
    jobs: Sequence[dict[str, Any]],
    inputs: str | None = None,
    check_room: int | None = None,
    tick: dict[str, Any] | None = None,
    field: str | None = None,
    entry: str | None = None,
    window: int | None = None,
    window_id: str | None = None,
    replicated: bool = False,
    new_work: bool = False,
) -> Created: ...


@script
def cancel(
    runner: Runs,
    /,
    *,
    job: str,
    reason: str,
    skip_compensation: bool = False,
    upgraded: bool = False,
    replicated: bool = False,
) -> Changed | None: ...


@script
def retry(
    runner: Runs,
    /,
    *,
    job: str | None = None,
    after_step: int | None = None,
    phase: str | None = None,
    max_cost: int | None = None,
    upgraded: bool = False,
    replicated: bool = False,
    child: str | None = None,
) -> Changed | None: ...


@script
def answer(
    runner: Runs,
    /,
    *,
    job: str,
    question_id: str,
    choice: str,
    answer: str,
    reason: str | None = None,
    next_question_id: str | None = None,
    upgraded: bool = False,
    replicated: bool = False,
) -> Changed | None: ...


@script
def stop_other(
    runner: Runs, /, *, job: str, holder: str, answer: str, who: str, upgraded: bool = False, replicated: bool = False
) -> Changed | None: ...


@script
def send(
    runner: Runs,
    /,
    *,
    job: str,
    signal: str,
    data: str,
    shown: str,
    idempotency: str | None,
    digest: str,
    upgraded: bool = False,
    replicated: bool = False,
) -> Changed | None: ...


@script
def delete(runner: Runs, /, *, job: str, upgraded: bool = False, replicated: bool = False) -> Changed | None: ...


@script
def delete_thread(
    runner: Runs, /, *, thread: str, replicated: bool = False
) -> Literal["busy", "missing", "deleted"]: ...
