"""Routes for events: server-sent streams that resume, and a job's events as a page."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import Annotated, Any

from fastapi import Header, Query, Request, Response
from fastapi.responses import StreamingResponse

from workyard.http.backend import Backend, Yard, new_router
from workyard.http.feed import Feed, Frame, order
from workyard.http.problems import documented
from workyard.orchestrator.client.job_reader import EVENT_BATCH, check_event_id
from workyard.schemas.errors import NotFound, RedisUnavailable
from workyard.schemas.jobs import Event, Page

router = new_router("events")
STREAM = "text/event-stream"
KEEP_ALIVE = 15
GAP = b"event: gap\ndata: {}\n\n"
STREAMED: dict[str, Any] = {"content": {STREAM: {"schema": {"type": "string"}}}}

After = Annotated[str | None, Query(description="Begin after the event with this id.")]
LastEventId = Annotated[str | None, Header(alias="Last-Event-ID", description="As `after`, and wins over it.")]
Read = Callable[[str], Awaitable[tuple[list[Frame], bool]]]
"""Gives the frames after an id, and whether they are the last."""


@router.get("/v1/events", response_class=StreamingResponse, responses={200: STREAMED})
async def stream_events(yard: Yard, after: After = None, last_event_id: LastEventId = None) -> Response:
    """The events of all jobs, from now or from a given id."""
    check_event_id(position := last_event_id or after or None)
    now = await asyncio.to_thread(yard.reader.feed_position)

    async def read(after: str) -> tuple[list[Frame], bool]:
        frames = yard.feed.recent(after)
        frames = await asyncio.to_thread(_catch_up, yard, after) if frames is None else frames
        return await asyncio.to_thread(_own_frames, yard, frames) if frames and yard.caller.label else frames, False

    # The id lets a client resume even if the stream breaks before its first event.
    opening = ": open\n\n" if position else f"id: {now}\n\n"
    return respond(_stream(yard.feed, None, position or now, read, opening))


@router.get(
    "/v1/jobs/{id}/events",
    response_model=Page[Event],
    responses={200: STREAMED, 204: {"description": "The job is final, and its stream has no more."}} | documented(404),
)
async def job_events(
    yard: Yard,
    request: Request,
    id: str,
    after: After = None,
    cursor: str | None = None,
    limit: Annotated[int, Query(ge=1, le=EVENT_BATCH)] = EVENT_BATCH,
    last_event_id: LastEventId = None,
) -> Page[Event] | Response:
    """A page of a job's events, oldest first. With `Accept: text/event-stream`, a stream that ends with the job."""
    position = last_event_id or cursor or after or None
    if STREAM not in request.headers.get("accept", ""):
        events, _ = await asyncio.to_thread(_events, yard, id, position, limit + 1)
        return Page[Event](items=events[:limit], next_cursor=events[limit - 1].id if len(events) > limit else None)

    async def read(after: str) -> tuple[list[Frame], bool]:
        events, ended = await asyncio.to_thread(_events, yard, id, after, EVENT_BATCH)
        return list(map(Frame.of, events)), ended

    if await asyncio.to_thread(yard.reader.events, id, position, 1) == ([], True):
        return Response(status_code=204)  # the only reply that stops a browser from reconnecting
    return respond(_stream(yard.feed, id, position or "0-0", read, ": open\n\n"))


def _events(yard: Backend, job_id: str, after: str | None, limit: int) -> tuple[list[Event], bool]:
    events, ended = yard.reader.events(job_id, after, limit)
    return list(map(yard.scoped.shown_event, events)), ended


def _own_frames(yard: Backend, frames: list[Frame]) -> list[Frame]:
    """The last has only an id, so that the stream and its client both move past what is left out."""
    own = yard.scoped.owned([frame.event.job_id for frame in frames if frame.event])
    kept = [frame for frame in frames if not frame.event or frame.event.job_id in own]
    shown = [Frame.of(yard.scoped.shown_event(frame.event)) if frame.event else frame for frame in kept]
    return [*shown, Frame(frames[-1].id, f"id: {frames[-1].id}\n\n".encode())]


def _catch_up(yard: Backend, after: str) -> list[Frame]:
    frames = list(map(Frame.of, yard.reader.feed(after)))
    with yard.store.redis() as client:
        oldest = client.xrange(yard.store.key("feed"), count=1)
    if frames and oldest and (0, 0) < order(after) < order(oldest[0][0].decode()):
        frames.insert(0, Frame(after, GAP))
    return frames


async def _stream(feed: Feed, job_id: str | None, after: str, read: Read, opening: str) -> AsyncIterator[bytes]:
    yield opening.encode()
    with feed.watch(job_id) as changed, suppress(NotFound):  # the job may expire
        while not feed.closed.is_set():
            changed.clear()
            frames: list[Frame] = []
            ended = False
            with suppress(RedisUnavailable):  # the feed wakes us when it is back
                frames, ended = await read(after)
            if frames:
                after = frames[-1].id
                yield b"".join(frame.data for frame in frames)
            if ended:
                return
            if not frames:
                try:
                    await asyncio.wait_for(changed.wait(), KEEP_ALIVE)
                except TimeoutError:
                    yield b": alive\n\n"


def respond(stream: AsyncIterator[bytes]) -> Response:
    return StreamingResponse(
        stream, media_type=STREAM, headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    )
