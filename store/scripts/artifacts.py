"""The scripts of a job's files."""
# mypy: disable-error-code="empty-body"

from typing import TypedDict

from workyard.store.scripts import Runs, script


class Version(TypedDict):
    step: int
    media_type: str
    size: int
    raw: list[bytes]


@script
def read_artifact(runner: Runs, /, *, job: str, name: str) -> Version | None: ...


@script
def save_artifact(runner: Runs, /, *, name: str, data: bytes, media_type: str, draft: bool) -> None: ...
