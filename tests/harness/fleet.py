"""A real server with real Celery workers, for tests of faults and concurrency."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tests.harness.ledger import FOLDER, Ledger, until
from tests.harness.server import Server
from workyard import GeneralManager
from workyard.orchestrator.definitions.catalog import Catalog
from workyard.schemas.settings import load_settings
from workyard.store.store import Store
from workyard.workers.apps import load_registry

ROOT = Path(__file__).parents[2]
WORKYARD = [sys.executable, "-m", "workyard"]


class Process:
    """A command in a process group of its own, with its output in a file."""

    def __init__(self, command, env, log, cwd=ROOT):
        self.log = log
        with log.open("ab") as output:
            self.popen = subprocess.Popen(
                command,
                env=env,
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self.pid = self.popen.pid

    @property
    def alive(self):
        return self.popen.poll() is None

    def signal_group(self, number):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, number)

    def kill(self):
        if self.popen.returncode is None:
            self.signal_group(signal.SIGKILL)
        self.popen.wait()


class Fleet:
    """`app` is `module:attribute`, or None for the built-in kinds. `settings` go to the manager and every process."""

    def __init__(self, folder, app, **settings):
        self.folder = folder
        load_settings(**settings)  # a bad one must fail before there is a server to leak
        self.server = Server()
        self.ledger = Ledger(folder)
        self.processes = []
        values = {"redis_url": self.server.url, "app": app, **settings}
        self.env = os.environ | {f"WORKYARD_{k.upper()}": str(v) for k, v in values.items() if v is not None}
        self.env |= {FOLDER: str(folder), "PYTHONPATH": str(ROOT)}
        self.store = Store(load_settings(**values))
        self.manager = GeneralManager(self.store)

    def publish_catalog(self):
        """So that jobs can be started before any worker is."""
        Catalog(self.store).publish(load_registry(self.store.settings.app))

    def spawn(self, command, env=None):
        process = Process(command, self.env | (env or {}), self.folder / f"process-{len(self.processes)}.log")
        self.processes.append(process)
        return process

    def worker(self, *arguments, concurrency=1, wait=True, env=None):
        worker = self.spawn([*WORKYARD, "worker", "--concurrency", str(concurrency), *arguments], env)
        return self.wait_for_worker(worker) if wait else worker

    def workers(self, count, *arguments, **options):
        started = [self.worker(*arguments, wait=False, **options) for _ in range(count)]
        return [self.wait_for_worker(worker) for worker in started]

    def wait_for_worker(self, worker):
        def registered():
            assert worker.alive, worker.log.read_text()
            return worker.pid in [info.pid for info in self.manager.workers()]

        until(registered, "a worker to start", 60)
        return worker

    def cli(self, *arguments, **options):
        options = {"cwd": self.folder, "timeout": 60, "stdin": subprocess.DEVNULL} | options
        return subprocess.run([*WORKYARD, *arguments], env=self.env, capture_output=True, text=True, **options)

    def wait_for_status(self, job_id, status, timeout=40):
        return until(lambda: (job := self.manager.status(job_id)).status == status and job, status, timeout)

    def events(self, job_id, event_type):
        return [event for event in self.manager.events(job_id) if event.type == event_type]

    def close(self):
        for process in self.processes:
            process.kill()
            print(f"--- {process.log.name}\n{process.log.read_text()[-3000:]}")  # shown if the test failed
        self.manager.close()
        self.server.close()
