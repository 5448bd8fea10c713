"""Runs the service under uvicorn."""

import socket
from collections.abc import Sequence

import uvicorn

from workyard.http.backend import Backend
from workyard.http.service import Service
from workyard.schemas.middleware import Middleware
from workyard.store.store import Store

SHUTDOWN_PATIENCE = 5
IDLE_CONNECTION = 75
"""Longer than proxies and clients keep theirs, so that we never close one just as it is reused."""


class Server(uvicorn.Server):
    def __init__(self, store: Store, middleware: Sequence[Middleware] = (), *, public: bool = False) -> None:
        self.backend = Backend(store, middleware)
        super().__init__(
            uvicorn.Config(
                Service(self.backend, public=public),
                ws="none",
                lifespan="off",
                log_config=None,
                log_level="debug" if self.backend.settings.log_level == "debug" else "warning",
                server_header=False,
                timeout_keep_alive=IDLE_CONNECTION,
                timeout_graceful_shutdown=SHUTDOWN_PATIENCE,
            )
        )

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.backend.feed.close()  # uvicorn would wait for streams that never end
        await super().shutdown(sockets)
