"""The manager's methods for running a fleet: limits, pauses, schedules and bulk actions."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any, Literal, Unpack, get_args

from pydantic import BaseModel

from workyard.orchestrator.client.filters import Filters, count_of, page_of
from workyard.orchestrator.client.job_manager import JobManager
from workyard.orchestrator.client.limits import change_limits, read_limits
from workyard.orchestrator.client.schedules import Schedules
from workyard.orchestrator.client.start_request import StartRequest, kind_name
from workyard.orchestrator.client.starting import Starter
from workyard.orchestrator.definitions.ticks import ScheduleOptions
from workyard.schemas.admission import BULK_KIND, Limits, Schedule, parse_rate
from workyard.schemas.errors import Conflict, InvalidInput
from workyard.schemas.jobs import Job, OpenStatus
from workyard.store.store import Store

Kind = str | Callable[..., Any]
Action = Literal["retry", "cancel", "delete"]
Rate = str | float | None
UNCHANGED: Any = object()


class Operations:
    _store: Store
    _jobs: JobManager
    _starter: Starter

    def set_limit(
        self,
        kind: Kind,
        key: object = None,
        *,
        concurrency: int | None = UNCHANGED,
        rate: str | None = UNCHANGED,
        weight: float | None = UNCHANGED,
    ) -> Limits:
        """Override the definition for one key, or with no key for each. None takes an override back."""
        given = {"concurrency": concurrency, "rate": rate, "weight": weight}
        if not (changes := {name: value for name, value in given.items() if value is not UNCHANGED}):
            raise InvalidInput("set_limit needs concurrency, rate or weight.")
        return change_limits(self._store, kind_name(kind), key, changes)

    def limits(self, kind: Kind, *, top: int = 20) -> Limits:
        """A kind's limits, with its `top` busiest keys and as many of those that have limits of their own."""
        return read_limits(self._store, self._jobs.catalog.kind(kind_name(kind)).name, top)

    def pause(self, kind: Kind, key: object = None) -> Limits:
        """Steps that are running finish, and no other begins until `resume`. Starts are still accepted."""
        return change_limits(self._store, kind_name(kind), key, {"paused": True})

    def resume(self, kind: Kind, key: object = None) -> Limits:
        """Take back the `pause` that had the same arguments."""
        return change_limits(self._store, kind_name(kind), key, {"paused": None})

    def schedule(
        self,
        name: str,
        kind: Kind,
        input: Mapping[str, Any] | BaseModel | None = None,
        **options: Unpack[ScheduleOptions],
    ) -> Schedule:
        """Start a job at each tick of `cron`, or `every` so many seconds. It replaces one of the same name."""
        return self._schedules.set(name, kind_name(kind), input, options)

    def schedules(self) -> list[Schedule]:
        return self._schedules.all()

    def unschedule(self, name: str) -> None:
        """Jobs that it has started go on."""
        self._schedules.remove(name)

    def pause_schedule(self, name: str) -> Schedule:
        return self._schedules.pause(name)

    def resume_schedule(self, name: str) -> Schedule:
        """The ticks that passed meanwhile are not made up."""
        return self._schedules.resume(name)

    def trigger_schedule(self, name: str, *, idempotency_key: str | None = None) -> Job:
        """Start a schedule's job now, even while it is paused. The same key again gives the same job."""
        return self._schedules.trigger(name, idempotency_key)

    def count(self, **filters: Unpack[Filters]) -> int:
        """How many jobs `list` would give with these filters."""
        return count_of(self._jobs.reader, filters)

    def delete(self, job_id: str) -> None:
        """Remove a final job and all its data."""
        self._jobs.delete(job_id)

    def retry_all(self, *, rate: Rate = None, as_of: datetime | None = None, **filters: Unpack[Filters]) -> Job:
        """Start a job that retries each job that matches now, at most `rate` a second or as in "100/m".

        With no `status`, it takes only failed jobs.
        `as_of` is when the jobs were counted. Those that have been started or have ended since are left out.
        """
        return self._bulk("retry", filters, rate, as_of)

    def cancel_all(self, *, rate: Rate = None, as_of: datetime | None = None, **filters: Unpack[Filters]) -> Job:
        """Start a job that cancels each job that matches now."""
        return self._bulk("cancel", filters, rate, as_of)

    def delete_all(self, *, rate: Rate = None, as_of: datetime | None = None, **filters: Unpack[Filters]) -> Job:
        """Start a job that deletes each final job that matches now."""
        return self._bulk("delete", filters, rate, as_of)

    def forget(self, kind: Kind) -> None:
        """Remove a kind that no worker serves, with its limits and schedules. Its final jobs can still be read."""
        name = self._jobs.catalog.kind(kind_name(kind)).name
        if serving := [worker.name for worker in self._jobs.catalog.fleet()[0] if name in worker.kinds]:
            raise Conflict(f'The worker {serving[0]} serves "{name}". Stop it first.', code="KIND_IN_USE")
        if unfinished := self.count(kind=name, status=get_args(OpenStatus)):
            raise Conflict(f'"{name}" has {unfinished:,} unfinished jobs. Cancel them first.', code="KIND_IN_USE")
        for schedule in self.schedules():
            if schedule.kind == name:
                self._schedules.remove(schedule.name, from_code=True)
        self._jobs.catalog.forget(name)

    @property
    def _schedules(self) -> Schedules:
        return Schedules(self._store, self._starter)

    def _bulk(self, action: Action, filters: Filters, rate: Rate, as_of: datetime | None) -> Job:
        if not (as_of is None or isinstance(as_of, datetime)):
            raise InvalidInput(f"as_of must be a datetime, not {as_of!r}.")
        page_of(self._jobs.reader, filters | {"search": None}, 1, None)  # refuses a bad filter
        given = {name: _plain(value) for name, value in filters.items() if value is not None}
        if empty := [name for name, value in given.items() if not (value.strip() if isinstance(value, str) else value)]:
            raise InvalidInput(
                f"The filter {empty[0]} of {action}_all is empty. Leave it out if it is to match any job."
            )
        if not given:
            raise InvalidInput(f"{action}_all needs a filter, so that a slip cannot reach every job.")
        if isinstance(rate, str):
            calls, seconds = parse_rate(rate, "rate", InvalidInput)
            rate = calls / seconds
        if rate is not None and not (isinstance(rate, int | float) and 0 < rate < 10**9):
            raise InvalidInput(f'rate must be a number of jobs a second, or like "100/m", not {rate!r}.')
        title = f"{action} all: " + ", ".join(f"{name}={value}" for name, value in given.items())
        asked = {"action": action, "filters": given, "rate": rate, "as_of": _plain(as_of), "title": title}
        request = StartRequest(BULK_KIND, asked, priority="high")
        return self._starter.start([request], internal=True)[0][0]


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        return value.astimezone().isoformat()
    return dict(value) if isinstance(value, Mapping) else list(value) if isinstance(value, tuple | set) else value
