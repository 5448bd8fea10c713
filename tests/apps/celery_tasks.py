"""A user's Celery app, which knows nothing of Workyard. Every call of a task is written in the ledger."""

import os
import time
from datetime import UTC, datetime
from decimal import Decimal

from celery import Celery, Task, chain, group, signals
from celery.exceptions import Ignore, SoftTimeLimitExceeded

from tests.harness.ledger import Ledger

URL = "TEST_CELERY_URL"
MARK = "celery.accumulate"
"""With no arguments, a task that a test sends to see how far a worker is."""


class Recorded(Task):
    def before_start(self, task_id, args, kwargs):
        Ledger().write("call", task=self.name, args=repr(list(args)), kwargs=repr(kwargs), retries=self.request.retries)

    def on_failure(self, exc, task_id, args, kwargs, einfo):
        Ledger().write("on_failure", task=self.name, error=type(exc).__name__)


def total(value):
    return sum(map(total, value)) if isinstance(value, list | tuple) else value


def make_celery(url, *, backend=False, **settings):
    address = url.replace("unix://", "redis+socket://")
    app = Celery("theirs", broker=address, backend=address if backend else None, set_as_current=False)
    app.conf.update(broker_connection_retry_on_startup=True, task_routes={"render": {"queue": "media.gpu"}}, **settings)

    def task(**options):
        return lambda function: app.task(name=function.__name__, base=Recorded, shared=False, **options)(function)

    @task()
    def add(x, y):
        return x + y

    @task()
    def mul(x, y):
        return x * y

    @task()
    def tsum(numbers):
        return sum(numbers)

    @task()
    def echo(*args, **kwargs):
        return [list(args), kwargs] if kwargs else list(args)

    @task()
    def boom(*args):
        raise ValueError("boom")

    @task(bind=True)
    def shaky(self, *args):
        if self.request.retries < 2:
            raise self.retry(countdown=0)
        return list(args)

    @task(bind=True, max_retries=1)
    def hopeless(self, *args):
        raise self.retry(exc=KeyError("no"), countdown=0)

    @task(bind=True)
    def fan(self, *args):
        return self.replace(group(echo.s(*args), echo.s("fanned")))

    @task(bind=True)
    def relay(self, *args):
        return self.replace(chain(echo.s(*args), echo.s("relayed")))

    @task()
    def on_error(request, exc, traceback, label=None):
        Ledger().write("errback", label=label, error=type(exc).__name__, id=request.id)

    @task()
    def on_error_id(task_id):
        Ledger().write("errback", label="old", id=task_id)

    @task()
    def ignore(*args):
        raise Ignore

    @task()
    def price(amount, day):
        return {"total": amount * Decimal(2), "day": day, "at": datetime(2030, 1, 1, tzinfo=UTC), "raw": b"\xff"}

    @task()
    def gated(value, gate):
        Ledger().write("gated", gate=gate)
        Ledger().pass_gate(gate)
        return value

    @task(bind=True, autoretry_for=(OSError,), default_retry_delay=0.2)
    def checkout(self, gate):
        from workyard import current_context

        current_context().call_tool("charge")
        if self.request.retries == 1:
            Ledger().write("gated", gate=gate)
            Ledger().pass_gate(gate)
        if self.request.retries < 2:
            raise OSError("no reply")
        return self.request.retries

    @task()
    def mended(value, gate):
        if not (Ledger().folder / f"gate-{gate}").exists():
            raise OSError("broken")
        return value

    @task(bind=True)
    def render(self, value):
        return [value, self.request.delivery_info["routing_key"], os.getppid()]

    @task(soft_time_limit=0.1)
    def patient():
        try:
            time.sleep(30)
        except SoftTimeLimitExceeded:
            return "interrupted"

    @task(rate_limit="5/s")
    def limited(n):
        return time.time()

    return app


if URL in os.environ:
    app = make_celery(os.environ[URL], backend=True)
    signals.worker_ready.connect(lambda **_: Ledger().write("ready"), weak=False)

    @signals.task_prerun.connect
    def _note_prerun(task, args, **_):
        if args or task.name != MARK:
            Ledger().write("prerun")
