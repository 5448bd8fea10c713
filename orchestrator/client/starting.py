"""Stores new jobs, one or many, for a manager and for a parent's phase alike."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from workyard.orchestrator.client.job_reader import JobReader, job_from_record
from workyard.orchestrator.client.start_hooks import StartHooks
from workyard.orchestrator.client.start_request import Prepared, StartRequest, prepare
from workyard.orchestrator.definitions.catalog import Catalog
from workyard.schemas.catalog import KindInfo
from workyard.schemas.errors import Conflict, InvalidInput, LimitExceeded, RedisUnavailable, TooManyJobs, WorkyardError
from workyard.schemas.jobs import Job
from workyard.schemas.middleware import Middleware, wrapped
from workyard.schemas.settings import MB, Settings
from workyard.store.memory import Headroom
from workyard.store.scripts import Runs, jobs
from workyard.store.store import Store

CHUNK_JOBS = 100
CHUNK_BYTES = MB


class StaleEntry(Exception):
    """The kind's entry in the catalog has changed since the inputs were checked."""


@dataclass(frozen=True)
class Batch:
    """Checked requests of one kind."""

    kind: KindInfo
    revision: str
    items: list[Prepared]

    def create(self, runner: Runs, items: Sequence[Prepared], **more: Any) -> jobs.Created:
        first = self.kind.phases[0]
        inputs = None if "check_room" in more else "\n".join(item.input for item in items)
        outside = isinstance(runner, Store) and inputs is not None  # a child is lost or kept with its parent's journal
        reply = jobs.create(
            runner,
            kind=self.kind.name,
            revision=self.revision,
            phase=first.name,
            queue=first.queue,
            jobs=[item.options for item in items],
            inputs=inputs,
            replicated=outside,
            new_work=outside and not self.kind.internal,
            **more,
        )
        if reply.get("refused") == "revision":
            raise StaleEntry
        return reply


class Starter:
    def __init__(self, store: Store, catalog: Catalog, hooks: StartHooks, middleware: Sequence[Middleware]) -> None:
        self._store = store
        self._catalog = catalog
        self._hooks = hooks
        self._middleware = middleware
        self._headroom = Headroom(store)

    def start(
        self, requests: Sequence[StartRequest], *, numbered: bool = False, internal: bool = False
    ) -> list[tuple[Job, bool]]:
        """Each job, and whether it is new. If a request is refused, none is stored. `internal` is for our own kinds."""
        with self.around(requests):
            try:
                return self._store_all(self.check(requests, numbered=numbered), numbered) if requests else []
            except StaleEntry:
                return self._store_all(self.check(requests, numbered=numbered, fresh=True), numbered, insist=True)

    @contextmanager
    def around(self, requests: Sequence[StartRequest]) -> Iterator[None]:
        with ExitStack() as stack:
            for request in requests if self._middleware else ():
                stack.enter_context(wrapped(self._middleware, lambda m: m.around_start(request)))  # noqa: B023
            yield

    def check(self, requests: Sequence[StartRequest], *, numbered: bool, fresh: bool = False) -> Batch:
        kind, revision = self._catalog.entry(requests[0].kind, fresh=fresh)
        items: list[Prepared] = []
        try:
            for request in requests:
                items.append(prepare(request, kind, self._catalog, self._store.settings, self._hooks))
        except InvalidInput as error:
            if not fresh and self._catalog.entry(kind.name, fresh=True)[1] != revision:
                return self.check(requests, numbered=numbered, fresh=True)
            raise _naming(error, len(items) if numbered else None) from None
        return Batch(kind, revision, items)

    def _store_all(self, batch: Batch, numbered: bool, *, insist: bool = False) -> list[tuple[Job, bool]]:
        firsts = _first_with_each_key(batch.items)
        indexes = sorted(set(firsts))
        parts = list(chunks([len(batch.items[index].input) for index in indexes]))
        started: dict[int, tuple[Job, bool]] = {}

        def create(part: slice, **more: Any) -> jobs.Created:
            nonlocal batch
            while True:
                try:
                    reply = batch.create(self._store, [batch.items[index] for index in indexes[part]], **more)
                    break
                except StaleEntry:
                    if not (started or insist):
                        raise
                    # Some are stored already. The rest fitted the kind a moment ago, as those did.
                    batch = Batch(*self._catalog.entry(batch.kind.name, fresh=True), batch.items)
            if "refused" in reply:
                index = indexes[part][reply["index"] - 1] if numbered and "index" in reply else None
                raise _naming(refusal_to_create(reply, self._store.settings), index)
            return reply

        try:
            if not batch.kind.internal:
                self._headroom.take(len(batch.items), sum(len(item.input) for item in batch.items))
        except TooManyJobs:  # a start that was accepted before needs no room
            keyed = all("idempotency" in item.options for item in batch.items)
            if not keyed or sum(len(create(part, check_room=0).get("found", ())) for part in parts) < len(indexes):
                raise
        if len(parts) > 1:  # no one script sees them all, so look before storing any
            new, ahead = 0, Counter[str]()
            for part in parts:
                items = [batch.items[index].options for index in indexes[part]]
                for options in items:
                    options["ahead"] = ahead[options.get("key", "")]
                look = part is parts[-1] or any("idempotency" in options or "key" in options for options in items)
                found = dict(create(part, check_room=new).get("found", ())) if look else {}
                ahead.update(options.get("key", "") for n, options in enumerate(items, 1) if n not in found)
                new += len(items) - len(found)
        for part in parts:
            try:
                reply = create(part)
            except RedisUnavailable as error:
                if part is parts[-1]:
                    raise
                rest = f"The items from {indexes[part.stop]} on were not sent."
                raise RedisUnavailable(f"{error.message} {rest}", code=error.code) from error.__cause__
            existing, held = dict(reply.get("found", ())), dict(reply.get("held", ()))
            for n, index in enumerate(indexes[part], 1):
                job = (
                    JobReader(self._store).as_job(existing[n])
                    if n in existing
                    else _new_job(batch, index, reply, held.get(n), self._store.settings)
                )
                started[index] = job, n not in existing
        return [(started[first][0], started[first][1] and first == index) for index, first in enumerate(firsts)]


