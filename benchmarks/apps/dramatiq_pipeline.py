"""The speed job as a Dramatiq pipeline, with one checkpoint write per step."""

import json
import os

import dramatiq
import redis
from dramatiq.brokers.redis import RedisBroker

from benchmarks.apps.celery_peer import URL
from benchmarks.apps.shape import DONE, PHASES
from tests.harness.ledger import Ledger


class TellReady(dramatiq.Middleware):
    def after_worker_boot(self, broker, worker):
        Ledger().write("ready", pid=os.getppid())


def make_actor(url):
    client = redis.Redis.from_url(url)
    broker = RedisBroker(client=client)
    broker.add_middleware(TellReady())

    @dramatiq.actor(broker=broker)
    def step(job_id, state):
        state["count"] += 1
        if state["count"] == PHASES:
            client.rpush(DONE, json.dumps(state))
            return None
        client.hset(f"job:{job_id}", state["count"], json.dumps(state))
        return state

    return step


if URL in os.environ:
    broker = make_actor(os.environ[URL]).broker
