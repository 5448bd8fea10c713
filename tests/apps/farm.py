"""Tools that belong to hosts, queues and single workers. FARM_ROLE says what this worker's app has."""

import os
import subprocess
import sys

from tests.harness.ledger import Ledger
from workyard import App, ToolError

ROLE = os.environ.get("FARM_ROLE")
app = App(builtins=["tool"])
app.group("gpu", per_host=True)
app.group("arm", exclusive=True)


@app.tool(group="gpu", slots=lambda gpus: gpus, idempotent=True)
def train(ctx, gpus: int = 1, gate: str | None = None) -> str:
    Ledger().write("train", host=ctx.host)
    if gate:
        Ledger().pass_gate(gate)
    return ctx.host + "".join(ctx.slots)


@app.tool(queue="render")
def render(ctx) -> str:
    return ctx.host


@app.tool(group="arm")
def move(ctx, earlier: list[int] | None = None) -> list[int]:
    """Returns which of the `earlier` processes still run. With none, it goes on until it is stopped."""
    from tests.toolbox.bench import is_gone

    if earlier:
        return [pid for pid in earlier if not is_gone(pid)]
    script = "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(90)"
    with subprocess.Popen([sys.executable, "-c", script], start_new_session=True) as child:
        Ledger().write("move", child=child.pid)
    return []


if ROLE == "scanner":

    @app.tool
    def scan(ctx, page: int) -> str:
        if page < 0:
            raise ToolError("No such page.", code="NO_PAGE")
        return f"{ctx.host} {page}"

else:

    @app.function
    def errand(ctx, calls: list[tuple[str, dict]]) -> list:
        return ctx.gather(calls)
