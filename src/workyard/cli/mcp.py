"""`workyard mcp`."""

import asyncio
from contextlib import closing

from workyard.cli import options as o
from workyard.schemas.extras import require


def mcp(app: o.AppSpec = None) -> None:
    """Serve jobs as MCP tools on standard input and output.

    With no Redis configured and no `workyard up` here, it starts a server and a worker, and stops them after.
    """
    require("`workyard mcp`", "server")
    from mcp.server.stdio import stdio_server

    from workyard.cli.batch import local_fleet
    from workyard.http.backend import Backend
    from workyard.mcp_server import JobTools
    from workyard.store.store import Store

    async def serve(yard: Backend) -> None:
        server = JobTools(yard.scoped, yard.waiting, yard.caller, lambda *_: None).server
        async with yard.waiting, stdio_server() as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())

    with local_fleet(app, None) as (manager, _), closing(Store(manager.settings)) as store:
        asyncio.run(serve(Backend(store)))
