"""Stores schedules, from code and at run time, and starts the jobs of their ticks."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from workyard.orchestrator.client.job_reader import JobReader
from workyard.orchestrator.client.start_request import StartRequest, digest, key_alias
from workyard.orchestrator.client.starting import StaleEntry, Starter, refusal_to_create
from workyard.orchestrator.definitions.ticks import ScheduleDefinition, ScheduleOptions, define_schedule
from workyard.schemas import codec
from workyard.schemas.admission import Schedule
from workyard.schemas.errors import Conflict, InvalidInput, NotFound, RedisUnavailable, TooManyJobs, WorkyardError
from workyard.schemas.jobs import Job
from workyard.schemas.values import shorten
from workyard.store.scripts import schedules as scripts
from workyard.store.store import Store

State = dict[str, Any]
"""What Redis holds for a schedule: its definition as JSON, and its ticks."""


def check_schedule_name(name: object) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.:-]{0,127}", name):
        raise InvalidInput(
            f"{shorten(repr(name), 80)} cannot name a schedule. Use up to 128 letters, digits and _ . : -"
        )


def request_for(name: str, kind: str, job_input: Any, labels: Any, priority: Any) -> StartRequest:
    own = {**labels, "schedule": name} if isinstance(labels, Mapping) else labels or {"schedule": name}
    return StartRequest(kind, job_input, priority=priority, labels=own)


class Schedules:
    def __init__(self, store: Store, starter: Starter) -> None:
        self._store = store
        self._starter = starter

    def set(self, name: str, kind: str, job_input: Any, options: ScheduleOptions) -> Schedule:
        check_schedule_name(name)
        request = request_for(name, kind, job_input, options.get("labels"), options.get("priority", "normal"))
        checked = self._starter.check([request], numbered=False, fresh=True).items[0].input
        return self._put(define_schedule(name, kind, checked, options), "runtime")

    def publish(self, definitions: Iterable[ScheduleDefinition], owner: list[str], *, replace: bool) -> None:
        """An app's own. Those that its earlier code had, and it no longer has, are removed."""
        names = {self._put(d.model_copy(update={"owner": owner}), "code", keep=not replace).name for d in definitions}
        for state in self._states() if replace else ():
            if state["name"] not in names and set(_definition(state).owner) & set(owner):
                scripts.change(self._store, name=state["name"], action="remove")

    def all(self) -> list[Schedule]:
        return [_definition(state).shown(state) for state in self._states()]

    def remove(self, name: str, *, from_code: bool = False) -> None:
        if self._state(name)["source"] == "code" and not from_code:
            raise Conflict(
                f'Schedule "{name}" is defined in code. Remove it there, or pause it.', code="SCHEDULE_IN_CODE"
            )
        scripts.change(self._store, name=name, action="remove")

    def pause(self, name: str) -> Schedule:
        self._state(name)
        return self._shown(name, scripts.change(self._store, name=name, action="pause"))

    def resume(self, name: str) -> Schedule:
        """The ticks of the pause are not made up."""
        state, now = self._state(name), self._now()
        definition, last = _definition(state), state.get("next", now)
        if last <= now:  # `every` keeps its rhythm
            since = now - (now - last) % round(1000 * definition.every) if definition.every else now
            last = _following(definition, since).get("next", last)
        tick = {"next": last, "due": definition.due(last)}
        return self._shown(name, scripts.change(self._store, name=name, action="resume", tick=tick))

    def trigger(self, name: str, key: str | None) -> Job:
        """Start its job now, even while it is paused, and leave its ticks as they are."""
        own_key = None if key is None else digest([name, key_alias(key)])
        while True:
            state = self._state(name)
            overlap = "queue" if _definition(state).overlap == "queue" else "allow"
            if job_id := self._start(state, {"manual": True, "at": self._now(), "overlap": overlap}, own_key):
                return JobReader(self._store).job(job_id)

    def run_due(self, in_code: list[str], batch: int) -> float | None:
        """Deal with one tick of each that is due. Returns the seconds until another is, if there is one."""
        due, moved = scripts.read_due(self._store, in_code=in_code, batch=batch), False
        for state in map(json.loads, due.get("raw", ())):
            definition = _definition(state)
            at, runs = definition.to_run(state["next"], due["now"])
            tick = {"expected": state["next"], "at": at, "overlap": definition.overlap} | _following(definition, at)
            if definition.overlap == "skip" and definition.catch_up == "all" and state.get("behind_until", 0) >= at:
                tick["overlap"] = "queue"  # or of the ticks that are made up, all but the first would be skipped
            if definition.catch_up == "all" and tick.get("due", due["now"] + 1) <= due["now"]:
                tick["behind_until"] = due["now"]
            moved = self._tick(state, tick, runs) or moved
        return 0 if moved else due["next_in"] / 1000 if "next_in" in due else None

    def next_in(self, in_code: list[str]) -> float | None:
        due = scripts.read_due(self._store, in_code=in_code, batch=1)
        return 0 if "raw" in due else due["next_in"] / 1000 if "next_in" in due else None

    def _tick(self, state: State, tick: dict[str, Any], runs: bool) -> bool:
        error = None
        try:
            if runs:
                self._start(state, tick)
                return True
        except RedisUnavailable:
            raise
        except WorkyardError as refusal:
            if refusal.code == TooManyJobs.code:
                return False  # it stays due until the namespace has room
            error = refusal.message
        except Exception as fault:  # of middleware, which must not hold up the other schedules
            error = shorten(repr(fault), 1000)
        scripts.change(self._store, name=state["name"], action="pass", tick=_identified(state, tick), error=error)
        return True

    def _start(self, state: State, tick: dict[str, Any], key: str | None = None) -> str | None:
        """None if another process had this tick, or it overlaps."""
        d = _definition(state)
        request = replace(request_for(d.name, d.kind, codec.plain(d.input), d.labels, d.priority), idempotency_key=key)
        with self._starter.around([request]):
            try:
                batch = self._starter.check([request], numbered=False)
                reply = batch.create(self._store, _own(batch.items, d), tick=_identified(state, tick))
            except StaleEntry:
                batch = self._starter.check([request], numbered=False, fresh=True)
                reply = batch.create(self._store, _own(batch.items, d), tick=_identified(state, tick))
        if reply.get("refused") == "tick" or (reply.get("refused") == "overlap" and "manual" not in tick):
            return None
        if "refused" in reply:
            raise refusal_to_create(reply, self._store.settings)
        return str((reply["found"][0][1] if "found" in reply else batch.items[0].options)["id"])

    def _put(self, definition: ScheduleDefinition, source: str, *, keep: bool = False) -> Schedule:
        text = definition.model_dump_json()
        following = _following(definition, self._now())
        reply = scripts.put(
            self._store,
            name=definition.name,
            source=source,
            definition=text,
            revision=digest(text),
            timing=definition.timing,
            keep=keep,
            **following,
        )
        if "refused" in reply:
            raise Conflict(
                f'Schedule "{definition.name}" is defined in code. Change it there.', code="SCHEDULE_IN_CODE"
            )
        return self._shown(definition.name, reply)

    def _shown(self, name: str, reply: scripts.Stored | None) -> Schedule:
        if reply is None:
            raise _no_such_schedule(name)
        return _definition(reply["schedule"]).shown(reply["schedule"])

    def _state(self, name: str) -> State:
        if not (stored := self._store.send(("HGET", self._store.key("schedules"), shorten(str(name), 200)))):
            raise _no_such_schedule(name)
        return dict(json.loads(stored))

    def _states(self) -> list[State]:
        with self._store.redis() as client:
            stored = dict(client.hscan_iter(self._store.key("schedules"), count=200))
        return [json.loads(stored[name]) for name in sorted(stored)]

    def _now(self) -> int:
        return scripts.read_due(self._store, in_code=[], batch=0)["now"]


def _definition(state: State) -> ScheduleDefinition:
    return ScheduleDefinition.model_validate_json(state["definition"])


def _following(definition: ScheduleDefinition, moment: int) -> dict[str, Any]:
    tick = next(definition.after(moment), None)
    return {} if tick is None else {"next": tick, "due": definition.due(tick)}


def _identified(state: State, tick: dict[str, Any]) -> dict[str, Any]:
    return tick | {"name": state["name"], "revision": state["revision"]}


def _own(items: list[Any], definition: ScheduleDefinition) -> list[Any]:
    """An equal job cannot stand in for a tick's, and the stored input has what its plain JSON lacks."""
    (item,) = items
    item.options.pop("reuse", None)
    if "idempotency" in item.options:  # the caller gave no input, so a change to the schedule's is no conflict
        item.options["input_digest"] = "trigger"
    return [item._replace(input=definition.input)]


def _no_such_schedule(name: object) -> NotFound:
    return NotFound(f"There is no schedule {shorten(repr(name), 80)}.", code="SCHEDULE_NOT_FOUND")
