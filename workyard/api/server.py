"""Runs the service under uvicorn."""

import socket

import uvicorn

from workyard.api.backend import Backend
from workyard.api.service import Service
from workyard.orchestrator.manager import GeneralManager

SHUTDOWN_PATIENCE = 5
IDLE_CONNECTION = 75
"""Longer than proxies and clients keep theirs, so that we never close one just as it is reused."""


class Server(uvicorn.Server):
    def __init__(self, manager: GeneralManager) -> None:
        self.backend = Backend(manager)
        super().__init__(
            uvicorn.Config(
                Service(self.backend),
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
