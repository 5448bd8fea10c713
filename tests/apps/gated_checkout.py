"""The example's saga, whose refund waits at a gate after it has had its effect."""

from examples.checkout import app
from tests.harness.ledger import Ledger
from workyard import Middleware


class Gate(Middleware):
    def around_call(self, ctx, tool, args):
        yield
        Ledger().write(tool, key=ctx.idempotency_key)
        if tool == "refund":
            Ledger().pass_gate("refund")


app.use(Gate())
