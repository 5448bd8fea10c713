"""`workyard serve`."""

import logging
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from workyard.cli import options as o
from workyard.cli.output import say
from workyard.schemas.errors import ConfigurationError, RedisUnavailable
from workyard.schemas.extras import require

if TYPE_CHECKING:
    from workyard.orchestrator.definitions.registry import Registry
    from workyard.store.store import Store

LOOPBACK = "127.0.0.1"
Port = Annotated[int, typer.Option(min=0, max=65535, help="For the API and the dashboard. 0 picks a free one.")]


def serve(
    app: o.AppSpec = None,
    host: Annotated[str, typer.Option(help="Other than loopback, it needs a token.")] = LOOPBACK,
    port: Port = 8000,
) -> None:
    """Serve the HTTP API and the dashboard."""
    require("`workyard serve`", "server")
    from workyard.embedded.server import redis_for
    from workyard.http.access import is_loopback
    from workyard.http.listener import listen, url_of
    from workyard.http.server import Server
    from workyard.schemas.settings import load_settings
    from workyard.store.store import Store
    from workyard.workers.apps import load_registry
    from workyard.workers.runtime.logs import configure_logs
    from workyard.workers.runtime.open_files import allow_many_connections
    from workyard.workers.runtime.services import BackgroundServices

    settings = load_settings(app=app)
    if (public := not is_loopback(host)) and not settings.api_tokens:
        _check_has_tokens(Store(settings), host)
    configure_logs(settings.log_level)
    allow_many_connections()
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        listener = stack.enter_context(listen(host, port))
        stack.enter_context(redis_for(settings))
        store = stack.enter_context(closing(Store(settings)))
        named = load_registry(settings.app) if settings.app else None
        publish = _publisher(store, named)
        with suppress(RedisUnavailable):  # serve all the same: /readyz says so, and the duty keeps trying
            publish()
        services = BackgroundServices(store, catalog=(publish, 0.5))
        services.start()
        stack.callback(services.stop)
        announce = say if sys.stderr.isatty() else logging.getLogger("workyard").info
        announce(f"Serving the API and the dashboard on {url_of(listener)}")
        Server(store, named.middleware if named else (), public=public).run([listener])


def _check_has_tokens(store: "Store", host: str) -> None:
    """Such a server lets nobody in without a token, so it may start while Redis is away."""
    from workyard.orchestrator.client.tokens import Tokens

    with closing(store):
        try:
            usable = Tokens(store).any_made()
        except RedisUnavailable:
            usable = bool(store.settings.redis_url)
    if not usable:
        raise ConfigurationError(
            f"Anyone who can reach {host!r} could run jobs. "
            "To serve it, run `workyard token create` or set WORKYARD_API_TOKENS."
        )


def _publisher(store: "Store", named: "Registry | None") -> Callable[[], None]:
    """Publishes the catalog once. With no app named, only the built-in kinds, and only where there is none yet."""
    from workyard.orchestrator.definitions.catalog import Catalog
    from workyard.workers.apps import load_registry

    catalog, published = Catalog(store), False

    def publish() -> None:
        nonlocal published
        if not published and (named or not catalog.kinds()):
            catalog.publish(named or load_registry(None), replace=named is not None)
        published = True

    return publish
