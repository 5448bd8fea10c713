"""A bulk action first notes which jobs match, and then acts on those, a few to a step."""

import json
from contextlib import suppress
from datetime import datetime
from functools import cache
from itertools import product
from typing import TYPE_CHECKING, Any, Literal, get_args

from pydantic import BaseModel, Field

from workyard.orchestrator.definitions.workflow import Finish, Goto
from workyard.schemas.admission import BULK_KIND, INTERNAL_QUEUE
from workyard.schemas.errors import Conflict, NotFound, RedisUnavailable
from workyard.schemas.jobs import FINAL_STATUSES, STATUSES, Job, OpenStatus
from workyard.schemas.retries import Retry

if TYPE_CHECKING:
    from workyard.orchestrator.definitions.registry import Registry
    from workyard.orchestrator.execution.context import Context

PAGE, PAGES_A_STEP, JOBS_A_STEP = 200, 10, 200
APPLIES_TO = {
    "retry": ("failed", "partial_success", "canceled"),
    "cancel": get_args(OpenStatus),
    "delete": FINAL_STATUSES,
}


class Request(BaseModel):
    action: Literal["retry", "cancel", "delete"]
    filters: dict[str, Any] = Field(min_length=1)
    rate: float | None = None
    as_of: datetime | None = None
    title: str = ""


class Bulk(Request):
    cursor: str | None = None
    pages: list[int] = []
    """Those of the scratch, newest jobs first."""
    deepest: int = 0
    """The most ancestors that a job to retry has. There is a pass over the pages for each depth."""
    turn: int = 0
    offset: int = 0
    matched: int = 0
    done: int = 0
    skipped: int = 0


def register(app: "Registry") -> None:
    retry = Retry(100, on=RedisUnavailable)
    workflow = app.workflow(
        BULK_KIND, state=Bulk, input=Request, queue=INTERNAL_QUEUE, text_field="title", max_steps=10**9, retry=retry
    )
    workflow.internal = True
    workflow.phase(matching)
    workflow.phase(acting)


def statuses_for(action: str, given: str | list[str] | None) -> list[str]:
    """Those of a filter's statuses that the action applies to. A retry revives a canceled job only if told to."""
    unsaid = ("failed",) if action == "retry" else STATUSES
    return [name for name in ([given] if isinstance(given, str) else given or unsaid) if name in APPLIES_TO[action]]


def matching(state: Bulk, ctx: "Context") -> Goto | None:
    began, filters = min(filter(None, [ctx.job().created_at, state.as_of])), dict(state.filters)
    filters |= {name: datetime.fromisoformat(filters[name]) for name in ("since", "until") if name in filters}
    filters["status"] = statuses_for(state.action, filters.get("status"))
    found = []

    @cache
    def depth_under(parent_id: str | None) -> int:
        with suppress(NotFound):
            return 1 + depth_under(ctx.manager.status(parent_id).parent_id) if parent_id else 0
        return 0

    for _ in range(PAGES_A_STEP if filters["status"] else 0):
        page = ctx.manager.list(**filters, limit=PAGE, cursor=state.cursor)
        # Not one that was started, or has ended, since the action was asked for.
        found += [
            (job.id, _end(job), depth_under(job.parent_id) if state.action == "retry" else 0)
            for job in page.items
            if (job.finished_at or job.created_at) <= began and job.id != ctx.job_id
        ]
        state.cursor = page.next_cursor
        if state.cursor is None:
            break
    if found:
        state.pages.append(ctx.scratch.write(json.dumps(found[::-1]).encode()))
        state.matched += len(found)
        state.deepest = max(state.deepest, *(depth for *_, depth in found))
    ctx.progress(0, state.matched)
    return Goto("matching") if state.cursor else None


def acting(state: Bulk, ctx: "Context") -> Goto | Finish:
    """Oldest first. But children go first, or a parent would fail again on a child that is about to be retried."""
    turns = list(product(range(state.deepest, -1, -1), reversed(state.pages)))
    if turns:
        depth, page = turns[state.turn]
        jobs = [job for job in json.loads(ctx.scratch.read([page])[0] or b"[]") if job[2] == depth]
        some = jobs[state.offset :][
            : min(JOBS_A_STEP, max(1, int((state.rate or JOBS_A_STEP) / (2 if state.rate else 1))))
        ]
        for job_id, ended, _ in some:
            if ctx.canceled:
                break
            state.skipped += not _act(ctx, state.action, job_id, ended)
            state.done += 1
            ctx.progress(state.done, state.matched)
        state.offset += len(some)
        if state.offset >= len(jobs):
            state.turn, state.offset = state.turn + 1, 0
        if state.turn < len(turns):
            return Goto("acting", after=len(some) / state.rate if state.rate and some else None)
    return Finish({"matched": state.matched, "done": state.done - state.skipped, "skipped": state.skipped})


def _act(ctx: "Context", action: str, job_id: str, ended: str | None) -> bool:
    """Whether it is done. A step may run twice, so a job that has moved on since it matched is left alone."""
    try:
        if action == "cancel":
            job = ctx.manager.cancel(job_id)
            return not job.final or job.status == "canceled"
        if _end(ctx.manager.status(job_id)) != ended:
            return action == "retry"
        ctx.manager.retry(job_id) if action == "retry" else ctx.manager.delete(job_id)
    except NotFound as missing:
        return action == "delete" and missing.code == "JOB_NOT_FOUND"
    except Conflict:
        return False
    return True


def _end(job: Job) -> str | None:
    return job.finished_at.isoformat() if job.finished_at else None