def chunks(sizes: Sequence[int]) -> Iterator[slice]:
    """Stretches of jobs that are small enough for one script."""
    first, total = 0, 0
    for index, size in enumerate(sizes):
        if index > first and (index - first == CHUNK_JOBS or total + size > CHUNK_BYTES):
            yield slice(first, index)
            first, total = index, 0
        total += size
    yield slice(first, len(sizes))


def _first_with_each_key(items: Sequence[Prepared]) -> list[int]:
    """For each item, the one that stands for it: itself, or an earlier one with the same idempotency key."""
    seen: dict[str, int] = {}
    firsts = [seen.setdefault(item.options.get("idempotency") or item.options["id"], n) for n, item in enumerate(items)]
    for index, first in enumerate(firsts):
        if first != index and items[first].options["input_digest"] != items[index].options["input_digest"]:
            message = f"Item {index} has the idempotency key of item {first}, with another input."
            raise Conflict(message, code="IDEMPOTENCY_CONFLICT")
    return firsts


def _new_job(batch: Batch, index: int, reply: jobs.Created, held: str | None, settings: Settings) -> Job:
    options = batch.items[index].options
    record = {
        "kind": batch.kind.name,
        "status": "queued",
        "phase": batch.kind.phases[0].name,
        "step": 1,
        "created_at": reply["now"],
        "queue": reply["queue"],
        "version": reply["version"],
    }
    if "max_cost" in options:
        record["budget"] = {"limit": options["max_cost"], "spent": 0}
    if "delay" in options:
        record |= {"status": "waiting", "parked": "delay", "wake_at": reply["now"] + options["delay"]}
    return job_from_record(options | record | ({"parked": held} if held else {}), settings)


def _naming(error: WorkyardError, index: int | None) -> WorkyardError:
    return error if index is None else type(error)(f"Item {index}: {error.message}", code=error.code)


def refusal_to_create(reply: jobs.Created, settings: Settings) -> WorkyardError:
    match reply["refused"]:
        case "conflict":
            message = f"This idempotency key belongs to job {reply['job_id']}, which was started with another request."
            return Conflict(message, code="IDEMPOTENCY_CONFLICT")
        case "concurrency":
            message = "As many jobs of this kind and key are unfinished as its `concurrency` allows. Try again later."
            return TooManyJobs(message, code="CONCURRENCY_LIMIT")
        case "overlap":
            return TooManyJobs("The schedule has 100 jobs that wait for an earlier one.", code="CONCURRENCY_LIMIT")
        case "children":
            return LimitExceeded(f"A job may start {settings.max_children:,} children (WORKYARD_MAX_CHILDREN).")
        case "depth":
            return LimitExceeded(f"Child jobs may nest {settings.max_child_depth} deep (WORKYARD_MAX_CHILD_DEPTH).")
        case _:
            limit = settings.max_unfinished_jobs
            return TooManyJobs(f"{limit:,} jobs are unfinished (WORKYARD_MAX_UNFINISHED_JOBS). Try again later.")
