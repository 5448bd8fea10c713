"""Which unfinished jobs an app would stop, found before it is deployed. It changes nothing."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple, get_args

from workyard.orchestrator.client.job_reader import JobReader
from workyard.orchestrator.definitions.catalog import Catalog
from workyard.orchestrator.definitions.changes import Unfit
from workyard.orchestrator.definitions.registry import Registry
from workyard.schemas.errors import NotFound
from workyard.schemas.jobs import Job, OpenStatus
from workyard.store.states import whole
from workyard.store.store import Store
from workyard.workers.runtime.resuming import resume


class Stop(NamedTuple):
    job: Job
    code: str
    message: str


def jobs_that_would_stop(registry: Registry, store: Store) -> Iterator[Stop]:
    reader, catalog = JobReader(store), Catalog(store)
    for kind, workflow in registry.workflows.items():
        for job in _unfinished(reader, kind):
            with suppress(NotFound, KeyError):  # it has ended or moved on meanwhile
                record = reader.record(job.id)
                if record["definition"] == workflow.fingerprint or "ending" in record:
                    continue
                names = [record[part] for part in ("state", "base") if part in record]
                fields = reader.fields(job.id, [*names, "dropped"])
                stored, dropped = whole(*(fields[name] for name in names)), fields.get("dropped", b"{}")
                try:
                    resume(workflow, record, stored, catalog, [], lambda: dropped, deploying=True)  # noqa: B023
                except Unfit as unfit:
                    yield Stop(job, unfit.code, unfit.message)


def _unfinished(reader: JobReader, kind: str) -> Iterator[Job]:
    cursor = None
    while True:
        page = reader.page(
            status=get_args(OpenStatus),
            kind=kind,
            labels=None,
            parent_id=None,
            since=None,
            until=None,
            limit=200,
            cursor=cursor,
        )
        yield from page.items
        if (cursor := page.next_cursor) is None:
            return
