"""A Celery app's `beat_schedule` as schedules of the kind "canvas"."""

import re
from collections.abc import Mapping
from typing import Any

from celery import Celery, schedules

from workyard.orchestrator.client.start_request import digest
from workyard.orchestrator.definitions.registry import Registry
from workyard.schemas.errors import DefinitionError, InvalidInput
from workyard.schemas.settings import load_settings
from workyard.workers.kinds.canvas import wire
from workyard.workers.kinds.canvas.routes import Routes
from workyard.workers.kinds.canvas.start_hook import checked_plan

_WEEKS = [set(range(first, min(first + 7, 32))) for first in range(1, 32, 7)]


def add_schedules(app: Registry, routes: Routes) -> None:
    names, queues = routes.names, routes.queues  # first, since loading the tasks may add entries
    for name, entry in routes.app.conf.beat_schedule.items():
        try:
            signature = {part: entry.get(part) for part in ("task", "args", "kwargs", "options")}
            job_input = wire.canvas_input(signature)
            checked_plan(job_input, names, queues, load_settings())
            # As with beat, a tick does not wait for the one before.
            app.schedule(schedule_name(name), wire.KIND, job_input, overlap="allow", **_timing(routes.app, entry))
        except (InvalidInput, DefinitionError) as error:
            raise DefinitionError(f'The entry "{name}" of beat_schedule cannot be used. {error.message}') from None


def schedule_name(name: str) -> str:
    """One that has to change gets a digest, so that two never become one."""
    plain = re.sub(r"[^\w.:-]+", "-", name).strip(".:-")[:100]
    return name if plain == name else f"{plain or 'entry'}-{digest(name)[:6]}"


def _timing(celery: Celery, entry: Mapping[str, Any]) -> dict[str, Any]:
    when = schedules.maybe_schedule(entry.get("schedule"), entry.get("relative", False), app=celery)
    if type(when) is schedules.crontab and not when.nowfun:
        return {"cron": cron_of(when), "timezone": str(celery.timezone)}
    if type(when) is schedules.schedule and not when.relative:
        return {"every": when.seconds}
    raise InvalidInput(f"Only intervals and crontabs are supported, without `relative` or `nowfun`, and not {when!r}.")


def cron_of(when: schedules.crontab) -> str:
    def listed(values: set[int], size: int) -> str:
        return "*" if len(values) == size else ",".join(map(str, sorted(values)))

    days, weekdays = listed(when.day_of_month, 31), listed(when.day_of_week, 7)
    if "*" not in (days, weekdays):  # Celery wants both to match, and cron either
        weeks = [number for number, week in enumerate(_WEEKS, 1) if week <= when.day_of_month]
        if sum(len(_WEEKS[number - 1]) for number in weeks) != len(when.day_of_month):
            raise InvalidInput("With day_of_week, day_of_month must be whole weeks, such as 1-7 or 15-21.")
        days, weekdays = "*", ",".join(f"{day}#{number}" for day in sorted(when.day_of_week) for number in weeks)
    return f"{listed(when.minute, 60)} {listed(when.hour, 24)} {days} {listed(when.month_of_year, 12)} {weekdays}"
