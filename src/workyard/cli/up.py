"""`workyard up`."""

import socket
import time
from contextlib import ExitStack, suppress
from typing import Annotated

import typer

from workyard.cli import options as o
from workyard.cli.output import say
from workyard.cli.serve import LOOPBACK, Port
from workyard.schemas.extras import require


def up(
    app: o.AppSpec = None,
    port: Port = 8000,
    concurrency: o.Concurrency = None,
    flower: Annotated[bool, typer.Option("--flower", help="Run Flower too.")] = False,
    flower_port: Annotated[int, typer.Option(min=0, max=65535, help="For Flower.")] = 5555,
) -> None:
    """Run the embedded Redis, workers, the API and the dashboard. What dies is restarted, and Ctrl-C stops it all."""
    require("`workyard up`", "worker", "server")
    from workyard.embedded.server import marked_up, redis_for
    from workyard.embedded.supervisor import Supervised
    from workyard.orchestrator.definitions.catalog import Catalog
    from workyard.schemas.settings import load_settings
    from workyard.store.connection import address
    from workyard.store.store import Store
    from workyard.workers.apps import load_registry

    settings = load_settings(app=app)
    registry = load_registry(settings.app)
    ports = free_ports({"--port": port} | ({"--flower-port": flower_port} if flower else {}))
    # The server is given no app: were it restarted after an edit, it would publish kinds that no worker has.
    commands = [
        (["worker", *(["--concurrency", str(concurrency)] if concurrency else [])], settings.app),
        (["serve", "--port", str(ports[0])], None),
        *((["flower", "--port", str(number)], settings.app) for number in ports[1:]),
    ]
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        stack.enter_context(redis_for(settings))
        Catalog(Store(settings)).publish(registry)
        stack.enter_context(marked_up(settings))
        processes = [
            stack.enter_context(Supervised(command, env={"WORKYARD_APP": spec or ""}, grace=settings.grace))
            for command, spec in commands
        ]
        announced = False
        while True:
            for process in processes:
                process.check()
            if not announced and all(map(is_listening, ports)):
                announced = True
                say(f"Workyard is up on http://{LOOPBACK}:{ports[0]}", "bold")
                say(f"Redis is at {address(settings)}. The kinds are {', '.join(registry.kinds)}. Ctrl-C stops it.")
            time.sleep(0.2)


def free_ports(wanted: dict[str, int]) -> list[int]:
    """Try each port before anything starts, and turn 0 into a number that a restart can keep."""
    from workyard.http.listener import listen

    with ExitStack() as stack:
        return [stack.enter_context(listen(LOOPBACK, port, option)).getsockname()[1] for option, port in wanted.items()]


def is_listening(port: int) -> bool:
    with suppress(OSError), socket.create_connection((LOOPBACK, port), timeout=1):
        return True
    return False
