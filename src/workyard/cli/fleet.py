"""Commands that run a worker, and that show the fleet and its tools."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from workyard.cli import options as o
from workyard.cli.output import print_json, print_table, say
from workyard.schemas.errors import InvalidInput
from workyard.schemas.extras import require

if TYPE_CHECKING:
    from workyard.schemas.catalog import Use


class Pool(StrEnum):
    prefork = "prefork"
    threads = "threads"


def worker(
    app: o.AppSpec = None,
    concurrency: o.Concurrency = None,
    queues: Annotated[str | None, typer.Option(metavar="Q,...", help="Default: all of the app's queues.")] = None,
    pool: Annotated[Pool, typer.Option(help="Threads suit many slow calls, but cannot be killed.")] = Pool.prefork,
    grace: Annotated[float | None, typer.Option(metavar="SECONDS", help="How long steps get after SIGTERM.")] = None,
) -> None:
    """Run one worker of a fleet."""
    require("`workyard worker`", "worker")
    from workyard.embedded.server import redis_for
    from workyard.schemas.settings import load_settings
    from workyard.workers.apps import load_registry
    from workyard.workers.celery_app.app import run_worker

    settings = load_settings(app=app, grace=grace)
    registry = load_registry(settings.app)
    names = [name.strip() for name in queues.split(",") if name.strip()] if queues else registry.queues
    if unknown := [name for name in names if name not in registry.queues]:
        raise InvalidInput(f'The app has no queue "{unknown[0]}". Its queues are {", ".join(registry.queues)}.')
    if not names:
        raise InvalidInput("The app has no kind of job to serve.")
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
        rows = (
            (w.name, w.pool, f"{len(w.jobs)}/{w.concurrency}", ", ".join(w.queues), "draining" if w.draining else "")
            for w in live
        )
        print_table(("WORKER", "POOL", "BUSY", "QUEUES", ""), rows)
    for queue in queues:
        if queue.depth and not queue.workers:
            say(f'No worker is serving queue "{queue.name}", where {queue.depth:,} wait.', "yellow")


def tools(as_json: o.AsJson = False) -> None:
    """Show every tool and group: who holds it, and who waits."""
    with o.connected() as manager:
        inventory = manager.tools()
    if as_json:
        for kind, records in (("group", inventory.groups), ("tool", inventory.tools)):
            for record in records:
                print_json({"type": kind, **record.model_dump(mode="json")})
        return
    rows = [(f"{group.name} (group)", "", *_use(group, group.capacity)) for group in inventory.groups]
    rows += [(tool.name, tool.group or "", *_use(tool, tool.capacity)) for tool in inventory.tools]
    print_table(("NAME", "GROUP", "IN USE", "HOLDERS", "WAITING"), rows)


def _use(use: "Use", capacity: int | None) -> tuple[str, str, str]:
    holders = (f"{h.job_id[:8]} {h.state}{f' on {h.slot}' if h.slot else ''}" for h in use.holders)
    line = [waiter.job_id[:8] for waiter in use.waiters[:5]] + ([f"and {use.waiting - 5:,} more"] * (use.waiting > 5))
    return f"{len(use.holders)}/{capacity or '∞'}", "\n".join(holders), " ".join(line)
