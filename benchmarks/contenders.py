"""The systems that the speed benchmark compares, each behind the same few methods.

`start` queues a job, `run_one` queues one and returns its final state, and `finished` counts the jobs done so far.
"""

import json
import sys
import uuid
from importlib.util import find_spec

from celery import chain

from benchmarks.apps import celery_chain
from benchmarks.apps.celery_peer import URL
from benchmarks.apps.shape import PHASES, STATE
from benchmarks.postgres import SETTING, Postgres, find_postgres
from benchmarks.rig import Yard, used_bytes

PATIENCE = 60


class OnRedis:
    def stored_bytes(self):
        return used_bytes(self.server)


class Workyard(OnRedis):
    def __init__(self, rig, options, **settings):
        self.yard = Yard(rig, "benchmarks.apps.plain:app", "--appendfsync", options.fsync, **settings)
        self.server = self.yard.server
        self.workers = self.yard.workers(options.workers, options.concurrency)

    def start(self):
        return self.yard.manager.start("count", STATE)

    def run_one(self):
        return self.yard.manager.result(self.start().id, timeout=PATIENCE).output

    def finished(self):
        return self.yard.completed("count")


class CeleryChain(OnRedis):
    def __init__(self, rig, options, *, tuned):
        self.tuned = tuned
        self.server = rig.server("--appendfsync", options.fsync)
        self.step = rig.enter_context(celery_chain.make_app(self.server.url, tuned=tuned)).tasks["step"]
        env = {URL: self.server.url, celery_chain.TUNED: "1" * tuned}
        self.workers = [
            rig.celery_worker(celery_chain.__name__, options.concurrency, env) for _ in range(options.workers)
        ]
        for worker in self.workers:
            rig.wait_for_peer(worker)

    def start(self):
        job_id = str(uuid.uuid4())
        return chain(self.step.s(STATE, job_id), *(self.step.s(job_id) for _ in range(PHASES - 1))).apply_async()

    def run_one(self):
        if not self.tuned:
            return self.start().get(timeout=PATIENCE)
        self.server.client.delete(celery_chain.DONE)  # with no results, the last checkpoint is what there is to wait on
        self.start()
        return json.loads(self.server.client.blpop([celery_chain.DONE], 4)[1])

    def finished(self):
        return self.server.client.llen(celery_chain.DONE)


class DbosQueue:
    TUNINGS = ((0.01, 4), (0.02, 16), (0.1, 64))
    """Seconds between polls, which DBOS leaves at 1, and workflows at once in a process. The best is used."""

    @staticmethod
    def why_missing():
        if not find_spec("dbos"):
            return "dbos is not installed; use `uv run --group benchmarks`"
        return None if find_postgres() else f"no `postgres` on PATH or in {SETTING}"

    def __init__(self, rig, options):
        import psycopg
        from dbos import DBOSClient

        self.server = Postgres(rig, synchronous_commit=options.fsync == "always")
        self.workers = []
        # One for each process that runs steps for the others. In turn, as the first one makes the tables.
        for _ in range(options.workers * options.concurrency):
            self.workers.append(rig.spawn([sys.executable, "-m", "benchmarks.apps.dbos_queue", self.server.url], {}))
            rig.wait_for_peer(self.workers[-1])
        self.client = DBOSClient(system_database_url=self.server.url, application_name="bench")
        rig.callback(self.client.destroy)
        self.sql = rig.enter_context(psycopg.connect(self.server.url, autocommit=True))

    def tune(self, polling_interval, at_once):
        queue = self.client.retrieve_queue("jobs")
        queue.set_polling_interval_sec(polling_interval)
        queue.set_worker_concurrency(at_once)

    def start(self):
        return self.client.enqueue({"queue_name": "jobs", "workflow_name": "job", "app_version": "1"}, STATE)

    def run_one(self):
        return self.start().get_result(polling_interval_sec=0.005)

    def finished(self):
        return self.sql.execute("SELECT count(*) FROM dbos.workflow_status WHERE status = 'SUCCESS'").fetchone()[0]

    def stored_bytes(self):
        return self.sql.execute("SELECT pg_database_size(current_database())").fetchone()[0]
