"""Commands for schedules."""

from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from workyard.cli import options as o
from workyard.cli.output import print_json, print_table, say

if TYPE_CHECKING:
    from workyard.schemas.admission import Schedule

Name = Annotated[str, typer.Argument(metavar="NAME")]


def schedule(
    name: Name,
    kind: o.Kind,
    input_json: o.InputJson = None,
    cron: Annotated[str | None, typer.Option(help='Such as "0 9 * * MON-FRI".')] = None,
    every: Annotated[float | None, typer.Option(metavar="SECONDS")] = None,
    timezone: str = "UTC",
    overlap: Annotated[str, typer.Option(help="skip, allow or queue, while an earlier job is unfinished.")] = "skip",
    catch_up: Annotated[str, typer.Option(help="latest, all or none, of the ticks that were missed.")] = "latest",
    jitter: Annotated[float, typer.Option(metavar="SECONDS")] = 0,
    label: o.Labels = None,
    priority: o.Priority = o.Level.normal,
    as_json: o.AsJson = False,
) -> None:
    """Start a job at each tick, or change the schedule of this name."""
    from workyard.cli.inputs import shared_fields

    timing = cast(
        Any,
        {
            "cron": cron,
            "every": every,
            "timezone": timezone,
            "overlap": overlap,
            "catch_up": catch_up,
            "jitter": jitter,
        },
    )
    with o.connected() as manager:
        fields = shared_fields(input_json, None)
        _print(
            [manager.schedule(name, kind, fields, labels=o.parse_labels(label), priority=priority.value, **timing)],
            as_json,
        )


def schedules(as_json: o.AsJson = False) -> None:
    """List the schedules, with their next and last runs."""
    with o.connected() as manager:
        _print(manager.schedules(), as_json)


def unschedule(name: Name) -> None:
    """Remove a schedule. Jobs that it has started go on."""
    with o.connected() as manager:
        manager.unschedule(name)
    say(f'Removed the schedule "{name}".')


def pause_schedule(name: Name, as_json: o.AsJson = False) -> None:
    """Start none of a schedule's jobs until it is resumed."""
    with o.connected() as manager:
        _print([manager.pause_schedule(name)], as_json)


def resume_schedule(name: Name, as_json: o.AsJson = False) -> None:
    """Go on from a schedule's next tick."""
    with o.connected() as manager:
        _print([manager.resume_schedule(name)], as_json)


def trigger_schedule(name: Name, idempotency_key: o.IdempotencyKey = None, as_json: o.AsJson = False) -> None:
    """Start a schedule's job now, and print its id."""
    with o.connected() as manager:
        job = manager.trigger_schedule(name, idempotency_key=idempotency_key)
    print_json(job) if as_json else print(job.id)


def _print(found: Iterable["Schedule"], as_json: bool) -> None:
    if as_json:
        for one in found:
            print_json(one)
        return
    rows = (
        (
            s.name,
            s.kind,
            f"{s.cron} {s.timezone}" if s.cron else f"every {s.every:.12g} s",
            "paused" if s.paused else _local(s.next_run),
            _local(s.last_run),
            s.error or "",
        )
        for s in found
    )
    print_table(("NAME", "KIND", "WHEN", "NEXT", "LAST", ""), rows)


def _local(moment: datetime | None) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}" if moment else ""
