"""Flower, closed to strangers: it can stop workers, so it asks for a login or answers only this machine's own pages."""

import asyncio
import os
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from celery import Celery
from flower import command, urls
from flower.app import Flower
from tornado.httpserver import HTTPServer
from tornado.httputil import HTTPServerRequest
from tornado.options import options
from tornado.web import ErrorHandler

from workyard.http.access import is_loopback
from workyard.schemas.errors import ConfigurationError
from workyard.schemas.settings import Settings

TOKEN_USER = "workyard"
COLUMNS = "name,uuid,state,result,received,runtime,worker"
"""Flower's own and `result`, which says what came of the step."""


def configure(settings: Settings, host: str) -> None:
    """Read Flower's own `FLOWER_*` variables and flowerconfig.py. Without a login there, the API's tokens serve."""
    options.tasks_columns, options.logging = COLUMNS, "none"
    try:
        command.apply_env_options()
        command.apply_options("flower", [])
    except (ValueError, OSError) as error:
        raise ConfigurationError(f"A FLOWER_* variable or flowerconfig.py cannot be read: {error}.") from None
    logins = [login for login in options.basic_auth or () if login]
    if not all(all(login.partition(":")) for login in logins):
        raise ConfigurationError("FLOWER_BASIC_AUTH must be USER:PASSWORD, with commas between several.")
    options.basic_auth = logins or ([] if options.auth else [f"{TOKEN_USER}:{token}" for token in settings.api_tokens])
    if not _has_login():
        if not is_loopback(host):
            message = f"Anyone who can reach {host!r} could stop workers. Set FLOWER_BASIC_AUTH=USER:PASSWORD."
            raise ConfigurationError(message)
        os.environ.setdefault("FLOWER_UNAUTHENTICATED_API", "true")  # `_Guarded` keeps other sites out of it
    command.extract_settings()
    command.setup_logging()


def serve(celery: Celery, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    """Until SIGINT, SIGTERM or SIGHUP."""
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            loop.add_signal_handler(number, loop.stop)
    flower = _Guarded(capp=celery, options=options, **urls.settings)
    listener.setblocking(False)
    HTTPServer(flower, ssl_options=flower.ssl_options, xheaders=options.xheaders).add_sockets([listener])
    if options.enable_events:  # Flower would first ask 5 s from now, and miss the steps until then
        flower.io_loop.add_callback(flower.events.on_enable_events)
    loop.call_soon(on_ready)
    try:
        flower.start()
    finally:
        flower.stop()


def _has_login() -> bool:
    return bool(options.basic_auth or options.auth)


def _is_local(request: HTTPServerRequest) -> bool:
    """A page of another site sends its own Origin, or its own Host if it has pointed a name at this machine."""
    with suppress(ValueError):
        own = f"{request.protocol}://{request.host}"
        return is_loopback(urlsplit(own).hostname or "") and request.headers.get("Origin", own) == own
    return False


class _Guarded(Flower):  # type: ignore[misc]
    def find_handler(self, request: HTTPServerRequest, **arguments: Any) -> Any:
        if _has_login() or _is_local(request):
            return super().find_handler(request, **arguments)
        return self.get_handler_delegate(request, ErrorHandler, {"status_code": 403})
