"""The speed job as a plain Celery chain, with one checkpoint write per step."""

import json
import os

import redis

from benchmarks.apps.celery_peer import URL, make_celery
from benchmarks.apps.shape import DONE, PHASES

TUNED = "BENCHMARK_TUNED"
LENGTH = "BENCHMARK_PHASES"


def make_app(url, *, tuned, phases=PHASES):
    app = make_celery(url, results=not tuned, broker_transport_options={"ack_emulation": False} if tuned else {})
    client = redis.Redis.from_url(url)

    @app.task(name="step", shared=False)
    def step(state, job_id):
        state["count"] += 1
        if state["count"] < phases:
            client.hset(f"job:{job_id}", state["count"], json.dumps(state))
        else:  # the last checkpoint also tells that the job is done, so that this costs no second write
            client.rpush(DONE, json.dumps(state))
        return state

    return app


if URL in os.environ:
    app = make_app(os.environ[URL], tuned=bool(os.environ[TUNED]), phases=int(os.environ.get(LENGTH, PHASES)))
