"""What the plain Celery peers share."""

from celery import Celery, signals

from tests.harness.ledger import Ledger

URL = "BENCHMARK_REDIS_URL"


def make_celery(url, *, results, **settings):
    address = url.replace("unix://", "redis+socket://")
    app = Celery("peer", broker=address, backend=address if results else None, set_as_current=False)
    app.conf.update(task_ignore_result=not results, broker_connection_retry_on_startup=True, **settings)
    return app


@signals.worker_ready.connect
def _tell_ready(**_):
    Ledger().write("ready")
