"""Jobs of five phases that only change 1 KB of state: Workyard beside its first release, Celery and other queues.

Each system has a server of its own on a Unix socket, with the same persistence: `appendfsync everysec` beside
Postgres's `synchronous_commit=off`, or `always` beside `on`. Each has as many processes that run steps, and writes the
state once per step. They take turns, in an order that rotates, and the workers of those that wait are suspended.
DBOS first gets a turn at each of several settings of its queue, and keeps the fastest.

Throughput is how fast the workers clear a backlog that was queued beforehand, so that no producer holds them back.
Latency is from starting one job on idle workers to holding its result. Redis's CPU and commands include those of the
start. A Flower shares the machine with its workers, and its CPU counts as theirs. Figures are medians over the rounds.
"""

import signal
import time
from collections import defaultdict
from functools import partial
from statistics import median

from benchmarks import report
from benchmarks.apps.shape import STATE
from benchmarks.contenders import BullMQ, CeleryChain, DbosQueue, Docket, Dramatiq, Workyard
from benchmarks.rig import Rig, Yard, cpu_seconds, prepare_process, signal_all
from tests.harness.ledger import until

CONTENDERS = {
    "workyard": ("Workyard", Workyard, {}),
    "baseline": ("Workyard's first release", Workyard, {"baseline": True}),
    "default": ("Celery, default", CeleryChain, {"tuned": False}),
    "tuned": ("Celery, tuned", CeleryChain, {"tuned": True}),
    "bullmq": ("BullMQ", BullMQ, {}),
    "dramatiq": ("Dramatiq", Dramatiq, {}),
    "docket": ("Docket", Docket, {}),
    "dbos": ("DBOS queue", DbosQueue, {}),
    "workyard-flower": ("Workyard with Flower", Workyard, {"flower": True}),
    "tuned-flower": ("Celery, tuned, with Flower", CeleryChain, {"tuned": True, "flower": True}),
    "workyard-one": ("Workyard, one phase", Workyard, {"kind": "single"}),
    "tuned-one": ("Celery, tuned, one task", CeleryChain, {"tuned": True, "phases": 1}),
}
PEERS = ("default", "tuned", "bullmq", "dramatiq", "docket", "dbos")
COLUMNS = ("jobs/s", "latency ms", "starts/s", "worker CPU ms/job", "server CPU ms/job", "commands/job", "bytes/job")


def take_turn(system, jobs, singles):
    """Its workers are suspended before and after."""
    jobs = jobs if system.phases > 1 else 3 * jobs
    server, workers = system.server.process.pid, [worker.pid for worker in system.workers]
    goal, stored, commands = system.finished() + jobs, system.stored_bytes(), system.commands()
    server_cpu, worker_cpu = cpu_seconds(server), cpu_seconds(*workers)
    starting = system.queue(jobs)
    queued = time.perf_counter()
    signal_all(system.workers, signal.SIGCONT)
    until(lambda: system.finished() >= goal, "the backlog to clear", 60 + jobs)
    cleared = time.perf_counter()
    if system.flower:
        until(partial(is_idle, system.flower.pid), "Flower to catch up")
    figures = {
        "jobs/s": jobs / (cleared - queued),
        "starts/s": jobs / starting,
        "worker CPU ms/job": 1000 * (cpu_seconds(*workers) - worker_cpu) / jobs,
        "server CPU ms/job": 1000 * (cpu_seconds(server) - server_cpu) / jobs,
        "commands/job": (system.commands() - commands) / jobs,
        "bytes/job": (system.stored_bytes() - stored) / jobs,
        "latency ms": 1000 * median(latency(system) for _ in range(singles)),
    }
    signal_all(system.workers, signal.SIGSTOP)
    return figures


def is_idle(pid):
    before = cpu_seconds(pid)
    time.sleep(0.1)
    return cpu_seconds(pid) - before < 0.02


def latency(system):
    time.sleep(0.01)  # so that the workers are idle again
    took, state = system.run_one()
    if state["count"] != system.phases:
        raise RuntimeError(f"A job ran {state['count']} of its {system.phases} steps.")
    return took


def batch_gain(options):
    """How many times as fast `start_many` is as a loop of `start`, in each round."""
    with Rig() as rig:
        manager = Yard(rig, "benchmarks.apps.plain:app", "--appendfsync", options.fsync).manager
        for _ in range(options.rounds + 1):
            began = time.perf_counter()
            for _ in range(1000):
                manager.start("count", STATE)
            looped = time.perf_counter()
            manager.start_many("count", [STATE] * 1000)
            yield (looped - began) / (time.perf_counter() - looped)


