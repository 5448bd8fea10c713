"""What a benchmark runs on: a scratch folder, servers and workers, all stopped when it ends."""

import os
import signal
import sys
import tempfile
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil

from tests.harness.fleet import ROOT, WORKYARD, Process
from tests.harness.ledger import FOLDER, Ledger, until
from tests.harness.server import Server
from workyard import GeneralManager
from workyard.orchestrator.definitions.catalog import Catalog
from workyard.schemas.settings import load_settings
from workyard.store.store import Store
from workyard.workers.apps import load_registry

BOOT_PATIENCE = 120


def prepare_process():
    """Keep the caller's own fleet out of a benchmark, and let SIGTERM clean up as Ctrl-C does."""
    for name in [name for name in os.environ if name.startswith(("WORKYARD_", "CELERY_", "DBOS"))]:
        del os.environ[name]
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)


class Rig(ExitStack):
    def __init__(self):
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="wy-bench-")))
        self.ledger = Ledger(self.folder)
        self.processes = []

    def server(self, *options):
        return self.enter_context(closing(Server(*options)))

    def spawn(self, command, env):
        env = os.environ | {FOLDER: str(self.folder), "PYTHONPATH": str(ROOT)} | env
        process = Process(command, env, self.folder / f"process-{len(self.processes)}.log")
        self.processes.append(process)
        self.callback(process.kill)
        return process

    def wait_until_ready(self, process, is_ready):
        def ready():
            if not process.alive:
                raise RuntimeError(f"A worker exited as it started:\n{process.log.read_text()[-3000:]}")
            return is_ready()

        until(ready, "a worker to start", BOOT_PATIENCE)

    def celery_worker(self, module, concurrency, env, *more):
        """A worker of plain Celery. It writes "ready" in the ledger, as its app sees to."""
        options = ["--concurrency", str(concurrency), "--hostname", f"{len(self.processes)}@bench"]
        quiet = ["--without-mingle", "--without-gossip"]  # as for Workyard's own workers
        return self.spawn([sys.executable, "-m", "celery", "-A", module, "worker", *options, *quiet, *more], env)

    def wait_for_peer(self, process):
        self.wait_until_ready(process, lambda: self.ledger.read("ready", pid=process.pid))


class Yard:
    """Workyard on a server of its own, with a manager. `settings` go to it and to every worker."""

    def __init__(self, rig, app, *server_options, server=None, **settings):
        self.rig = rig
        self.server = server or rig.server(*server_options)
        values = {"redis_url": self.server.url, "app": app, **settings}
        self.env = {f"WORKYARD_{name.upper()}": str(value) for name, value in values.items()}
        self.store = Store(load_settings(**values))
        self.manager = rig.enter_context(GeneralManager(self.store))
        Catalog(self.store).publish(load_registry(app))

    def spawn_worker(self, concurrency, *options):
        return self.rig.spawn([*WORKYARD, "worker", "--concurrency", str(concurrency), *options], self.env)

    def workers(self, count, concurrency, *options):
        started = [self.spawn_worker(concurrency, *options) for _ in range(count)]
        for worker in started:
            self.rig.wait_until_ready(worker, lambda pid=worker.pid: pid in [w.pid for w in self.manager.workers()])
        return started

    def completed(self, kind):
        return int(self.server.client.hget(self.store.key("counters"), f"finished|{kind}|completed") or 0)


def family(pid):
    """A process and its descendants."""
    parent = psutil.Process(pid)
    return [parent, *parent.children(recursive=True)]


def cpu_seconds(*pids):
    """Of these processes and their descendants, living or reaped."""
    total = 0.0
    for process in (member for pid in pids for member in family(pid)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def used_bytes(server):
    """Redis's memory, less its buffers for clients and for the AOF, which come and go."""
    memory = server.client.info("memory")
    return memory["used_memory"] - memory["mem_clients_normal"] - memory["mem_aof_buffer"]


def signal_all(processes, number):
    for process in processes:
        process.signal_group(number)
