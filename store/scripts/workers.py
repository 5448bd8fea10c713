"""The scripts that a worker runs on its own behalf."""
# mypy: disable-error-code="empty-body"

from collections.abc import Sequence
from typing import Any, Literal, NotRequired, TypedDict

from workyard.store.scripts import Runs, script


class Renewed(TypedDict):
    refused: NotRequired[list[str]]
    lost: NotRequired[list[str]]
    unknown: bool


@script
def renew(
    runner: Runs,
    /,
    *,
    steps: Sequence[dict[str, Any]],
    leases: Sequence[str],
    worker: str,
    info: str,
    profile: str | None = None,
    description: str | None = None,
) -> Renewed: ...


@script
def abandon(
    runner: Runs, /, *, steps: Sequence[dict[str, Any]], leases: Sequence[str], reason: Literal["crash", "drain"]
) -> None: ...


@script
def reroute(runner: Runs, /, *, job: str, step: int) -> bool: ...


@script
def apply_capacities(runner: Runs, /, *, lanes: dict[str, str]) -> bool: ...


@script
def publish(runner: Runs, /, *, tables: dict[str, dict[str, str]], policy: str | None, replace: bool) -> None: ...
