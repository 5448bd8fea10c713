"""Child jobs: each is started once however often its parent's phase runs, and waited for with no worker held."""

from collections.abc import Iterable
from dataclasses import replace

from workyard.orchestrator.catalog import Catalog
from workyard.orchestrator.job_manager import refusal_to_create
from workyard.orchestrator.orders import Order, prepare
from workyard.orchestrator.records import Records
from workyard.orchestrator.step import Step
from workyard.schemas.errors import FatalError, TooManyJobs, TransientError
from workyard.schemas.jobs import JobResult
from workyard.schemas.steps import Wait
from workyard.schemas.values import dump


def start_child(step: Step, order: Order) -> str:
    position, entry = step.journal.next(f"start {order.kind}")
    if "child" in entry:
        return str(entry["child"])
    order = replace(order, labels={**step.labels, **order.labels})
    arguments = step.read(lambda: prepare(order, Catalog(step.store), step.settings))
    # An equal job cannot stand in for a child, which is canceled and kept with its parent.
    arguments |= {"reuse": None, "position": position, "entry": dump(entry | {"child": arguments["id"]})}
    reply = step.run("orchestrator/create", **arguments)
    if "refused" in reply:
        refusal = refusal_to_create(reply, step.settings)
        raise TransientError(refusal.message, code=refusal.code) if isinstance(refusal, TooManyJobs) else refusal
    return str(arguments["id"])


def wait_for_children(step: Step, job_ids: Iterable[str]) -> list[JobResult]:
    step.check_not_interrupted()
    ids = [] if isinstance(job_ids, str) else list(job_ids)
    distinct = tuple(dict.fromkeys(ids))
    strangers = [job_ids] if isinstance(job_ids, str) else step.read(lambda: _strangers(step, distinct))
    if strangers:
        message = f"ctx.wait takes a list of ids that this job's ctx.start returned, and was given {strangers[0]!r}."
        raise FatalError(message, code="NOT_A_CHILD")
    records, results = Records(step.store), {}
    # Last first: it is the likeliest to be unfinished, and then no result is read in vain.
    for job_id in reversed(distinct):
        results[job_id] = step.read(lambda job_id=job_id: records.result(job_id))  # type: ignore[misc]
        if results[job_id] is None:
            step.park(Wait("children", children=distinct))
    return [results[job_id] for job_id in ids]


def _strangers(step: Step, ids: tuple[str, ...]) -> list[str]:
    with step.store.redis() as client:
        own = {child.decode() for child in client.lrange(step.store.key("children", step.job_id), 0, -1)}
    return [job_id for job_id in ids if job_id not in own]
