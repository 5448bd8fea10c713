"""What the routes work with."""

import asyncio
from collections.abc import Sequence
from copy import copy
from typing import Annotated, Self

from fastapi import APIRouter, Depends, Request

from workyard.http.feed import Feed
from workyard.http.problems import documented
from workyard.http.rights import authorize
from workyard.http.scope import ScopedManager
from workyard.managers import AsyncGeneralManager, GeneralManager
from workyard.orchestrator.client.job_reader import JobReader
from workyard.orchestrator.client.tokens import Tokens
from workyard.orchestrator.tracing import Tracing, with_tracing
from workyard.schemas.access import Caller
from workyard.schemas.middleware import Middleware
from workyard.store.store import Store


class Backend:
    """Short calls use `manager` from a bounded pool of threads, which also bounds the connections to Redis."""

    def __init__(self, store: Store, middleware: Sequence[Middleware] = ()) -> None:
        self.manager = GeneralManager(store, middleware=middleware)
        self.waiting = AsyncGeneralManager(store, middleware=middleware)
        self.traced = any(isinstance(item, Tracing) for item in with_tracing(middleware))
        self.store = store
        self.settings = self.store.settings
        self.reader = JobReader(store)
        self.tokens = Tokens(store)
        self.feed = Feed(self.reader)
        self.chats = asyncio.Semaphore(16)  # a slow model must not take every thread
        self.caller = Caller()
        self.scoped = ScopedManager(self.manager, self.caller)

    def for_token(self, caller: Caller) -> Self:
        yard = copy(self)
        yard.caller = caller
        yard.manager = yard.scoped = ScopedManager(self.manager, caller)
        return yard


async def _backend(request: Request) -> Backend:
    backend: Backend = request.state.yard
    return backend


Yard = Annotated[Backend, Depends(_backend)]


def new_router(tag: str, prefix: str = "") -> APIRouter:
    return APIRouter(
        prefix=prefix,
        tags=[tag],
        responses=documented(401, 403, 422, 429, 503),
        dependencies=[Depends(authorize, scope="function")],
        generate_unique_id_function=lambda route: route.name,
    )
