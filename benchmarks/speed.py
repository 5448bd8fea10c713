"""Five no-op phases over 1 KB of state: Workyard beside a default Celery chain, a tuned one, and DBOS's queue.

Each system has a server of its own on a Unix socket, with the same persistence: `appendfsync everysec` beside
Postgres's `synchronous_commit=off`, or `always` beside `on`. Each has as many processes that run steps, and writes the
state once per step. They take turns, in an order that rotates, and the workers of those that wait are suspended.
DBOS first gets a turn at each of several settings of its queue, and keeps the fastest. Workyard also runs with
WORKYARD_STREAK=0, which shows what a step costs when it goes through a worker's parent, as a slow one does.

Throughput is how fast the workers clear a backlog that was queued beforehand, so that no producer holds them back.
Latency is from starting one job on idle workers to holding its result. Figures are medians over the rounds.
"""

import signal
import time
from collections import defaultdict
from functools import partial
from statistics import median

from benchmarks import report
from benchmarks.apps.shape import PHASES
from benchmarks.contenders import CeleryChain, DbosQueue, Workyard
from benchmarks.rig import Rig, cpu_seconds, prepare_process, signal_all
from tests.harness.ledger import until

CONTENDERS = {
    "workyard": Workyard,
    "no-streaks": partial(Workyard, streak=0),
    "default": partial(CeleryChain, tuned=False),
    "tuned": partial(CeleryChain, tuned=True),
    "dbos": DbosQueue,
}
TITLES = {
    "workyard": "Workyard",
    "no-streaks": "Workyard, no streaks",
    "default": "Celery, default",
    "tuned": "Celery, tuned",
    "dbos": "DBOS queue",
}
THROUGHPUT_GOALS = {"default": 1.2, "tuned": 0.85, "dbos": 1.5}
COLUMNS = ("jobs/s", "latency ms", "starts/s", "worker CPU ms/job", "server CPU ms/job", "bytes/job")


def take_turn(system, jobs, singles):
    """Its workers are suspended before and after."""
    server, workers = system.server.process.pid, [worker.pid for worker in system.workers]
    goal, stored = system.finished() + jobs, system.stored_bytes()
    server_cpu, worker_cpu = cpu_seconds(server), cpu_seconds(*workers)
    began = time.perf_counter()
    for _ in range(jobs):
        system.start()
    queued = time.perf_counter()
    signal_all(system.workers, signal.SIGCONT)
    until(lambda: system.finished() >= goal, "the backlog to clear", 60 + jobs)
    cleared = time.perf_counter()
    figures = {
        "jobs/s": jobs / (cleared - queued),
        "starts/s": jobs / (queued - began),
        "worker CPU ms/job": 1000 * (cpu_seconds(*workers) - worker_cpu) / jobs,
        "server CPU ms/job": 1000 * (cpu_seconds(server) - server_cpu) / jobs,
        "bytes/job": (system.stored_bytes() - stored) / jobs,
        "latency ms": 1000 * median(latency(system) for _ in range(singles)),
    }
    signal_all(system.workers, signal.SIGSTOP)
    return figures


def latency(system):
    time.sleep(0.01)  # so that the workers are idle again
    began = time.perf_counter()
    state = system.run_one()
    took = time.perf_counter() - began
    if state["count"] != PHASES:
        raise RuntimeError(f"A job ran {state['count']} of its {PHASES} steps.")
    return took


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
            system = systems[name] = CONTENDERS[name](rig, options)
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


def targets(figures):
    def ratio(peer, column):
        return report.median_ratio(figures["workyard"][column], figures[peer][column]) if peer in figures else None

    for peer, goal in THROUGHPUT_GOALS.items():
        yield f"Throughput over {TITLES[peer]}", ratio(peer, "jobs/s"), ">=", goal
    yield f"Latency over {TITLES['default']}", ratio("default", "latency ms"), "<=", 1.0


def main():
    parser = report.parser_for(__doc__)
    parser.add_argument("--jobs", type=report.positive, default=400, help="the backlog of each turn")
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
    if "dbos" in names and (reason := DbosQueue.why_missing()):
        print(f"Skipping DBOS: {reason}.")
        names.remove("dbos")
    figures = measure(names, options)
    rows = [(TITLES[name], *(median(figures[name][column]) for column in COLUMNS)) for name in names]
    report.print_table(("", *COLUMNS), rows)
    report.print_targets(targets(figures))


if __name__ == "__main__":
    main()
