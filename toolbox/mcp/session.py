"""Connections to MCP servers: one per server and process, opened at its first call and again after any fault."""

import asyncio
import atexit
import json
import os
import shlex
import sys
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TextIO, cast

import httpx2
from mcp import Client, ConnectionClosedError, MCPError, SessionNotFoundError, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import INTERNAL_ERROR, CallToolResult, Tool

from workyard.schemas.errors import DefinitionError, ToolError, TransientError
from workyard.schemas.retry_after import retry_after
from workyard.schemas.values import check_defined_name, shorten
from workyard.toolbox.context import ToolContext
from workyard.toolbox.event_loop import on_loop
from workyard.toolbox.outcomes import OutcomeUnknown
from workyard.toolbox.subprocesses import start_helpers_here

START_TIMEOUT = 60
"""Generous, since a command such as `npx` may first download its server."""
REPLY_TIMEOUT = 10
MAX_MESSAGE_BYTES = 32 * 1024 * 1024
_GUARD = Path(__file__).with_name("guard.py")


class _TurnedAway(httpx2.RequestError):
    """A server says by its status that it did not run a call. The SDK gives this as the cause of that call's error."""

    def __init__(self, response: httpx2.Response) -> None:
        super().__init__(f"it replied {response.status_code} {response.reason_phrase}")
        self.status, self.wait = response.status_code, retry_after(response.headers)


class Server:
    def __init__(
        self,
        name: str,
        *,
        command: str | Sequence[str] | None,
        url: str | None,
        env: Mapping[str, str] | None,
        headers: Mapping[str, str] | None,
    ) -> None:
        check_defined_name(name, "server")
        self.name = name
        self.label = f'MCP server "{name}"'
        self.command = shlex.split(command) if isinstance(command, str) else [os.fspath(w) for w in command or ()]
        self._url, self._env, self._headers = url, dict(env or {}), dict(headers or {})
        self._refusal = ""
        if bool(self.command) == bool(url):
            raise DefinitionError(f"{self.label} needs either `command` or `url`.")
        if url and not url.startswith(("http://", "https://")):
            raise DefinitionError(f"The url of {self.label} must begin with http:// or https://.")
        if (url and env) or (self.command and headers):
            raise DefinitionError(f"For {self.label}, `env` goes with `command` and `headers` with `url`.")

    def list_tools(self) -> list[Tool]:
        """On a loop and a connection that are gone afterwards, so that a worker's children inherit neither."""
        with tempfile.TemporaryFile("w+", errors="replace") as log, ThreadPoolExecutor(1) as thread:
            try:
                return thread.submit(asyncio.run, self._list_tools(cast(TextIO, log))).result()
            except Exception as error:
                log.seek(0)
                raise self.unavailable(error, "".join(log.readlines()[-1:]).strip()) from error

    def connect(self, *, check: bool) -> None:
        """With `check`, make sure of an old connection: a call that is sent on a dead one has an unknown outcome."""
        on_loop(self._connect(check))

    async def call(self, tool: str, args: dict[str, Any], ctx: ToolContext) -> CallToolResult:
        async def log_progress(progress: float, total: float | None, message: str | None) -> None:
            ctx.log(message or "Progress", progress=progress, total=total)

        async with self._session().in_use() as client:
            try:
                return await client.call_tool(tool, args, progress_callback=log_progress)
            except MCPError as error:
                if isinstance(refusal := error.__cause__, _TurnedAway):
                    message = f'{self.label} did not run "{tool}": {refusal}.'
                    if refusal.status == 429:
                        raise TransientError(message, code="RATE_LIMIT_EXCEEDED", retry_after=refusal.wait) from None
                    raise ToolError(f"{message} Check its `headers`.", code="AUTHENTICATION_FAILURE") from None
                if isinstance(error, ConnectionClosedError | SessionNotFoundError) or error.code == INTERNAL_ERROR:
                    message = f'{self.label} failed during "{tool}": {_cause(error)}.'
                    raise OutcomeUnknown(message, code="MCP_UNAVAILABLE") from error
                raise ToolError(f'{self.label} refused "{tool}": {_cause(error)}.') from error

    @asynccontextmanager
    async def client(self, log: TextIO) -> AsyncIterator[Client]:
        self._refusal = ""
        async with AsyncExitStack() as stack:
            if self._url:
                timeout = httpx2.Timeout(REPLY_TIMEOUT, read=None)  # a call has its tool's own timeout
                http = await stack.enter_async_context(httpx2.AsyncClient(headers=self._headers, timeout=timeout))
                http.event_hooks["response"].append(self._note_refusal)
                transport = streamable_http_client(
                    self._url, http_client=http, keep_open_on_network_error=True, max_sse_event_size=MAX_MESSAGE_BYTES
                )
            else:
                guarded = ["-I", "-S", str(_GUARD), str(os.getpid()), *self.command]
                transport = stdio_client(
                    StdioServerParameters(command=sys.executable, args=guarded, env=self._env), log
                )
            async with asyncio.timeout(REPLY_TIMEOUT if self._url else START_TIMEOUT):
                client = await stack.enter_async_context(Client(transport, cache=None, validate_tool_results=False))
            yield client

    def unavailable(self, error: BaseException, last_words: str = "") -> TransientError:
        said = f" It said: {shorten(last_words, 300)}" if last_words else ""
        cause = self._refusal or _cause(error)
        return TransientError(f"{self.label} cannot be reached: {cause}.{said}", code="MCP_UNAVAILABLE")

    async def _note_refusal(self, response: httpx2.Response) -> None:
        """The SDK's error leaves out the status, which is what tells a wrong token from a wrong path."""
        self._refusal = f"it replied {response.status_code} {response.reason_phrase}" if response.is_error else ""
        turned_away = response.status_code in (401, 403, 429) and response.request.method == "POST"
        if turned_away and json.loads(response.request.content).get("method") == "tools/call":
            raise _TurnedAway(response)

    async def _list_tools(self, log: TextIO) -> list[Tool]:
        async with self.client(log) as client, asyncio.timeout(START_TIMEOUT):
            page = await client.list_tools()
            tools, asked = {tool.name: tool for tool in page.tools}, set()
            while (cursor := page.next_cursor) is not None and cursor not in asked:
                asked.add(cursor)
                # "" is a cursor like any other, but some servers mean the end by it.
                with suppress(*([] if cursor else [MCPError])):
                    page = await client.list_tools(cursor=cursor)
                tools |= {tool.name: tool for tool in page.tools}
        return list(tools.values())

    async def _connect(self, check: bool) -> None:
        if check and self in _sessions:
            with suppress(Exception):
                async with self._session().in_use() as client, asyncio.timeout(REPLY_TIMEOUT):
                    await client.list_tools()
        async with self._session().in_use():
            pass

    def _session(self) -> "Session":
        if self not in _sessions:
            _sessions[self] = Session(self)
        return _sessions[self]


