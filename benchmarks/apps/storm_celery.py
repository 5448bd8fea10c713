"""The storm's jobs in plain Celery, with its settings tuned for faults and redis-py's locks for slots."""

import json
import os
import time
from contextlib import contextmanager, suppress
from itertools import cycle

import redis
from celery import chain

from benchmarks.apps import storm_work as work
from benchmarks.apps.celery_peer import URL, make_celery

VISIBILITY_TIMEOUT = 10
LOCK_TIMEOUT = 5


def make_app(url):
    app = make_celery(
        url,
        results=False,
        task_acks_late=True,
        task_reject_on_worker_lost=True,
        worker_lost_wait=0.5,  # 10 s by default
        worker_prefetch_multiplier=1,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_proc_alive_timeout=60,
        broker_connection_max_retries=None,
        # By default a dead worker's tasks wait for an hour.
        broker_transport_options={
            "visibility_timeout": VISIBILITY_TIMEOUT,
            "unacked_restore_interval": 1,
            "unacked_restore_throttle": 1,
            "unacked_mutex_expire": LOCK_TIMEOUT,
        },
    )
    client = redis.Redis.from_url(url, retry=None)

    @app.task(name="step", bind=True, shared=False)
    def step(task, state):
        name, flavor, trail = state["name"], state["flavor"], state["trail"]
        with work.running(name, trail, state["pause"]):
            if len(trail) != 1:
                pass
            elif flavor == "charge":
                work.charge(name)
            elif flavor == "pair":
                for payer in work.payers(name):
                    work.charge(payer)
            elif flavor in work.CAPACITIES:
                with slot(client, flavor):
                    work.train() if flavor == "trainer" else work.use(flavor)
            elif flavor == "flaky" and not task.request.retries:
                raise task.retry(countdown=1)
            elif flavor == "parent":
                start(app, {"name": work.child_of(name), "flavor": "charge", "pause": 0})
        patiently(lambda: client.rpush(f"checkpoints:{name}", json.dumps(trail)))
        return state

    return app


def start(app, order):
    step = app.tasks["step"]
    links = [step.s(order | {"trail": []}), *(step.s() for _ in range(work.STEPS - 1))]
    if order["flavor"] == "timer":
        links[1].set(countdown=0.2)
    chain(*links).apply_async(root_id=order["name"])


def patiently(call):
    """A step waits out an outage, as Workyard's do."""
    while True:
        with suppress(redis.ConnectionError, redis.TimeoutError):
            return call()
        time.sleep(0.1)


@contextmanager
def slot(client, resource):
    for lock in cycle([client.lock(f"{resource}:{n}", LOCK_TIMEOUT) for n in range(work.CAPACITIES[resource])]):
        if patiently(lambda lock=lock: lock.acquire(blocking=False)):
            break
        time.sleep(0.005)
    try:
        yield
    finally:
        with suppress(redis.RedisError):
            lock.release()


if URL in os.environ:
    app = make_app(os.environ[URL])
