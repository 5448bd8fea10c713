"""Routes that start, read and change jobs."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated

from fastapi import Body, Query, Request, Response
from pydantic import JsonValue

from workyard.http.backend import Yard, new_router
from workyard.http.bodies import (
    Answer,
    BatchRequest,
    CancelRequest,
    Count,
    IdempotencyKey,
    JobFilter,
    JobRequest,
    JobSelection,
    RetryRequest,
    StopOtherRequest,
)
from workyard.http.problems import documented
from workyard.orchestrator.client.options import MAX_TEXT
from workyard.orchestrator.client.start_request import BatchItem, StartRequest
from workyard.schemas.errors import InvalidInput, ResultTimeout
from workyard.schemas.jobs import Checkpoint, ErrorRecord, Job, JobResult, Page

router = new_router("jobs", "/v1/jobs")
LONGEST_WAIT = 300


@router.post(
    "",
    status_code=201,
    responses={200: {"model": Job, "description": "The job that this key or an equal input already has."}}
    | documented(400, 413, 415, 429),
)
def start_job(yard: Yard, body: JobRequest, response: Response, key: IdempotencyKey = None) -> Job:
    """Check the input against its kind, and reply once Redis has the job. The same key gives the same job."""
    labels = body.labels or {}
    request = StartRequest(
        body.kind,
        body.input,
        key,
        body.priority,
        labels,
        body.delay,
        body.callback_url,
        debounce=body.debounce,
        max_delay=body.max_delay,
        max_cost=body.max_cost,
        same_options=True,
    )
    job, created = yard.manager.submit(request)
    response.status_code = 201 if created else 200
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return job


@router.post("/batch", status_code=201, responses=documented(400, 413, 415, 429))
def start_jobs(yard: Yard, body: BatchRequest, request: Request) -> Page[Job]:
    """Start a job for each item, and reply with them in order. One bad item refuses all, and is named by its index."""
    if "Idempotency-Key" in request.headers:  # ignored, it would let a client believe that a repeat is safe
        raise InvalidInput("A batch takes no Idempotency-Key header. Give each item an `idempotency_key`.")
    items = [BatchItem(item.input, idempotency_key=item.idempotency_key, labels=item.labels) for item in body.items]
    started = yard.manager.start_many(
        body.kind,
        items,
        priority=body.priority,
        labels=body.labels,
        delay=body.delay,
        callback_url=body.callback_url,
        max_cost=body.max_cost,
    )
    return Page[Job](items=started)


@router.get("/find", responses=documented(404))
def find_job(yard: Yard, idempotency_key: Annotated[str, Query(min_length=1, max_length=MAX_TEXT)]) -> Job:
    """The job that was started with this key."""
    return yard.manager.find(idempotency_key)


@router.get("", responses=documented(413))
def list_jobs(yard: Yard, query: Annotated[JobFilter, Query()]) -> Page[Job]:
    """Newest first. There are more while `next_cursor` is set."""
    return yard.manager.list(**query.filters(), limit=query.limit, cursor=query.cursor or None)


@router.get("/count", responses=documented(413))
def count_matching_jobs(yard: Yard, query: Annotated[JobSelection, Query()]) -> Count:
    """How many jobs match."""
    return Count(as_of=datetime.now(UTC), count=yard.manager.count(**query.filters()))


@router.delete("/{id}", status_code=204, responses=documented(404, 409))
def delete_job(yard: Yard, id: str) -> None:
    """Remove a final job and all its data."""
    yard.manager.delete(id)


@router.get("/{id}", responses=documented(404))
def get_job(yard: Yard, id: str) -> Job:
    return yard.manager.status(id)


@router.get(
    "/{id}/result",
    response_model=JobResult,
    responses={202: {"model": Job, "description": "The job is not final yet."}} | documented(404),
)
async def get_result(
    yard: Yard,
    request: Request,
    id: str,
    wait: Annotated[float, Query(ge=0, description=f"Seconds to wait for it, cut to {LONGEST_WAIT}.")] = 0,
) -> JobResult | Response:
    """The result of a job in any final status."""
    result = asyncio.create_task(yard.waiting.result(id, timeout=min(wait, LONGEST_WAIT)))
    tasks = [result, asyncio.create_task(yard.feed.closed.wait()), asyncio.create_task(_hang_up(request))]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
    if result in done:
        with suppress(ResultTimeout):
            return result.result()
    job = await yard.waiting.status(id)
    if job.final and (late := await asyncio.to_thread(yard.reader.result, id)):
        return late
    return Response(
        (await asyncio.to_thread(yard.scoped.shown, job)).model_dump_json(), 202, media_type="application/json"
    )


@router.post("/{id}/cancel", responses=documented(400, 404, 409, 413, 415))
def cancel_job(yard: Yard, id: str, body: CancelRequest | None = None) -> Job:
    """Cancel a job and its children. Harmless twice, or when it is final."""
    return yard.manager.cancel(id, compensate=body.compensate if body else True)


@router.post("/{id}/retry", responses=documented(400, 404, 409, 413, 415, 429))
async def retry_job(yard: Yard, id: str, body: RetryRequest | None = None) -> Job:
    """Send a failed, partial or canceled job on from a checkpoint."""
    body = body or RetryRequest()
    if body.phase is not None:  # it could skip a phase that asks for approval
        yard.caller.check("manage")
    return await yard.waiting.retry(id, after_step=body.after_step, phase=body.phase, max_cost=body.max_cost)


@router.post("/{id}/signals/{name}", responses=documented(400, 404, 409, 413, 415, 429))
def send_signal(
    yard: Yard, id: str, name: str, data: Annotated[JsonValue, Body()] = None, key: IdempotencyKey = None
) -> Job:
    """Send a signal whose data is the body. The job keeps it until it is received. The same key sends it once."""
    return yard.manager.send(id, name, data, key)


@router.post("/{id}/answers", responses=documented(400, 404, 409, 413, 415))
def answer_question(yard: Yard, id: str, body: Answer) -> Job:
    """Answer the job's open question."""
    return yard.manager.answer(id, body.question_id, body.choice, text=body.text, args=body.args, by=body.by)


@router.post("/{id}/stop-other", responses=documented(400, 404, 409, 413, 415))
def stop_other(yard: Yard, id: str, body: StopOtherRequest) -> Job:
    """Cancel a job that holds what this one waits for, and go first. It needs no open question."""
    return yard.manager.stop_other(id, body.holder_id, by=body.by)


@router.get("/{id}/checkpoints", responses=documented(404))
def list_checkpoints(yard: Yard, id: str) -> Page[Checkpoint]:
    """The input, then each kept step with its phase and state."""
    return Page[Checkpoint](items=yard.manager.checkpoints(id))


@router.get("/{id}/errors", responses=documented(404))
def list_errors(yard: Yard, id: str) -> Page[ErrorRecord]:
    """The job's error log, oldest first."""
    return Page[ErrorRecord](items=yard.manager.errors(id))


async def _hang_up(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
