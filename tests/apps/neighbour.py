"""Phases in a process that has a Celery app of its own, and Sentry."""

import os
import threading

import sentry_sdk
from celery import Celery, current_app, shared_task, signals, signature
from pydantic import BaseModel
from sentry_sdk.integrations.celery import CeleryIntegration
from sentry_sdk.transport import Transport

from tests.harness.ledger import Ledger
from workyard import App, Finish, TransientError

BROKER = "TEST_THEIR_BROKER"

theirs = Celery("theirs", broker=os.environ[BROKER], task_routes={"routed": {"queue": "reports"}})
app = App(builtins=(), celery=theirs)


class LocalTransport(Transport):
    def capture_envelope(self, envelope):
        if event := envelope.get_event():
            error = event["exception"]["values"][-1]
            frames = [frame["function"] for frame in error["stacktrace"]["frames"]]
            Ledger().write("sentry", type=error["type"], value=error["value"], frames=frames)


# Left to itself, Sentry imports every library that it has an integration for.
sentry_sdk.init(
    dsn="http://key@127.0.0.1/1",
    transport=LocalTransport,
    auto_enabling_integrations=False,
    integrations=[CeleryIntegration()],
)
signals.task_success.connect(lambda sender, **_: Ledger().write("success", task=sender.name), weak=False)
signals.task_retry.connect(lambda sender, **_: Ledger().write("retry", task=sender.name), weak=False)
signals.task_failure.connect(
    lambda sender, exception, **_: Ledger().write("failure", task=sender.name, error=repr(exception)), weak=False
)


@shared_task(name="routed")
def routed():
    pass


@shared_task(name="look_up")
def look_up():
    return {}["missing"]


class Nothing(BaseModel):
    pass


@app.workflow("sending", state=Nothing).phase
def send(state, ctx):
    routed.delay()
    routed.apply_async(queue="emails")
    signature("remote").delay()
    seen = [current_app.main]
    thread = threading.Thread(target=lambda: seen.append(current_app.main))
    thread.start()
    thread.join()
    return Finish({"current": seen, "adopted": "routed" in current_app.current_worker_task.app.tasks})


@app.workflow("failing", state=Nothing).phase
def divide(state, ctx):
    if ctx.attempt == 1:
        raise TransientError("not yet")
    return Finish(1 / 0)
