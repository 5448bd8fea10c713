"""What the routes work with."""

import asyncio
from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Depends, Request

from workyard.http.feed import Feed
from workyard.http.problems import documented
from workyard.managers import AsyncGeneralManager, GeneralManager
from workyard.orchestrator.client.job_reader import JobReader
from workyard.schemas.middleware import Middleware
from workyard.store.store import Store


class Backend:
    """Short calls use `manager` from a bounded pool of threads, which also bounds the connections to Redis."""

    def __init__(self, store: Store, middleware: Sequence[Middleware] = ()) -> None:
        self.manager = GeneralManager(store, middleware=middleware)
        self.waiting = AsyncGeneralManager(store, middleware=middleware)
        self.store = store
        self.settings = self.store.settings
        self.reader = JobReader(store)
        self.feed = Feed(self.reader)
        self.chats = asyncio.Semaphore(16)  # a slow model must not take every thread


async def _backend(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


Yard = Annotated[Backend, Depends(_backend)]


def new_router(tag: str, prefix: str = "") -> APIRouter:
    refusals = documented(401, 403, 422, 503)
    return APIRouter(prefix=prefix, tags=[tag], responses=refusals, generate_unique_id_function=lambda r: r.name)
