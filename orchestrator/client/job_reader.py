"""Reads what is stored about jobs, of any format."""

import json
import re
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from io import BytesIO
from typing import Any, BinaryIO

from workyard.orchestrator.client.options import label_keys
from workyard.schemas import codec
from workyard.schemas.errors import InvalidInput, NotFound
from workyard.schemas.jobs import (
    FINAL_STATUSES,
    NANODOLLARS,
    STATUSES,
    Artifact,
    Checkpoint,
    Delta,
    ErrorRecord,
    Event,
    Job,
    JobResult,
    Page,
    Status,
)
from workyard.schemas.settings import Settings
from workyard.schemas.traces import trace_of
from workyard.schemas.values import shorten
from workyard.store.objects import open_object
from workyard.store.scripts import JobRecord, reads
from workyard.store.scripts.artifacts import read_artifact
from workyard.store.states import whole
from workyard.store.store import Store

MAX_PAGE = 500
EVENT_BATCH = 1000
FEED_JOBS = 100
LATEST = 2**53
_CURSOR = re.compile(r"([0-9]{1,17})(?:\.([0-9a-f-]{36}))?")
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


def labels_of(record: JobRecord) -> dict[str, str]:
    return dict(key.split(":", 2)[1:] for key in record.get("label_keys", ()))


def job_from_record(record: JobRecord, settings: Settings) -> Job:
    fields = record | {
        "labels": labels_of(record),
        "cancel_requested": "cancel" in record,
        "streams": "stream" in record,
    }
    if (usage := record.get("usage")) and usage.get("priced_calls") == usage["model_calls"]:
        fields["usage"] = usage | {"cost": usage["nanodollars"] / NANODOLLARS}
    if budget := record.get("budget"):
        fields["budget"] = {name: amount / NANODOLLARS for name, amount in budget.items()}
    for name in ("question", "progress"):
        if isinstance(record.get(name), str):
            fields[name] = json.loads(record[name])
    if "parked" in record:
        names = ("signal", "place", "detail", "holders", "stoppable")
        more: dict[str, Any] = {name: record[name] for name in names if name in record}
        fields["waiting"] = {"reason": record["parked"], "until": record.get("wake_at"), **more}
    if "headers" in record and (trace := trace_of(json.loads(record["headers"]))):
        fields |= {"trace_id": trace.id, "trace_url": trace.url(settings.trace_url)}
    return Job.model_validate(fields)


