"""Commands that retry, cancel or delete many jobs, and that remove a job or a kind."""

import sys
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Annotated, Any, cast

import typer

from workyard.cli import filters as f
from workyard.cli import options as o
from workyard.cli.job_names import resolve
from workyard.cli.output import FAILED, print_json, say
from workyard.schemas.errors import InvalidInput


def _bulk_command(action: str) -> Callable[..., None]:
    def command(
        status: f.Statuses = None,
        kind: str | None = None,
        label: o.Labels = None,
        parent: f.Parent = None,
        since: f.Moment = None,
        until: f.Moment = None,
        error_code: f.ErrorCode = None,
        search: f.Search = None,
        rate: Annotated[str | None, typer.Option(help='At most so many jobs, such as "50/s".')] = None,
        yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
        as_json: o.AsJson = False,
    ) -> None:
        from workyard.workers.kinds.bulk.kind import statuses_for

        pace = _per_second(rate)
        with o.connected() as manager:
            filters = f.filters(manager, status, kind, label, parent, since, until, error_code, search)
            if not any(filters.values()):
                raise InvalidInput(f"{action}-all needs a filter, such as --kind or --status.")
            manager.list(**filters | {"search": None}, limit=1)  # refuses a bad one
            statuses, as_of = cast(Any, statuses_for(action, status)), None if yes else datetime.now(UTC)
            count = manager.count(**filters | {"status": statuses}) if statuses else 0
            jobs = f"{count:,} {'job' if count == 1 else 'jobs'}"
            if not count:
                if kind is not None and not manager.count(kind=kind):
                    manager.kind(kind)  # refuses a misspelt one
                say(f"No job that matches is one to {action}.")
                return
            if not yes and not _confirmed(f"{action.capitalize()} {jobs}?"):
                say("Nothing was changed. Answer y, or add --yes.")
                raise typer.Exit(FAILED)
            job = getattr(manager, f"{action}_all")(**filters, rate=pace, as_of=as_of)
        print_json(job) if as_json else print(job.id)
        say(f"Job {job.id[:8]} will {action} {jobs}. See `workyard status {job.id[:8]}`.")

    command.__doc__ = f"{action.capitalize()} every job that matches, as a job that shows its progress."
    return command


retry_all, cancel_all, delete_all = map(_bulk_command, ("retry", "cancel", "delete"))


def delete(job_id: o.JobId) -> None:
    """Remove a final job and all its data."""
    with o.connected() as manager:
        manager.delete(found := resolve(manager, job_id))
    say(f"Deleted job {found}.")


def forget(kind: o.Kind) -> None:
    """Remove a kind that no worker serves."""
    with o.connected() as manager:
        manager.forget(kind)
    say(f'Forgot "{kind}".')


def _per_second(rate: str | None) -> float | None:
    from workyard.schemas.admission import parse_rate

    if rate is None:
        return None
    calls, seconds = parse_rate(f"{rate}/s" if rate.isdigit() else rate, "--rate", InvalidInput)
    return calls / seconds


def _confirmed(question: str) -> bool:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)  # standard output is for records
    answer = sys.stdin.readline()
    if not (sys.stdin.isatty() and answer.endswith("\n")):  # no terminal has echoed the end of the line
        print(file=sys.stderr)
    return answer.strip().lower() in ("y", "yes")
