"""Routes for what agents say: their threads, and a job's text as it is written."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

from fastapi import Header, Query, Response
from fastapi.responses import StreamingResponse

from workyard.http.backend import Backend, Yard, new_router
from workyard.http.events import KEEP_ALIVE, STREAMED, respond
from workyard.http.problems import documented
from workyard.orchestrator.client.threads import MOST_TURNS
from workyard.schemas.errors import NotFound
from workyard.schemas.threads import Thread

router = new_router("agents", "/v1")


@router.get("/threads/{name:path}", responses=documented(404))
def get_thread(yard: Yard, name: str, last: Annotated[int, Query(ge=1, le=MOST_TURNS)] = 100) -> Thread:
    """Its latest completed turns, and the jobs of those that are unfinished."""
    return yard.manager.thread(name, last=last)


@router.delete("/threads/{name:path}", status_code=204, responses=documented(404, 409))
def delete_thread(yard: Yard, name: str) -> None:
    yard.manager.delete_thread(name)


@router.get(
    "/jobs/{id}/stream",
    response_class=StreamingResponse,
    responses={200: STREAMED, 204: {"description": "The job is final, and there is no more text."}} | documented(404),
)
async def stream_text(
    yard: Yard,
    id: str,
    after: Annotated[str | None, Query(description="The id of the last delta that was read.")] = None,
    last_event_id: Annotated[str | None, Header(alias="Last-Event-ID", description="Wins over `after`.")] = None,
) -> Response:
    """Each message is a `Delta`. The stream ends with the job."""
    position = last_event_id or after or None
    if await asyncio.to_thread(yard.reader.stream, id, position) == (None, True):
        return Response(status_code=204)  # the only reply that stops a browser from reconnecting
    return respond(_frames(yard, id, position))


async def _frames(yard: Backend, job_id: str, after: str | None) -> AsyncIterator[bytes]:
    yield b": open\n\n"
    deltas, closing = yard.waiting.stream(job_id, after=after), asyncio.ensure_future(yard.feed.closed.wait())
    coming = asyncio.ensure_future(anext(deltas, None))
    try:
        with suppress(NotFound):  # the job may expire
            while not closing.done():
                await asyncio.wait([coming, closing], timeout=KEEP_ALIVE, return_when=asyncio.FIRST_COMPLETED)
                if not coming.done():
                    yield b": alive\n\n"
                elif delta := coming.result():
                    yield f"id: {delta.id}\ndata: {delta.model_dump_json()}\n\n".encode()
                    coming = asyncio.ensure_future(anext(deltas, None))
                else:
                    return
    finally:
        coming.cancel()
        closing.cancel()
