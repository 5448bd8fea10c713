"""The scripts of a job's files."""
# mypy: disable-error-code="empty-body"

from typing import NotRequired, TypedDict

from workyard.store.scripts import Runs, script


class Version(TypedDict):
    step: int
    media_type: str
    size: int
    object: NotRequired[str]
    raw: NotRequired[list[bytes]]


class Orphans(TypedDict):
    more: bool
    orphans: NotRequired[list[str]]
    claimed_until: int


@script
def read_artifact(runner: Runs, /, *, job: str, name: str) -> Version | None: ...


@script
def save_artifact(
    runner: Runs,
    /,
    *,
    name: str,
    size: int,
    media_type: str,
    draft: bool,
    data: bytes | None = None,
    object: str | None = None,
) -> None: ...


@script
def begin_upload(runner: Runs, /, *, object: str) -> None: ...


@script
def doubt_object(runner: Runs, /, *, object: str) -> None: ...


@script
def claim_orphans(runner: Runs, /, *, batch: int, lease: int) -> Orphans: ...


@script
def forget_objects(runner: Runs, /, *, objects: list[str], claimed_until: int) -> None: ...