class JobReader:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._key = store.key

    def record(self, job_id: str) -> JobRecord:
        if not (record := reads.read_jobs(self._store, jobs=[checked_id(job_id)])["jobs"][0]):
            raise no_such_job(job_id)
        return record

    def job(self, job_id: str) -> Job:
        return self.as_job(self.record(job_id))

    def as_job(self, record: JobRecord) -> Job:
        if record.get("parked") == "admission":  # only a read works out why
            record = self.record(record["id"])
        if "args_at" in record.get("asking", ()):
            record = record | {"question": self._with_args(record["id"], json.loads(record["question"]))}
        return job_from_record(record, self._store.settings)

    def find(self, prefix: str) -> str:
        """The id of the one job that begins with `prefix`."""
        if _ID.fullmatch(prefix := prefix.lower()):
            return prefix
        if not re.fullmatch(r"[0-9a-f-]{1,36}", prefix):
            raise no_such_job(prefix)
        ids = set()
        with self._store.redis() as client:
            pattern = self._key("checkpoints", prefix.ljust(36, "?"))  # a key that every job of every format has
            for key in client.scan_iter(pattern, count=10_000):
                ids.add(key.decode().split(":")[-2])
                if len(ids) > 1:
                    raise InvalidInput(
                        f'"{prefix}" begins several jobs: {", ".join(sorted(ids))}.', code="AMBIGUOUS_ID"
                    )
        if not ids:
            raise no_such_job(prefix)
        return str(ids.pop())

    def result(self, job_id: str) -> JobResult | None:
        """None while the job is not final."""
        if not (found := reads.read_result(self._store, job=checked_id(job_id))):
            raise no_such_job(job_id)
        if "raw" not in found:
            return None
        latest = {name: json.loads(versions)[-1] for name, versions in sorted(found.get("artifacts", {}).items())}
        return JobResult(
            id=job_id,
            kind=found["job"]["kind"],
            status=found["job"]["status"],
            output=codec.plain(whole(*found["raw"])),
            artifacts=[Artifact(name=name, **version) for name, version in latest.items() if "draft" not in version],
            notes=[json.loads(note)["text"] for note in found.get("notes", ())],
            error=found["job"].get("error"),
        )

    def artifact(self, job_id: str, name: str) -> tuple[Artifact, bytes]:
        artifact, file, _ = self.open_artifact(job_id, name)
        with file:
            return artifact, file.read()

    def open_artifact(self, job_id: str, name: str) -> tuple[Artifact, BinaryIO, str]:
        """The last is a tag that changes with the content."""
        name = shorten(name, 1000)
        if not (version := read_artifact(self._store, job=checked_id(job_id), name=name)):
            self.record(job_id)
            raise NotFound(f"Job {job_id} has no artifact {shorten(repr(name), 100)}.", code="ARTIFACT_NOT_FOUND")
        artifact, settings = (
            Artifact(name=name, media_type=version["media_type"], size=version["size"]),
            self._store.settings,
        )
        if path := version.get("object"):
            file = open_object(settings.artifact_url, f"{settings.namespace}/{path}", artifact.size)
            return artifact, file, path[-12:]
        return artifact, BytesIO(version["raw"][0]), f"{zlib.crc32(version['raw'][0]):x}-{artifact.size:x}"

    def fields(self, job_id: str, names: Sequence[str]) -> dict[str, bytes]:
        """States, and other fields of a job's hash. Those that it lacks are left out."""
        with self._store.redis() as client, client.pipeline() as pipe:
            for key in ("states_1", "job"):
                pipe.hmget(self._key(key, checked_id(job_id)), names)
            return {name: value for row in pipe.execute() for name, value in zip(names, row, strict=True) if value}

    def checkpoints(self, job_id: str) -> list[Checkpoint]:
        while True:
            with self._store.redis() as client:
                kept = list(map(json.loads, client.lrange(self._key("checkpoints", checked_id(job_id)), 0, -1)))
            if not kept:
                raise no_such_job(job_id)
            names = sorted(
                {checkpoint[part] for checkpoint in kept for part in ("state", "base") if part in checkpoint}
            )
            if len(states := self.fields(job_id, names)) == len(names):
                break
            self.record(job_id)  # unless it has expired, a step or a retry has dropped one meanwhile
        return [
            Checkpoint.model_validate(c | {"state": codec.plain(whole(states[c["state"]], states.get(c.get("base"))))})
            for c in kept
        ]

    def errors(self, job_id: str) -> list[ErrorRecord]:
        self.record(job_id)
        with self._store.redis() as client:
            records = [json.loads(record) for record in client.lrange(self._key("errors", job_id), 0, -1)]
        for snapshot in (record["context_snapshot"] for record in records):
            with suppress(KeyError):
                snapshot["state"] = codec.plain(snapshot["state"])
        return [ErrorRecord.model_validate(record) for record in records]

    def events(self, job_id: str, after: str | None, limit: int = EVENT_BATCH) -> tuple[list[Event], bool]:
        """Up to `limit` events, and whether the job is final with none after them."""
        check_event_id(after)
        if not (found := reads.read_events(self._store, job=checked_id(job_id), after=after, limit=limit)):
            raise no_such_job(job_id)
        events = self._events(job_id, found["raw"][0])
        return events, found["status"] in FINAL_STATUSES and len(events) < limit

    def stream(self, job_id: str, after: str | None) -> tuple[Delta | None, bool]:
        """The text after that delta, if there is any, and whether the job is final."""
        if after is not None and not (isinstance(after, str) and _EVENT_ID.fullmatch(after)):
            raise InvalidInput(f"{shorten(repr(after), 60)} is not a delta's id.")
        epoch, offset = map(int, (after or "0-0").split("-"))
        if not (found := reads.read_stream(self._store, job=checked_id(job_id), epoch=epoch, offset=offset)):
            raise no_such_job(job_id)
        text = found["raw"][0].decode(errors="replace")
        delta = Delta(text=text, reset=found["reset"], id=f"{found['epoch']}-{found['size']}")
        return delta if text or delta.reset else None, found["final"]

    def feed(self, after: str, *, wait: float | None = None, limit: int = EVENT_BATCH) -> list[Event]:
        """The latest events of all jobs. `wait` must be under the connection's 5 s reply timeout."""
        check_event_id(after)
        while True:
            with self._store.redis() as client:
                streams = client.xread(
                    {self._key("feed"): after}, count=limit, block=round(wait * 1000) if wait else None
                )
            pointers = [
                (name.decode(), job.decode())
                for _, entries in streams or ()
                for name, entry in entries
                for job in entry
            ]
            # A job that has been removed has no events for the feed to point at.
            if (events := self._pointed_at(pointers)) or not pointers:
                return events
            after = pointers[-1][0]

    def _pointed_at(self, pointers: list[tuple[str, str]]) -> list[Event]:
        by_job: dict[str, list[str]] = {}
        for event_id, job_id in pointers:
            by_job.setdefault(job_id, []).append(event_id)
        runs = [(job_id, ids[0], len(ids)) for job_id, ids in by_job.items()]
        found: dict[tuple[str, str], Event] = {}
        for first in range(0, len(runs), FEED_JOBS):
            some = runs[first : first + FEED_JOBS]
            for (job_id, _, _), raw in zip(some, reads.read_feed(self._store, runs=some)["raw"], strict=True):
                found |= {(event.id, job_id): event for event in self._events(job_id, raw)}
        return [found[pointer] for pointer in pointers if pointer in found]

    def _events(self, job_id: str, raw: bytes) -> list[Event]:
        events = []
        for stored in json.loads(raw):
            # Format 1 has objects, and format 2 only their values.
            event = stored if isinstance(stored, dict) else dict(zip(("id", "type", "at", "data"), stored, strict=True))
            if event["type"] == "question.opened":
                event["data"] = self._with_args(job_id, event["data"])
            events.append(Event(job_id=job_id, **event))
        return events

    def _with_args(self, job_id: str, question: dict[str, Any]) -> dict[str, Any]:
        if name := question.pop("args_at", None):
            question["args"] = json.loads(self.fields(job_id, [name]).get(name, "null"))
        return question

    def feed_position(self) -> str:
        """The id after which `feed` gives only what happens from now on."""
        with self._store.redis() as client:
            last = client.xrevrange(self._key("feed"), count=1)
        return str(last[0][0].decode()) if last else "0-0"

    def counts(self, kind: str | None = None, parent_id: str | None = None) -> dict[Status, int]:
        if kind is not None and parent_id is not None:
            raise InvalidInput("Count by a kind or by a parent, not by both.")
        index_key = f"parent:{parent_id}" if parent_id is not None else "all" if kind is None else f"kind:{kind}"
        with self._store.redis() as client, client.pipeline(transaction=False) as pipe:
            for status in STATUSES:
                pipe.zcard(self._key("index", status, index_key)).zcard(self._key("index", f"{status}+", index_key))
            sizes = pipe.execute()
        return {status: sizes[2 * n] + sizes[2 * n + 1] for n, status in enumerate(STATUSES)}

    def page(self, *, limit: int, cursor: str | None, **filters: Any) -> Page[Job]:
        records, following = self.records(limit=limit, cursor=cursor, **filters)
        return Page[Job](items=list(map(self.as_job, records)), next_cursor=following)

    def records(self, *, limit: int, cursor: str | None, **filters: Any) -> tuple[list[JobRecord], str | None]:
        if not isinstance(limit, int) or not 1 <= limit <= MAX_PAGE:
            raise InvalidInput(f"limit must be from 1 to {MAX_PAGE}, not {limit!r}.")
        if not (place := _CURSOR.fullmatch(str(LATEST if cursor is None else cursor))):
            raise InvalidInput("cursor must be the next_cursor of an earlier page.")
        statuses, keys, oldest, until = _indexes(**filters)
        newest, before_id = min((int(place[1]), place[2] or ""), (until, ""))
        found = reads.list_(
            self._store,
            statuses=statuses,
            index_keys=keys,
            newest=newest,
            before_id=before_id or None,
            oldest=oldest,
            limit=limit,
        )
        return found.get("jobs", []), found.get("cursor")

    def count(self, **filters: Any) -> int | None:
        """None unless one index has the answer."""
        statuses, keys, oldest, until = _indexes(**filters)
        if keys[1:]:
            return None
        with self._store.redis() as client, client.pipeline() as pipe:
            for status in statuses:
                pipe.zcount(self._key("index", status, keys[0]), oldest, f"({until}")
            return int(sum(pipe.execute()))


