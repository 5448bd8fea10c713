"""The systems that the speed benchmark compares, each behind the same few methods.

`queue` starts so many jobs and returns the seconds that took. `run_one` starts one, and returns the seconds until its
result, and its final state. `finished` counts the jobs done so far. `workers` are the processes that do the work.
"""

import asyncio
import json
import os
import subprocess
import sys
import time
import uuid
from contextlib import AsyncExitStack
from importlib.util import find_spec

import httpx
from celery import chain

from benchmarks.apps import async_queues, celery_chain
from benchmarks.apps.celery_peer import URL
from benchmarks.apps.shape import DONE, PHASES, STATE
from benchmarks.baseline import baseline_env
from benchmarks.postgres import SETTING, Postgres, find_postgres
from benchmarks.rig import used_bytes
from tests.harness.fleet import ROOT, WORKYARD
from tests.harness.server import free_port

PATIENCE = 60
CELERY = [sys.executable, "-m", "celery", "-A"]


class Contender:
    library = "celery"
    phases = PHASES
    flower = None

    @classmethod
    def why_missing(cls):
        return None if find_spec(cls.library) else f"{cls.library} is not installed; use `uv run --group benchmarks`"

    def queue(self, jobs):
        began = time.perf_counter()
        for _ in range(jobs):
            self.start()
        return time.perf_counter() - began

    def run_one(self):
        began = time.perf_counter()
        state = self.start_and_wait()
        return time.perf_counter() - began, state


class OnRedis(Contender):
    def stored_bytes(self):
        return used_bytes(self.server)

    def commands(self):
        return self.server.client.info("stats")["total_commands_processed"]

    def start_and_wait(self):
        self.server.client.delete(DONE)  # with no results, the last checkpoint is what there is to wait on
        self.start()
        return json.loads(self.server.client.blpop([DONE], 4)[1])

    def finished(self):
        return self.server.client.llen(DONE)

    def attach_flower(self, rig, app, env):
        port = free_port()
        self.flower = rig.spawn([*CELERY, app, "flower", "--address=127.0.0.1", f"--port={port}"], env)

        def answers():
            try:
                return httpx.get(f"http://127.0.0.1:{port}/healthcheck", trust_env=False).is_success
            except httpx.TransportError:
                return False

        rig.wait_until_ready(self.flower, answers)
        self.workers.append(self.flower)


class Workyard(OnRedis):
    """Its producer is a process of its own, as the baseline's has to be."""

    def __init__(self, rig, options, *, kind="count", baseline=False, flower=False):
        self.kind, self.phases = kind, 1 if kind == "single" else PHASES
        self.server = rig.server("--appendfsync", options.fsync)
        env = {"WORKYARD_REDIS_URL": self.server.url, "WORKYARD_APP": "benchmarks.apps.plain:app"}
        env |= baseline_env(rig) if baseline else {}
        watched = [*CELERY, "workyard.workers", "worker", "--task-events", "--without-mingle", "--without-gossip"]
        command = [*(watched if flower else [*WORKYARD, "worker"]), "--concurrency", str(options.concurrency)]
        self.workers = [rig.spawn(command, env) for _ in range(options.workers)]
        for worker in self.workers:
            rig.wait_until_ready(worker, lambda log=worker.log: "Worker ready" in log.read_text())
        if flower:
            self.attach_flower(rig, "workyard.workers", env)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        producer = [sys.executable, "-m", "benchmarks.apps.producer"]
        self.producer = rig.enter_context(subprocess.Popen(producer, env=os.environ | env, cwd=ROOT, **pipes))

    def ask(self, jobs, wait):
        print(json.dumps([self.kind, jobs, wait]), file=self.producer.stdin, flush=True)
        return json.loads(self.producer.stdout.readline())

    def queue(self, jobs):
        return self.ask(jobs, wait=False)[0]

    def run_one(self):
        return self.ask(1, wait=True)

    def finished(self):
        return int(self.server.client.hget("workyard:counters", f"finished|{self.kind}|completed") or 0)


class CeleryChain(OnRedis):
    def __init__(self, rig, options, *, tuned, phases=PHASES, flower=False):
        self.tuned, self.phases = tuned, phases
        self.server = rig.server("--appendfsync", options.fsync)
        self.step = rig.enter_context(celery_chain.make_app(self.server.url, tuned=tuned, phases=phases)).tasks["step"]
        env = {URL: self.server.url, celery_chain.TUNED: "1" * tuned, celery_chain.LENGTH: str(phases)}
        self.workers = [
            rig.celery_worker(celery_chain.__name__, options.concurrency, env, *["--task-events"] * flower)
            for _ in range(options.workers)
        ]
        for worker in self.workers:
            rig.wait_for_peer(worker)
        if flower:
            self.attach_flower(rig, celery_chain.__name__, env)

    def start(self):
        job_id = str(uuid.uuid4())
        first, rest = self.step.s(STATE, job_id), [self.step.s(job_id) for _ in range(self.phases - 1)]
        return (chain(first, *rest) if rest else first).apply_async()

    def start_and_wait(self):
        return super().start_and_wait() if self.tuned else self.start().get(timeout=PATIENCE)


class Dramatiq(OnRedis):
    library = "dramatiq"

    def __init__(self, rig, options):
        from benchmarks.apps import dramatiq_pipeline

        self.server = rig.server("--appendfsync", options.fsync)
        self.step = dramatiq_pipeline.make_actor(self.server.url)
        command = [sys.executable, "-m", "dramatiq", f"{dramatiq_pipeline.__name__}:broker"]
        command += ["--processes", str(options.concurrency)]
        self.workers = [rig.spawn(command, {URL: self.server.url}) for _ in range(options.workers)]
        for worker in self.workers:
            rig.wait_for_peer(worker)

    def start(self):
        import dramatiq

        job_id = str(uuid.uuid4())
        messages = [self.step.message(job_id, STATE), *(self.step.message(job_id) for _ in range(PHASES - 1))]
        dramatiq.pipeline(messages, broker=self.step.broker).run()


class BullMQ(OnRedis):
    library = "bullmq"

    def __init__(self, rig, options):
        self.server = rig.server("--appendfsync", options.fsync)
        command = [sys.executable, "-m", async_queues.__name__, self.library, self.server.url]
        self.workers = [rig.spawn(command, {}) for _ in range(options.workers * options.concurrency)]
        for worker in self.workers:
            rig.wait_for_peer(worker)
        self.loop, stack = rig.enter_context(asyncio.Runner()), AsyncExitStack()
        rig.callback(lambda: self.loop.run(stack.aclose()))
        self.add, _ = self.loop.run(async_queues.OPENERS[self.library](self.server.url, stack, None))

    def start(self):
        self.loop.run(self.add(str(uuid.uuid4()), STATE))


class Docket(BullMQ):
    library = "docket"


class DbosQueue(Contender):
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

    def commands(self):
        return 0

    def start_and_wait(self):
        return self.start().get_result(polling_interval_sec=0.005)

    def finished(self):
        return self.sql.execute("SELECT count(*) FROM dbos.workflow_status WHERE status = 'SUCCESS'").fetchone()[0]

    def stored_bytes(self):
        return self.sql.execute("SELECT pg_database_size(current_database())").fetchone()[0]
