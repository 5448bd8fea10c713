"""Child jobs: each is started once however often its parent's phase runs, and waited for with no worker held."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from workyard.orchestrator.client.job_manager import refusal_to_create
from workyard.orchestrator.client.job_reader import JobReader, checked_id
from workyard.orchestrator.client.options import label_facets
from workyard.orchestrator.client.start_request import StartRequest, prepare
from workyard.orchestrator.definitions.catalog import Catalog
from workyard.orchestrator.definitions.registry import Registry
from workyard.orchestrator.execution.step import Step
from workyard.schemas.errors import FatalError, NotFound, TooManyJobs, TransientError
from workyard.schemas.jobs import FINAL_STATUSES, JobResult
from workyard.schemas.middleware import wrapped
from workyard.schemas.steps import Entry, Wait
from workyard.schemas.values import dump, shorten


class _Standing(NamedTuple):
    """Fields of a child's record."""

    parent_id: str | None
    status: str | None
    canceled_with_parent: str | None


def start_child(step: Step, request: StartRequest, registry: Registry) -> str:
    position, entry = step.journal.next(f"start {request.kind}", [request.input])
    if "child" in entry:
        return str(entry["child"])
    label_facets(request.labels)  # refuses what cannot be merged
    request = replace(request, labels={**step.labels, **request.labels}, headers=dict(step.headers))
    with wrapped(registry.middleware, lambda m: m.around_start(request)):
        return _create(step, request, registry, position, entry)


def _create(step: Step, request: StartRequest, registry: Registry, position: int, entry: Entry) -> str:
    arguments = step.read(lambda: prepare(request, Catalog(step.store), step.settings, registry.start_hooks))
    # An equal job cannot stand in for a child, which is canceled and kept with its parent.
    arguments |= {"reuse": None, "position": position, "entry": dump(entry | {"child": arguments["id"]})}
    reply = step.run("jobs/create", **arguments)
    if "refused" in reply:
        refusal = refusal_to_create(reply, step.settings)
        error = TransientError(refusal.message, code=refusal.code) if isinstance(refusal, TooManyJobs) else refusal
        step.journal.undo_if_uncaught(error, {})  # a call whose error the phase is handling must not run again
        raise error
    return str(arguments["id"])


def wait_for_children(step: Step, job_ids: Iterable[str]) -> list[JobResult]:
    step.check_not_interrupted()
    if isinstance(job_ids, str):
        raise FatalError("ctx.wait takes a list of ids, so write ctx.wait([job_id]).", code="NOT_A_CHILD")
    ids = list(job_ids)
    standings: dict[str, _Standing] = step.read(lambda: _standings(step, ids))
    for job_id, standing in standings.items():
        if standing.status == "canceled" and standing.canceled_with_parent:
            # This job was canceled and then retried, so the children that went with it go on too.
            step.run("jobs/retry", child=job_id)
            standings[job_id] = standing._replace(status="queued")
    wait = Wait("children", children=tuple(standings))
    if any(standing.status not in FINAL_STATUSES for standing in standings.values()):
        step.park(wait)
    # A child has no result after all if someone has retried it just now.
    reader = JobReader(step.store)
    results = {job_id: step.read(partial(reader.result, job_id)) or step.park(wait) for job_id in standings}
    return [results[job_id] for job_id in ids]


def _standings(step: Step, ids: list[str]) -> dict[str, _Standing]:
    with step.store.redis() as client, client.pipeline(transaction=False) as pipe:
        for job_id in ids:
            try:
                pipe.hmget(step.store.key("job", checked_id(job_id)), _Standing._fields)
            except NotFound:
                raise _not_a_child(job_id) from None
        rows = pipe.execute()
    standings = [_Standing(*(value and value.decode() for value in row)) for row in rows]
    for job_id, standing in zip(ids, standings, strict=True):
        if standing.parent_id != step.job_id:
            raise _not_a_child(job_id)
    return dict(zip(ids, standings, strict=True))


def _not_a_child(job_id: object) -> FatalError:
    message = f"ctx.wait takes ids that this job's ctx.start returned, and was given {shorten(repr(job_id), 80)}."
    return FatalError(message, code="NOT_A_CHILD")
