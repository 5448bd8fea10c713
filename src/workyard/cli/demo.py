"""`workyard demo`."""

import typer

from workyard.cli.output import FAILED
from workyard.schemas.extras import require


def demo() -> None:
    """Show the guarantees live in half a minute, with no model and no set-up.

    Two real workers share simulated devices, and one is killed in the middle of a step. It uses a temporary server of
    its own, and exits with status 1 if a guarantee is broken.
    """
    require("`workyard demo`", "worker")
    from workyard.demo.story import run_demo

    raise typer.Exit(0 if run_demo() else FAILED)
