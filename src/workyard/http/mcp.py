"""/mcp: streamable HTTP with no sessions, so that any server can take any request and each is checked on its own."""

import asyncio
from functools import partial
from importlib import import_module

from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from workyard.http.backend import Backend
from workyard.http.envelope import body_limit
from workyard.http.rights import audit


class _Endpoint:
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        tools = await asyncio.to_thread(import_module, "workyard.mcp_server")  # the SDK takes a second to import
        from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

        yard: Backend = scope["state"]["yard"]
        server = tools.JobTools(yard.scoped, yard.waiting, yard.caller, partial(_audit, yard)).server
        limit, _ = body_limit(scope["path"], yard.settings)
        sessions = StreamableHTTPSessionManager(server, stateless=True, max_request_body_size=limit)
        async with sessions.run():
            await sessions.handle_request(scope, receive, send)


def _audit(yard: Backend, action: str, job_id: str) -> None:
    audit(yard.tokens, yard.caller, action, "/mcp", job_id.encode())


route = Route("/mcp", _Endpoint(), methods=["POST"], include_in_schema=False)