class Session:
    """A task keeps the client open, since the SDK must be entered and left in the same one."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._client: asyncio.Future[Client | TransientError] = asyncio.get_running_loop().create_future()
        self._closing = asyncio.Event()
        self._users = 0
        self._task = asyncio.create_task(self._keep_open())

    @asynccontextmanager
    async def in_use(self) -> AsyncIterator[Client]:
        client = await asyncio.shield(self._client)
        if isinstance(client, TransientError):
            raise client
        self._users += 1
        try:
            yield client
        except ToolError:
            raise
        except BaseException:
            self._retire()
            raise
        finally:
            self._users -= 1
            # Ending the server is the only way to know that a call which timed out has stopped.
            if _sessions.get(self._server) is not self and not self._users:
                await self.close()

    async def close(self) -> None:
        self._closing.set()
        await asyncio.shield(self._task)

    def _retire(self) -> None:
        if _sessions.get(self._server) is self:
            del _sessions[self._server]

    async def _keep_open(self) -> None:
        start_helpers_here()
        try:
            # Celery may have put an object with no file descriptor in place of `sys.stderr`.
            async with self._server.client(cast(TextIO, sys.__stderr__)) as client:
                self._client.set_result(client)
                await self._closing.wait()
        except Exception as error:
            if not self._client.done():
                self._client.set_result(self._server.unavailable(error))
        finally:
            self._retire()


_sessions: dict[Server, Session] = {}
_inherited: list[Session] = []


@atexit.register
def close_sessions() -> None:
    for session in list(_sessions.values()):
        on_loop(session.close())


def _forget_after_fork() -> None:
    _inherited.extend(_sessions.values())  # kept, or their finalizers would end the parent's servers
    _sessions.clear()


os.register_at_fork(after_in_child=_forget_after_fork)


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    return shorten(str(error) or type(error).__name__, 1000).rstrip(".")
