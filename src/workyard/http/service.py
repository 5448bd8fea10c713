"""Puts the routes, their guards and their OpenAPI document together."""

from typing import Any

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from workyard import __version__
from workyard.http import (
    artifacts,
    chat,
    dashboard,
    events,
    fleet,
    history,
    inspection,
    jobs,
    mcp,
    operations,
    threads,
    toolbox,
)
from workyard.http.access import COOKIE, STATIC, Access, Gate, is_open
from workyard.http.backend import Backend
from workyard.http.envelope import Envelope
from workyard.http.problems import HANDLERS, Problem
from workyard.orchestrator.tracing import continuing

SECURITY = {
    "token": {
        "type": "http",
        "scheme": "bearer",
        "description": "From `workyard token create`, or one of WORKYARD_API_TOKENS.",
    },
    "login": {"type": "apiKey", "in": "cookie", "name": COOKIE},
}


class _ContinueTrace:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with continuing(Headers(scope=scope)):
            await self._app(scope, receive, send)


class Service(FastAPI):
    def __init__(self, backend: Backend, *, public: bool = False) -> None:
        super().__init__(
            title="Workyard",
            version=__version__,
            description="Statuses, event types and error codes are lists that may grow.",
            # Swagger UI and ReDoc come from a CDN.
            docs_url=None,
            redoc_url=None,
            redirect_slashes=False,
            exception_handlers=HANDLERS,
        )
        self.state.backend, self.state.gate = backend, Gate(backend, public=public)
        # Not `include_router`, which builds every route again during the first request.
        self.router.routes += [
            route
            for part in (
                jobs,
                artifacts,
                inspection,
                operations,
                events,
                threads,
                chat,
                fleet,
                history,
                toolbox,
                dashboard,
            )
            for route in part.router.routes
        ]
        self.router.routes.append(mcp.route)
        self.mount(STATIC, StaticFiles(directory=dashboard.FOLDER, check_dir=False))
        self.add_middleware(Access, gate=self.state.gate)
        if backend.traced:
            self.add_middleware(_ContinueTrace)
        self.add_middleware(Envelope, settings=backend.settings)

    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        document["components"]["schemas"]["Problem"] = Problem.model_json_schema()
        document["components"]["securitySchemes"] = SECURITY
        guarded = self.state.gate.guarded
        for path, methods in document["paths"].items():
            for operation in methods.values():
                operation["security"] = [{name: []} for name in SECURITY if guarded and not is_open(path)]
        return document
