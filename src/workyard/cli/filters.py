"""The options by which `list` and the bulk commands pick jobs."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from workyard.cli.job_names import resolve
from workyard.cli.options import parse_labels
from workyard.schemas.errors import InvalidInput

if TYPE_CHECKING:
    from workyard.managers import GeneralManager
    from workyard.orchestrator.client.filters import Filters

Statuses = Annotated[list[str] | None, typer.Option("--status", help="May be given several times.")]
Parent = Annotated[str | None, typer.Option(metavar="JOB", help="Only this job's children.")]
Moment = Annotated[str | None, typer.Option(metavar="TIME", help="ISO 8601, local unless it has an offset.")]
ErrorCode = Annotated[str | None, typer.Option(metavar="CODE", help="Only jobs that ended with this error.")]
Search = Annotated[str | None, typer.Option(metavar="TEXT", help="The beginning of an id, or words of a title.")]


def filters(
    manager: "GeneralManager",
    status: list[str] | None,
    kind: str | None,
    label: list[str] | None,
    parent: str | None,
    since: str | None,
    until: str | None,
    error_code: str | None,
    search: str | None,
) -> "Filters":
    return {
        "status": cast(Any, status or None),
        "kind": kind,
        "labels": parse_labels(label) or None,
        "parent_id": parent and resolve(manager, parent),
        "since": _moment(since, "--since"),
        "until": _moment(until, "--until"),
        "error_code": error_code,
        "search": search,
    }


def _moment(text: str | None, flag: str) -> datetime | None:
    try:
        return None if text is None else datetime.fromisoformat(text)
    except ValueError:
        raise InvalidInput(f"{flag} takes a time such as 2030-01-31T09:00, not {text!r}.") from None