def _indexes(
    status: Status | Sequence[Status] | None,
    kind: str | None,
    labels: Mapping[str, str] | None,
    parent_id: str | None,
    since: datetime | None,
    until: datetime | None,
) -> tuple[list[str], list[str], int, int]:
    """The status indexes and index keys to read, and the bounds on their order."""
    statuses: Sequence[str] = [status] if isinstance(status, str) else status or STATUSES
    if unknown := [name for name in statuses if name not in STATUSES]:
        raise InvalidInput(f"There is no status {shorten(repr(unknown[0]), 60)}. They are {', '.join(STATUSES)}.")
    keys = label_keys(labels or {})
    keys += [f"{name}:{shorten(str(v), 100)}" for name, v in (("kind", kind), ("parent", parent_id)) if v is not None]
    return (
        sorted({*statuses, *(f"{name}+" for name in statuses if name in FINAL_STATUSES)}),
        keys or ["all"],
        0 if since is None else _microseconds(since, "since"),
        LATEST if until is None else _microseconds(until, "until"),
    )


def _microseconds(moment: datetime, what: str) -> int:
    try:
        return round(moment.timestamp() * 1_000_000)
    except (AttributeError, ValueError, OverflowError):
        raise InvalidInput(f"{what} must be a datetime, not {shorten(repr(moment), 60)}.") from None
