"""A schedule's definition, and when its ticks are. Times are milliseconds. These are pure rules."""

import hashlib
from collections import deque
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import cached_property
from itertools import count, islice, takewhile
from typing import Any, TypedDict, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from workyard.schemas import codec
from workyard.schemas.admission import CatchUp, Overlap, Schedule
from workyard.schemas.errors import InvalidInput
from workyard.schemas.jobs import Priority, Record
from workyard.schemas.values import check_seconds, is_seconds, milliseconds, shorten

MAX_CATCH_UP = 100
MISSED_AFTER = 30_000
"""With catch_up="none", a tick that is this late is passed over."""


class ScheduleOptions(TypedDict, total=False):
    cron: str | None
    every: float | None
    timezone: str
    overlap: Overlap
    catch_up: CatchUp
    jitter: float
    labels: Mapping[str, str] | None
    priority: Priority


class ScheduleDefinition(Record):
    name: str
    kind: str
    input: str
    """As a job stores it."""
    cron: str | None = None
    every: float | None = None
    timezone: str = "UTC"
    overlap: Overlap = "skip"
    catch_up: CatchUp = "latest"
    jitter: float = 0
    labels: dict[str, str] = {}
    priority: Priority = "normal"
    owner: list[str] = []
    """For one in code, what tells its app from others in the namespace."""

    @cached_property
    def timing(self) -> str:
        return repr((self.cron, self.every, self.timezone, self.jitter))

    def after(self, moment: int) -> Iterator[int]:
        """Its ticks after `moment`, which for `every` is a tick itself or when the schedule was set."""
        if self.every:
            return count(moment + milliseconds(self.every), milliseconds(self.every))
        # In the hour that a clock repeats, cronsim may begin with the first of the two.
        return (tick for tick in self._cron_ticks(moment, reverse=False) if tick > moment)

    def due(self, tick: int) -> int:
        """Every worker works out the same jitter for a tick."""
        share = int.from_bytes(hashlib.sha256(f"{self.name} {tick}".encode()).digest()[:4]) / 2**32
        return tick + int(share * milliseconds(self.jitter))

    def to_run(self, first: int, now: int) -> tuple[int, bool]:
        """The tick to deal with now that `first` is due, and whether it starts a job."""
        if self.every:
            step = milliseconds(self.every)
            begin = first + max(0, (now - first) // step - MAX_CATCH_UP) * step
        elif next(self.after(first), now + 1) <= now:  # however long nobody ran it, only the latest are looked at
            begin = max(first, min(islice(self._cron_ticks(now, reverse=True), MAX_CATCH_UP + 1), default=first))
        else:
            begin = first
        passed = deque([begin, *takewhile(lambda tick: self.due(tick) <= now, self.after(begin))], MAX_CATCH_UP)
        # Ticks that are only a moment late were not missed, so each of them runs.
        if self.catch_up == "all" or now - self.due(first) < 1000:
            return passed[0], True
        return passed[-1], self.catch_up == "latest" or now - self.due(passed[-1]) < MISSED_AFTER

    def shown(self, state: Mapping[str, Any]) -> Schedule:
        runs = {"last_run": state.get("last_at"), "last_job_id": state.get("last_job"), "error": state.get("error")}
        runs |= {"paused": "paused" in state, "next_run": None if "paused" in state else state.get("due")}
        return Schedule.model_validate(
            dict(self) | runs | {"input": codec.plain(self.input), "in_code": state["source"] == "code"}
        )

    def _cron_ticks(self, moment: int, *, reverse: bool) -> Iterator[int]:
        start = datetime.fromtimestamp(moment / 1000, ZoneInfo(self.timezone))
        return (milliseconds(tick.timestamp()) for tick in CronSim(self.cron or "", start, reverse=reverse))


def define_schedule(name: str, kind: str, stored_input: str, options: ScheduleOptions) -> ScheduleDefinition:
    """Raises `InvalidInput`. The caller has checked the input, the labels and the priority."""
    what, cron, every = f'schedule "{name}"', options.get("cron"), options.get("every")
    if unknown := options.keys() - ScheduleOptions.__annotations__.keys():
        raise InvalidInput(f'A schedule has no option "{min(unknown)}".')
    if (cron is None) == (every is None):
        raise InvalidInput(f"Give {what} either cron= or every=.")
    if every is not None and not (is_seconds(every) and every >= 1):
        raise InvalidInput(f"every of {what} must be a number of seconds from 1 to ten years, not {every!r}.")
    check_seconds(options.get("jitter", 0), f"jitter of {what}")
    for option, words in (("overlap", get_args(Overlap)), ("catch_up", get_args(CatchUp))):
        if (word := options.get(option, words[0])) not in words:
            raise InvalidInput(f"{option} of {what} must be {', '.join(words)}, not {word!r}.")
    try:
        zone = ZoneInfo(options.get("timezone", "UTC"))
    except (ZoneInfoNotFoundError, ValueError, TypeError, OSError):
        message = f'{shorten(repr(options.get("timezone")), 80)} is no time zone. Give {what} one such as "Asia/Seoul".'
        raise InvalidInput(message) from None
    try:
        if cron is not None and next(CronSim(cron, datetime.now(zone)), None) is None:
            raise CronSimError("It never runs")
    except (CronSimError, AttributeError) as error:
        why = error if isinstance(error, CronSimError) else "It is not text"
        raise InvalidInput(
            f"The cron expression of {what}, {shorten(repr(cron), 80)}, cannot be used: {why}."
        ) from None
    given = {option: value for option, value in options.items() if value is not None}
    return ScheduleDefinition.model_validate(given | {"name": name, "kind": kind, "input": stored_input})
