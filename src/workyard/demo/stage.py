"""The demo's own fleet: an embedded server and workers in a temporary home, whatever the user has configured."""

import os
import signal
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, chdir, contextmanager
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

from workyard.demo.app import app
from workyard.demo.ledger import Entry, Ledger, calls_after
from workyard.embedded.server import redis_for
from workyard.embedded.supervisor import Supervised
from workyard.managers import GeneralManager
from workyard.orchestrator.definitions.catalog import Catalog
from workyard.orchestrator.definitions.registry import Registry
from workyard.schemas.catalog import Use
from workyard.schemas.errors import WorkyardError
from workyard.schemas.jobs import Job
from workyard.schemas.settings import Settings
from workyard.store.store import Store

APP = "workyard.demo.app:app"
LEASE: float = Settings.model_fields["lease"].default
WORKERS, PROCESSES = 2, 2
LOG = "workers.log"


@dataclass(frozen=True)
class Scene:
    """The fleet at one moment."""

    jobs: dict[str, Job]
    """By name."""
    locks: dict[str, Use]
    calls: list[Entry]
    workers: dict[int, bool]
    """Each worker's pid, and whether it is ready."""
    replacements: set[int]
    kill: Entry | None

    def name(self, job_id: str) -> str:
        return next(name for name, job in self.jobs.items() if job.id == job_id)

    def worker(self, pid: int) -> str:
        return f"worker {list(self.workers).index(pid) + 1}"


class Stage:
    def __init__(self, home: Path, manager: GeneralManager, workers: list[Supervised]) -> None:
        self.manager = manager
        self.ledger = Ledger(home)
        self._home = home
        self._workers = workers
        self._first_pids = {worker.process.pid for worker in workers}

    def look(self) -> Scene:
        check_processes(self._workers, self._home)
        inventory, entries = self.manager.tools(), self.ledger.read()
        ready = {info.pid for info in self.manager.workers()}
        pids = [worker.process.pid for worker in self._workers]
        none: list[Entry] = []
        return Scene(
            jobs={job.labels["name"]: job for job in self.manager.list().items},
            locks={group.name: group for group in inventory.groups} | {tool.name: tool for tool in inventory.tools},
            calls=reduce(lambda calls, entry: calls_after(entry, calls), entries, none),
            workers={pid: pid in ready for pid in pids},
            replacements=set(pids) - self._first_pids,
            kill=next((entry for entry in entries if entry.what == "killed"), None),
        )

    def kill_worker_of(self, call: Entry) -> None:
        """The parent and all its processes at once, as when a machine is lost: nobody is left to hand anything back."""
        for worker in self._workers:
            if worker.process.pid == call.worker:
                os.killpg(call.worker, signal.SIGKILL)
                self.ledger.write(Entry("killed", call.job, worker=call.worker))


@contextmanager
def open_stage() -> Iterator[Stage]:
    with own_fleet(app, APP, [["worker", "--concurrency", str(PROCESSES)]] * WORKERS) as (manager, workers):
        yield Stage(manager.settings.home, manager, workers)


@contextmanager
def own_fleet(
    registry: Registry, spec: str, commands: list[list[str]]
) -> Iterator[tuple[GeneralManager, list[Supervised]]]:
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="workyard-demo-")))
        stack.enter_context(chdir(home))  # workers import from their folder, where a user may have a celery.py
        settings = Settings.model_construct(home=home, lease=LEASE)  # reads no environment
        stack.enter_context(redis_for(settings))
        store = Store(settings)
        manager = stack.enter_context(GeneralManager(store))
        Catalog(store).publish(registry)
        env = {name: "" for name in os.environ if name.upper().startswith("WORKYARD_")}  # empty counts as unset
        env |= {"WORKYARD_HOME": str(home), "WORKYARD_APP": spec, "WORKYARD_LEASE": str(LEASE), "WORKYARD_GRACE": "0"}
        env["TMPDIR"] = str(home)  # for the files that a killed worker cannot remove
        log = stack.enter_context((home / LOG).open("ab"))
        processes = [stack.enter_context(Supervised(command, env=env, log=log, grace=0)) for command in commands]
        stack.callback(_stop_together, processes)
        yield manager, processes


def check_processes(processes: list[Supervised], home: Path) -> None:
    try:
        for process in processes:
            process.check()
    except WorkyardError as error:  # its message points at the log, which goes with the home
        last = "".join((home / LOG).read_text(errors="replace").strip().splitlines()[-1:])
        raise WorkyardError(f"The demo's workers cannot start: {last}", code=error.code) from None


def _stop_together(workers: list[Supervised]) -> None:
    """Each takes a second or two."""
    with ThreadPoolExecutor() as pool:
        pool.map(Supervised.stop, workers)
