"""The same Celery tasks on Workyard and on Celery: a chain's speed, and chords while workers are killed.

`speed` clears a backlog of five-task chains. Celery is tuned, with no results and no ack emulation, so it keeps nothing
of a chain. The other peer is the speed benchmark's, whose tasks also write a checkpoint each.

`kills` runs task | chord(three tasks, task) | task, while processes and whole workers are killed in the middle of
tasks. Celery has `acks_late` and a result backend. A ledger outside Redis shows what was lost or committed twice. The
exit status is 1 if Workyard did either.
"""

import json
import os
import signal
import sys
from collections import defaultdict
from dataclasses import replace
from statistics import median

from benchmarks import report
from benchmarks.apps import canvas_tasks as tasks
from benchmarks.apps.shape import DONE
from benchmarks.contenders import CeleryChain, OnRedis
from benchmarks.rig import Rig, Yard, prepare_process, signal_all
from benchmarks.speed import take_turn
from benchmarks.storm import subjects
from benchmarks.storm.audit import Account
from benchmarks.storm.plan import make_plan
from benchmarks.storm.weather import Storm

APP = f"{tasks.__name__}:yard"
COLUMNS = ("jobs/s", "latency ms", "starts/s", "worker CPU ms/job", "server CPU ms/job", "commands/job")


def their_server(rig):
    """The broker of the tasks' own app, which Workyard leaves unused. The last task of a chain reports there."""
    os.environ[tasks.URL] = (server := rig.server()).url
    return server


class OurChain(OnRedis):
    def __init__(self, rig, options):
        self.reports = their_server(rig).client
        self.yard = Yard(rig, APP, "--appendfsync", options.fsync)
        self.server, self.app = self.yard.server, rig.enter_context(tasks.make_app(os.environ[tasks.URL], "speed"))
        self.workers = self.yard.workers(options.workers, options.concurrency)

    def start(self):
        return self.yard.manager.start_canvas(tasks.five_tasks(self.app))

    def start_and_wait(self):
        self.reports.delete(DONE)
        return self.yard.manager.canvas_result(self.start().id)

    def finished(self):
        return self.yard.completed("canvas")


class TheirChain(OnRedis):
    def __init__(self, rig, options):
        self.server = rig.server("--appendfsync", options.fsync)
        self.app = rig.enter_context(tasks.make_app(self.server.url, "speed"))
        env = {tasks.URL: self.server.url, tasks.TUNING: "speed"}
        self.workers = [rig.celery_worker(tasks.__name__, options.concurrency, env) for _ in range(options.workers)]
        for worker in self.workers:
            rig.wait_for_peer(worker)

    def start(self):
        return tasks.five_tasks(self.app).apply_async()


def account(name, ending, commits, state):
    whole = ending != "completed" or state["parts"] == list(range(tasks.PARTS))
    return Account(name, ending if whole else "completed with wrong parts", commits, state["trail"] if state else [])


class OurChords(subjects.Workyard):
    def __init__(self, rig, *, fsync):
        self.app = rig.enter_context(tasks.make_app(their_server(rig).url, "speed"))
        super().__init__(rig, fsync=fsync, app=APP)

    def start(self, order):
        job = self.manager.start_canvas(tasks.with_a_chord(self.app, order), idempotency_key=order["name"])
        self.names[job.id] = order["name"]

    def accounts(self):
        for job_id, name in self.names.items():
            job = self.manager.status(job_id)
            commits = [event.data["step"] for event in self.manager.events(job_id) if event.type == "phase.completed"]
            output = self.manager.result(job_id).output if job.final else None
            yield account(name, job.error.code if job.error else job.status, commits, output)


class TheirChords(subjects.Celery):
    def __init__(self, rig, *, fsync):
        self.rig, self.ids = rig, {}
        self.server = rig.server("--appendfsync", fsync)
        self.app = rig.enter_context(tasks.make_app(self.server.url, "faults"))

    def spawn_worker(self, concurrency, release):
        return self.rig.celery_worker(tasks.__name__, concurrency, {tasks.URL: self.server.url, tasks.TUNING: "faults"})

    def start(self, order):
        backend = self.app.backend  # results are read at the end, so none is subscribed to
        backend.on_task_call = backend.add_pending_result = backend.remove_pending_result = lambda *_, **__: None
        self.ids[order["name"]] = tasks.with_a_chord(self.app, order).apply_async().id

    def accounts(self):
        commits = defaultdict(list)
        for entry in self.rig.ledger.read("commit"):
            commits[entry["job"]].append(entry["step"])
        for name, task_id in self.ids.items():
            meta = self.app.backend.get_task_meta(task_id)
            done = meta["status"] == "SUCCESS"
            yield account(name, "completed" if done else meta["status"], commits[name], done and meta["result"])


