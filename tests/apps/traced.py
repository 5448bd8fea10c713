"""A job that is killed, parks, fans out, and calls a tool and a model."""

import os
import signal

from tests.harness.ledger import Ledger
from workyard import App, Context

app = App(builtins=[])


@app.tool()
def look_up(secret: str) -> str:
    return "found"


@app.function()
def part(number: int, ctx: Context) -> None:
    ctx.log("In a part")
    if number:
        raise ValueError("It is odd.")


@app.function()
def whole(ctx: Context) -> None:
    ctx.call(look_up, "hunter2")
    ctx.model.complete("My password is hunter2")
    children = [ctx.start(part, {"number": number}) for number in range(2)]
    if not Ledger().read("killed"):
        Ledger().pass_gate("kill")
        Ledger().write("killed")
        os.kill(os.getpid(), signal.SIGKILL)
    ctx.receive("go")
    ctx.wait(children)
