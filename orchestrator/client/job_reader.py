"""Reads what is stored about jobs. Nothing here writes."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from workyard.orchestrator.client.options import label_facets
from workyard.schemas.errors import InvalidInput, NotFound
from workyard.schemas.jobs import (
    FINAL_STATUSES,
    STATUSES,
    Artifact,
    Checkpoint,
    ErrorRecord,
    Event,
    Job,
    JobResult,
    Page,
    Status,
)
from workyard.schemas.values import dump, shorten
from workyard.store.store import Store

MAX_PAGE = 500
EVENT_BATCH = 1000
_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_EVENT_ID = re.compile(r"[0-9]{1,15}-[0-9]{1,15}")


def no_such_job(job_id: object) -> NotFound:
    return NotFound(f"There is no job {shorten(repr(job_id), 60)}. It may have expired.", code="JOB_NOT_FOUND")


def checked_id(job_id: str) -> str:
    """An id becomes part of a key, so anything else must not get that far."""
    if not isinstance(job_id, str) or not _ID.fullmatch(job_id):
        raise no_such_job(job_id)
    return job_id


def check_event_id(event_id: str | None) -> None:
    if event_id is not None and not (isinstance(event_id, str) and _EVENT_ID.fullmatch(event_id)):
        raise InvalidInput(f"{shorten(repr(event_id), 60)} is not an event's id.")


def job_from_fields(fields: Mapping[str, str]) -> Job:
    nested = {name: json.loads(fields[name]) for name in ("labels", "question", "error", "usage") if name in fields}
    return Job.model_validate({**fields, **nested, "cancel_requested": "cancel" in fields})


class JobReader:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._key = store.key

    def job(self, job_id: str) -> Job:
        with self._store.redis() as client:
            stored = client.hgetall(self._key("job", checked_id(job_id)))
        if not stored:
            raise no_such_job(job_id)
        return job_from_fields({name.decode(): value.decode() for name, value in stored.items()} | {"id": job_id})

    def find(self, prefix: str) -> str:
        """The id of the one job that begins with `prefix`."""
        if _ID.fullmatch(prefix := prefix.lower()):
            return prefix
        if not re.fullmatch(r"[0-9a-f-]{1,36}", prefix):
            raise no_such_job(prefix)
        ids = set()
        with self._store.redis() as client:
            for key in client.scan_iter(self._key("job", prefix.ljust(36, "?")), count=10_000):
                ids.add(key.decode()[-36:])
                if len(ids) > 1:
                    raise InvalidInput(
                        f'"{prefix}" begins several jobs: {", ".join(sorted(ids))}.', code="AMBIGUOUS_ID"
                    )
        if not ids:
            raise no_such_job(prefix)
        return str(ids.pop())

    def result(self, job_id: str) -> JobResult | None:
        """None while the job is not final."""
        with self._store.redis() as client:
            while True:
                fields = ("status", "kind", "state", "error", "finished_at")
                before = client.hmget(self._key("job", checked_id(job_id)), fields)
                status, kind, state, error, _ = (value and value.decode() for value in before)
                if status is None:
                    raise no_such_job(job_id)
                if status not in FINAL_STATUSES:
                    return None
                with client.pipeline() as pipe:
                    pipe.hmget(self._key("job", job_id), fields)
                    pipe.hmget(self._key("states", job_id), ("output", "" if error else state))
                    pipe.hgetall(self._key("artifacts", job_id))
                    pipe.lrange(self._key("notes", job_id), 0, -1)
                    after, (output, final_state), artifacts, notes = pipe.execute()
                if after == before:  # or else it was retried between the two reads
                    break
        latest = {name.decode(): json.loads(versions)[-1] for name, versions in sorted(artifacts.items())}
        return JobResult(
            id=job_id,
            kind=kind,
            status=status,
            output=json.loads(output or final_state or "null"),
            artifacts=[Artifact(name=name, **version) for name, version in latest.items() if "draft" not in version],
            notes=[json.loads(note)["text"] for note in notes],
            error=error and json.loads(error),
        )

    def artifact(self, job_id: str, name: str) -> tuple[Artifact, bytes]:
        name = shorten(name, 1000)
        version, data, _ = self._store.evaluate("artifacts/read_artifact", job=checked_id(job_id), name=name)
        if data is None:
            self.job(job_id)
            raise NotFound(f"Job {job_id} has no artifact {shorten(repr(name), 100)}.", code="ARTIFACT_NOT_FOUND")
        return Artifact(name=name, **version), data

    def input(self, job_id: str) -> bytes:
        with self._store.redis() as client:
            stored: bytes | None = client.hget(self._key("states", checked_id(job_id)), "0")
        if stored is None:
            raise no_such_job(job_id)
        return stored

    def checkpoints(self, job_id: str) -> list[Checkpoint]:
        with self._store.redis() as client, client.pipeline() as pipe:
            pipe.lrange(self._key("checkpoints", checked_id(job_id)), 0, -1)
            pipe.hgetall(self._key("states", job_id))
            stored, states = pipe.execute()
        if not stored:
            raise no_such_job(job_id)
        return [
            Checkpoint.model_validate(checkpoint | {"state": json.loads(states[checkpoint["state"].encode()])})
            for checkpoint in map(json.loads, stored)
        ]

    def errors(self, job_id: str) -> list[ErrorRecord]:
        self.job(job_id)
        with self._store.redis() as client:
            records = [json.loads(record) for record in client.lrange(self._key("errors", job_id), 0, -1)]
        for snapshot in (record["context_snapshot"] for record in records):
            with suppress(KeyError):
                snapshot["state"] = json.loads(snapshot["state"])
        return [ErrorRecord.model_validate(record) for record in records]

    def events(self, job_id: str, after: str | None, limit: int = EVENT_BATCH) -> tuple[list[Event], bool]:
        """Up to `limit` events, and whether the job is final with none after them."""
        check_event_id(after)
        status, raw, _ = self._store.evaluate("reads/read_events", job=checked_id(job_id), after=after, limit=limit)
        if raw is None:
            raise no_such_job(job_id)
        events = [Event(job_id=job_id, **event) for event in json.loads(raw)]
        return events, status in FINAL_STATUSES and len(events) < limit

    def feed(self, after: str, *, wait: float | None = None, limit: int = EVENT_BATCH) -> list[Event]:
        """The latest events of all jobs. `wait` must be under the connection's 5 s reply timeout."""
        check_event_id(after)
        with self._store.redis() as client:
            streams = client.xread({self._key("feed"): after}, count=limit, block=round(wait * 1000) if wait else None)
        return [
            Event(id=event_id.decode(), job_id=job_id.decode(), **json.loads(body))
            for _, entries in streams or ()
            for event_id, entry in entries
            for job_id, body in entry.items()
        ]

    def feed_position(self) -> str:
        """The id after which `feed` gives only what happens from now on."""
        with self._store.redis() as client:
            last = client.xrevrange(self._key("feed"), count=1)
        return str(last[0][0].decode()) if last else "0-0"

    def counts(self, kind: str | None = None) -> dict[Status, int]:
        facet = "all" if kind is None else f"kind:{kind}"
        with self._store.redis() as client, client.pipeline(transaction=False) as pipe:
            for status in STATUSES:
                pipe.zcard(self._key("index", status, facet)).zcard(self._key("index", f"{status}+", facet))
            sizes = pipe.execute()
        return {status: sizes[2 * n] + sizes[2 * n + 1] for n, status in enumerate(STATUSES)}

    def page(
        self,
        *,
        status: Status | Sequence[Status] | None,
        kind: str | None,
        labels: Mapping[str, str] | None,
        parent_id: str | None,
        since: datetime | None,
        until: datetime | None,
        limit: int,
        cursor: str | None,
    ) -> Page[Job]:
        statuses: Sequence[str] = [status] if isinstance(status, str) else status or STATUSES
        if unknown := [name for name in statuses if name not in STATUSES]:
            raise InvalidInput(f"There is no status {shorten(repr(unknown[0]), 60)}. They are {', '.join(STATUSES)}.")
        if not isinstance(limit, int) or not 1 <= limit <= MAX_PAGE:
            raise InvalidInput(f"limit must be from 1 to {MAX_PAGE}, not {limit!r}.")
        if cursor is not None and not re.fullmatch(r"[0-9]{1,17}", str(cursor)):
            raise InvalidInput("cursor must be the next_cursor of an earlier page.")
        facets = label_facets(labels or {})
        facets += [
            f"{name}:{shorten(str(v), 100)}" for name, v in (("kind", kind), ("parent", parent_id)) if v is not None
        ]
        ends = [int(cursor)] if cursor else []
        ends += [_microseconds(until, "until")] if until is not None else []
        found: dict[str, Any] = (
            self._store.run(
                "reads/list",
                shelves=dump(sorted({*statuses, *(f"{name}+" for name in statuses if name in FINAL_STATUSES)})),
                facets=dump(facets or ["all"]),
                newest=f"({min(ends)}" if ends else "+inf",
                oldest="-inf" if since is None else _microseconds(since, "since"),
                limit=limit,
            )
            or {}
        )
        return Page[Job](items=[job_from_fields(job) for job in found.get("jobs", ())], next_cursor=found.get("cursor"))


def _microseconds(moment: datetime, what: str) -> int:
    try:
        return round(moment.timestamp() * 1_000_000)
    except (AttributeError, ValueError, OverflowError):
        raise InvalidInput(f"{what} must be a datetime, not {shorten(repr(moment), 60)}.") from None
