"""What the routes work with."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Depends, Request

from workyard.api.feed import Feed
from workyard.api.problems import documented
from workyard.orchestrator.async_manager import AsyncGeneralManager
from workyard.orchestrator.manager import GeneralManager


class Backend:
    """Short calls use `manager` from a bounded pool of threads, which also bounds the connections to Redis."""

    def __init__(self, manager: GeneralManager) -> None:
        self.manager = manager
        self.waiting = AsyncGeneralManager._around(manager)
        self.store = manager._store
        self.settings = self.store.settings
        self.records = manager._records
        self.feed = Feed(self.records)
        self.chats = asyncio.Semaphore(16)  # a slow model must not take every thread


async def _backend(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


Yard = Annotated[Backend, Depends(_backend)]


def new_router(tag: str, prefix: str = "") -> APIRouter:
    refusals = documented(401, 403, 422, 503)
    return APIRouter(prefix=prefix, tags=[tag], responses=refusals, generate_unique_id_function=lambda r: r.name)