def speed(options):
    figures = defaultdict(lambda: defaultdict(list))
    with Rig() as rig:
        systems = {
            "Workyard": OurChain(rig, options),
            "Celery, tuned": TheirChain(rig, options),
            "Celery, tuned, with checkpoints": CeleryChain(rig, options, tuned=True),
        }
        for system in systems.values():
            signal_all(system.workers, signal.SIGSTOP)
            take_turn(system, 50, 2)  # warms it up
        names = list(systems)
        for number in range(options.rounds):
            for name in names[number % 3 :] + names[: number % 3]:
                for column, value in take_turn(systems[name], options.jobs, options.singles).items():
                    figures[name][column].append(value)
            report.progress(f"Round {number + 1}, jobs/s: {[round(figures[name]['jobs/s'][-1]) for name in names]}")
    report.print_table(("", *COLUMNS), [(n, *(float(median(figures[n][c])) for c in COLUMNS)) for n in names])
    ours = figures["Workyard"]["jobs/s"]
    report.print_targets(
        (f"Throughput over {name}", report.median_ratio(ours, figures[name]["jobs/s"]), ">=", 1) for name in names[1:]
    )


def kills(options):
    sizes = {"jobs": options.jobs, "rate": options.rate, "kills": options.kills}
    plan = make_plan(seed=options.seed, freezes=0, mishaps=0, outages=0, **sizes)
    plan = replace(
        plan,
        orders=[(at, order | {"flavor": "plain"}) for at, order in plan.orders],
        faults=[((1 + tasks.PARTS) * begun, fault) for begun, fault in plan.faults],  # the ledger counts parts as jobs
    )
    found = {}
    for subject in (OurChords, TheirChords):
        with Rig() as rig:
            storm = Storm(rig, subject(rig, fsync=options.fsync), plan, workers=options.workers + 1, concurrency=3)
            found[subject.title] = storm.run()
        report.progress(f"{subject.title} broke: {list(found[subject.title].violations) or 'nothing'}")
    rows = {
        "Canvases": lambda f: f.jobs,
        "Kills that interrupted a task": lambda f: f.interrupting_kills,
        "Canvases not completed": lambda f: len(f.lost),
        "Tasks committed twice": lambda f: len(f.double_commits),
        "Kill to running again, s: median": lambda f: report.percentile([r.seconds for r in f.recoveries], 50),
    }
    report.print_table(("", *found), [(row, *map(read, found.values())) for row, read in rows.items()])
    if violations := found[OurChords.title].violations:
        sys.exit(f"Workyard broke a guarantee: {json.dumps(violations)[:4000]}")


def main():
    parser = report.parser_for(__doc__)
    parser.add_argument("part", choices=["speed", "kills"])
    parser.add_argument("--jobs", type=report.positive, default=400, help="canvases, in each round of `speed`")
    parser.add_argument("--rounds", type=report.positive, default=7, help="of `speed`")
    parser.add_argument("--singles", type=report.positive, default=10, help="chains run alone in each round")
    parser.add_argument("--kills", type=int, default=45, help="a third of them take a whole worker")
    parser.add_argument("--rate", type=report.positive, default=15, help="canvases started a second, in `kills`")
    parser.add_argument("--workers", type=report.positive, default=1, help="`kills` has one more, of three processes")
    parser.add_argument("--concurrency", type=report.positive, default=2, help="processes of each worker in `speed`")
    parser.add_argument("--fsync", choices=["everysec", "always"], default="everysec", help="persistence")
    parser.add_argument("--seed", type=int, default=1, help="of the places of the kills")
    options = parser.parse_args()
    prepare_process()
    report.print_machine()
    {"speed": speed, "kills": kills}[options.part](options)


if __name__ == "__main__":
    main()
