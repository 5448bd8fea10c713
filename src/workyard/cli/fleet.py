"""Commands that run a worker, and that show the fleet and its tools."""

import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from workyard.cli import options as o
from workyard.cli.output import print_json, print_table, say
from workyard.schemas.errors import InvalidInput
from workyard.schemas.extras import require

if TYPE_CHECKING:
    from workyard.schemas.catalog import GroupUse, ToolUse, UseOverTime, WorkerInfo


class Pool(StrEnum):
    prefork = "prefork"
    threads = "threads"
    async_ = "async"


# On macOS a process that has used TLS or the system's proxy settings may crash in a child that it forks.
DEFAULT_POOL = Pool.threads if sys.platform == "darwin" else Pool.prefork


def worker(
    app: o.AppSpec = None,
    concurrency: o.Concurrency = None,
    queues: Annotated[str | None, typer.Option(metavar="Q,...", help="Default: all of the app's queues.")] = None,
    pool: Annotated[
        Pool, typer.Option(help="threads and async suit many slow calls. Only prefork can kill.")
    ] = DEFAULT_POOL,
    grace: Annotated[float | None, typer.Option(metavar="SECONDS", help="How long steps get after SIGTERM.")] = None,
    host: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the machine's name.")] = None,
    slots: Annotated[list[str] | None, typer.Option(metavar="GROUP=A,B", help="This host's slots of a group.")] = None,
) -> None:
    """Run one worker of a fleet."""
    require("`workyard worker`", "worker")
    from workyard.embedded.server import redis_for
    from workyard.orchestrator.definitions.publishing import profile_of
    from workyard.schemas.settings import load_settings
    from workyard.workers.apps import load_registry
    from workyard.workers.celery_app.app import run_worker

    settings = load_settings(app=app, grace=grace, host=host, slots=" ".join(slots) if slots else None)
    registry = load_registry(settings.app)
    names = [name.strip() for name in queues.split(",") if name.strip()] if queues else registry.queues
    if unknown := [name for name in names if name not in registry.queues]:
        raise InvalidInput(f'The app has no queue "{unknown[0]}". Its queues are {", ".join(registry.queues)}.')
    if not names:
        raise InvalidInput("The app has no kind of job to serve.")
    profile_of(registry, names, settings)  # refuses slots of an unknown group
    with redis_for(settings):
        status = run_worker(registry, settings, queues=names, pool=pool.value, concurrency=concurrency)
    raise typer.Exit(status)


def workers(as_json: o.AsJson = False) -> None:
    """Show the live workers, and any queue that has none."""
    with o.connected() as manager:
        live, queues = manager.workers(), manager.queues()
    if as_json:
        for info in live:
            print_json(info)
    else:
        rows = ((w.name, w.pool, f"{len(w.jobs)}/{w.concurrency}", ", ".join(w.queues), _remarks(w)) for w in live)
        print_table(("WORKER", "POOL", "BUSY", "QUEUES", ""), rows)
    for queue in queues:
        if queue.depth and not queue.workers:
            say(f'No worker is serving queue "{queue.name}", where {queue.depth:,} wait.', "yellow")


def _remarks(info: "WorkerInfo") -> str:
    slots = (f"{group}={','.join(names)} on {info.host}" for group, names in info.slots.items())
    return " ".join([*slots, *["draining"] * info.draining])


def tools(
    slots: Annotated[bool, typer.Option("--slots", help="Show each named slot instead.")] = False,
    as_json: o.AsJson = False,
) -> None:
    """Show every tool and group: who holds it, who waits, and its use over the last day."""
    with o.connected() as manager:
        inventory = manager.tools()
    if as_json:
        for kind, records in (("group", inventory.groups), ("tool", inventory.tools)):
            for record in records:
                print_json({"type": kind, **record.model_dump(mode="json")})
        return
    named = [(group.name, slot) for group in inventory.groups for slot in group.slot_use]
    if slots:
        lines = (
            (group, s.host or "", s.name, (s.job_id or "")[:8], *_day(s.last_day), "disabled" if s.disabled else "")
            for group, s in named
        )
        print_table(("GROUP", "HOST", "SLOT", "HOLDER", "BUSY", "WAIT", ""), lines)
    else:
        rows = [(f"{group.name} (group)", "", *_use(group)) for group in inventory.groups]
        rows += [(tool.name, ", ".join(tool.groups) or tool.group or "", *_use(tool)) for tool in inventory.tools]
        print_table(("NAME", "GROUP", "IN USE", "HOLDERS", "WAITING", "BUSY", "WAIT"), rows)
    for group, slot in named:
        if slot.disabled:
            why = f": {slot.disabled.reason}" if slot.disabled.reason else "."
            say(f"Slot {slot.name} of {group}{f' on {slot.host}' if slot.host else ''} is disabled{why}", "yellow")


def _use(use: "GroupUse | ToolUse") -> tuple[str, ...]:
    holders = (
        f"{h.job_id[:8]} {h.state}" + (f" on {f'{h.host}/' if h.host else ''}{','.join(h.slots)}" if h.slots else "")
        for h in use.holders
    )
    line = [waiter.job_id[:8] for waiter in use.waiters[:5]] + ([f"and {use.waiting - 5:,} more"] * (use.waiting > 5))
    capacity = f"{'∞' if use.capacity is None else use.capacity}{' (set)' if use.capacity_set else ''}"
    return f"{use.in_use}/{capacity}", "\n".join(holders), " ".join(line), *_day(use.last_day)


def _day(day: "UseOverTime | None") -> tuple[str, str]:
    if day is None:
        return "", ""
    return "" if day.busy_share is None else f"{day.busy_share:.0%}", f"{day.mean_wait_seconds:.1f} s"
