"""The systems that go through a storm, each behind the same few methods."""

import json
from contextlib import suppress

import redis
from kombu.exceptions import OperationalError

from benchmarks.apps import storm_celery, storm_work
from benchmarks.apps.celery_peer import URL
from benchmarks.rig import Yard
from benchmarks.storm.audit import Account
from tests.harness.sentinels import Sentinels
from workyard import Conflict, RedisUnavailable
from workyard.store.keys import PRIORITY_LEVELS

OUTAGE = (RedisUnavailable, OperationalError, redis.ConnectionError, redis.TimeoutError)
PHASES = {"first": 1, "middle": 2, "last": 3}


class Workyard:
    title = "Workyard"

    def __init__(self, rig, *, fsync, app="benchmarks.apps.storm_yard:app", replicated=False, **settings):
        self.rig = rig
        if replicated:
            settings |= {"server": rig.enter_context(Sentinels("--appendfsync", fsync)), "wait_for_replicas": 1}
        self.yard = Yard(rig, app, "--appendfsync", fsync, **settings)
        self.server, self.manager = self.yard.server, self.yard.manager
        self.lists = [self.yard.store.key.message_list("mixed", level) for level in PRIORITY_LEVELS]
        self.names = {}

    def spawn_worker(self, concurrency, release):
        self.yard.env[storm_work.RELEASE] = str(release)
        return self.yard.spawn_worker(concurrency)

    def is_ready(self, worker):
        return worker.pid in [info.pid for info in self.manager.workers()]

    def start(self, order):
        self.names[self.manager.start("mixed", order, idempotency_key=order["name"]).id] = order["name"]

    def operate(self, tail):
        """Answer as an operator would when a charge's outcome is unknown: look it up, once its process is past it."""
        for job in self.manager.list(status="waiting_confirm").items:
            name = self.manager.checkpoints(job.id)[0].state["name"]
            if job.question and not tail.is_running(name):
                if (payer := job.question.args["job"]) in tail.charged:
                    storm_work.paid_mark(self.rig.ledger, payer).touch()
                with suppress(Conflict):
                    self.manager.answer(job.id, job.question.id, "retry")

    def is_idle(self):
        unfinished = ["queued", "running", "waiting", "waiting_lock", "waiting_confirm", "waiting_input"]
        return not self.manager.list(status=unfinished, limit=1).items

    def name_of(self, root_id):
        return self.names.get(root_id, root_id)

    def accounts(self):
        cursor = None
        while True:
            page = self.manager.list(limit=200, cursor=cursor)
            for job in page.items:
                state = self.manager.checkpoints(job.id)[-1].state
                events = self.manager.events(job.id)
                commits = [PHASES[event.data["phase"]] for event in events if event.type == "phase.completed"]
                ending = job.error.code if job.error else job.status
                yield Account(state["name"], ending, commits, state.get("trail", []), state)
            if not (cursor := page.next_cursor):
                return


class Celery:
    title = "Celery, acks_late"
    lists = ("celery",)

    def __init__(self, rig, *, fsync):
        self.rig = rig
        self.server = rig.server("--appendfsync", fsync)
        self.app = rig.enter_context(storm_celery.make_app(self.server.url))

    def spawn_worker(self, concurrency, release):
        return self.rig.celery_worker(storm_celery.__name__, concurrency, {URL: self.server.url})

    def is_ready(self, worker):
        return self.rig.ledger.read("ready", pid=worker.pid)

    def start(self, order):
        storm_celery.start(self.app, order)

    def operate(self, tail):
        """It never asks."""

    def is_idle(self):
        return not self.server.client.exists("celery", "unacked")

    def name_of(self, root_id):
        return root_id

    def accounts(self):
        for key in set(self.server.client.scan_iter("checkpoints:*", 1000)):
            trails = [json.loads(trail) for trail in self.server.client.lrange(key, 0, -1)]
            longest = max(trails, key=len)
            ending = "completed" if len(longest) == storm_work.STEPS else "unfinished"
            yield Account(key.partition(":")[2], ending, [len(trail) for trail in trails], longest)