def tune_dbos(system, jobs):
    rates = {}
    for tuning in system.TUNINGS:
        system.tune(*tuning)
        rates[tuning] = take_turn(system, jobs, 1)["jobs/s"]
    system.tune(*(best := max(rates, key=rates.get)))
    tried = ", ".join(f"{tuning}: {rate:.0f}" for tuning, rate in rates.items())
    print(f"DBOS's jobs/s by (polling interval, workflows at once): {tried}. Using {best}.", flush=True)


def measure(names, options):
    """name -> column -> its value in each round."""
    figures = {name: defaultdict(list) for name in names}
    with Rig() as rig:
        systems = {}
        for name in names:
            _, contender, variant = CONTENDERS[name]
            system = systems[name] = contender(rig, options, **variant)
            signal_all(system.workers, signal.SIGSTOP)
            take_turn(system, min(options.jobs, 50), 2)  # warms it up
            if name == "dbos":
                tune_dbos(system, options.jobs)
        for number in range(options.rounds):
            first = number % len(names)
            for name in names[first:] + names[:first]:
                for column, value in take_turn(systems[name], options.jobs, options.singles).items():
                    figures[name][column].append(value)
            rates = ", ".join(f"{name} {figures[name]['jobs/s'][-1]:.0f}" for name in names)
            report.progress(f"Round {number + 1}, jobs/s: {rates}")
    return figures


def targets(figures, options):
    def ratio(column, ours, theirs):
        both = ours in figures and theirs in figures
        return report.median_ratio(figures[ours][column], figures[theirs][column]) if both else None

    fastest = max(
        (name for name in PEERS if name in figures), key=lambda n: median(figures[n]["jobs/s"]), default="tuned"
    )
    yield "Throughput over the tuned chain's", ratio("jobs/s", "workyard", "tuned"), ">=", 3
    yield (
        f"Throughput over the fastest peer's ({CONTENDERS[fastest][0]})",
        ratio("jobs/s", "workyard", fastest),
        ">=",
        2,
    )
    yield "With Flower, over the tuned chain's", ratio("jobs/s", "workyard-flower", "tuned-flower"), ">=", 2
    yield "One phase, over a tuned task's", ratio("jobs/s", "workyard-one", "tuned-one"), ">=", 1.2
    yield "Latency over the tuned chain's", ratio("latency ms", "workyard", "tuned"), "<=", 0.5
    yield "Redis commands per job", median(figures["workyard"]["commands/job"]), "<=", 100
    yield "Redis CPU over the tuned chain's", ratio("server CPU ms/job", "workyard", "tuned"), "<=", 1.5
    yield "Memory over the first release's", ratio("bytes/job", "workyard", "baseline"), "<=", 0.5
    yield "start_many over a loop of start", median(list(batch_gain(options))[1:]), ">=", 5


def main():
    parser = report.parser_for(__doc__)
    parser.add_argument("--jobs", type=report.positive, default=600, help="the backlog of each turn")
    parser.add_argument("--singles", type=report.positive, default=20, help="jobs timed alone in each turn")
    parser.add_argument("--rounds", type=report.positive, default=5, help="turns of each system")
    parser.add_argument("--workers", type=report.positive, default=1, help="workers of each system")
    parser.add_argument("--concurrency", type=report.positive, default=2, help="processes of each worker")
    parser.add_argument("--peers", nargs="*", choices=list(CONTENDERS)[1:], default=list(CONTENDERS)[1:])
    parser.add_argument("--fsync", choices=["everysec", "always"], default="everysec", help="persistence")
    options = parser.parse_args()
    prepare_process()
    report.print_machine()
    names = ["workyard", *dict.fromkeys(options.peers)]
    for name in names[:]:
        if reason := CONTENDERS[name][1].why_missing():
            print(f"Skipping {CONTENDERS[name][0]}: {reason}.")
            names.remove(name)
    figures = measure(names, options)
    rows = [(CONTENDERS[name][0], *(median(figures[name][column]) for column in COLUMNS)) for name in names]
    report.print_table(("", *COLUMNS), rows)
    report.print_targets(targets(figures, options))


if __name__ == "__main__":
    main()
