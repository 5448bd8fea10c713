"""`workyard up`."""

import time
from contextlib import ExitStack, suppress

from workyard.cli import options as o
from workyard.cli.output import say


def up(app: o.AppSpec = None, concurrency: o.Concurrency = None) -> None:
    """Run the embedded Redis and workers in one terminal. What dies is restarted, and Ctrl-C stops it all."""
    from workyard.embedded import marked_up, redis_for
    from workyard.orchestrator.catalog import Catalog
    from workyard.orchestrator.connection import address
    from workyard.orchestrator.registry import load_registry
    from workyard.orchestrator.store import Store
    from workyard.schemas.settings import load_settings
    from workyard.supervisor import Supervised

    settings = load_settings(app=app)
    registry = load_registry(settings.app)
    commands = [["worker", *(["--concurrency", str(concurrency)] if concurrency else [])]]
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        stack.enter_context(redis_for(settings))
        Catalog(Store(settings)).publish(registry)
        stack.enter_context(marked_up(settings))
        env = {"WORKYARD_APP": settings.app or ""}
        processes = [stack.enter_context(Supervised(command, env=env, grace=settings.grace)) for command in commands]
        say(f"Workyard is up on {address(settings)}, with the kinds {', '.join(registry.workflows)}. Ctrl-C stops it.")
        while True:
            for process in processes:
                process.check()
            time.sleep(0.2)
