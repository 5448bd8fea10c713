"""`workyard flower`."""

from contextlib import ExitStack, suppress
from typing import Annotated

import typer

from workyard.cli import options as o
from workyard.cli.output import say
from workyard.cli.serve import LOOPBACK
from workyard.schemas.extras import require


def flower(
    app: o.AppSpec = None,
    host: Annotated[str, typer.Option(help="Other than loopback, it needs FLOWER_BASIC_AUTH.")] = LOOPBACK,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 5555,
) -> None:
    """Run Flower, Celery's monitor, which shows each step as a task."""
    require("`workyard flower`", "worker", "server")
    from workyard import flower as monitor
    from workyard.embedded.server import redis_for
    from workyard.http.listener import listen, url_of
    from workyard.schemas.settings import load_settings
    from workyard.store.store import Store
    from workyard.workers.apps import load_registry
    from workyard.workers.celery_app.app import make_celery
    from workyard.workers.runtime.logs import configure_logs
    from workyard.workers.runtime.services import BackgroundServices

    settings = load_settings(app=app)
    monitor.configure(settings, host)
    configure_logs(settings.log_level)
    celery = make_celery(load_registry(settings.app), settings)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        listener = stack.enter_context(listen(host, port))
        stack.enter_context(redis_for(settings))
        services = BackgroundServices(Store(settings))
        services.start()
        stack.callback(services.stop)
        monitor.serve(celery, listener, lambda: say(f"Flower is on {url_of(listener)}"))
