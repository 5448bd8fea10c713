"""`workyard demo`."""

from contextlib import closing, suppress
from typing import Annotated

import typer

from workyard.cli.output import FAILED, say
from workyard.cli.serve import LOOPBACK, Port
from workyard.cli.up import free_ports, is_listening
from workyard.schemas.extras import require


def demo(
    web: Annotated[bool, typer.Option("--web", help="Keep a busy fleet and its dashboard running instead.")] = False,
    port: Port = 8000,
) -> None:
    """Show the guarantees live in half a minute, with no model and no set-up.

    Two real workers share simulated devices, and one is killed in the middle of a step. It uses a temporary server of
    its own, and exits with status 1 if a guarantee is broken.
    """
    require("`workyard demo`", "worker")
    if web:
        return _web(port)
    from workyard.demo.story import run_demo

    raise typer.Exit(0 if run_demo() else FAILED)


def _web(wanted: int) -> None:
    require("`workyard demo --web`", "server", "diagram")
    from workyard.demo.traffic import keep_busy

    (port,), announced = free_ports({"--port": wanted}), False
    with suppress(KeyboardInterrupt), closing(keep_busy(port)) as moments:
        for _ in moments:
            if not announced and (announced := is_listening(port)):
                say(f"The demo is up on http://{LOOPBACK}:{port}", "bold")
                say("Its tenants, GPUs and payments are simulated. Ctrl-C stops it, and nothing is kept.")
