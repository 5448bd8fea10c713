"""How Workyard holds up as things grow. Name the parts to run, or none for all three.

workers  Jobs of five sleeping phases on 1, 2, 4 and 8 workers of one process each, in interleaved rounds.
backlog  The cost of a no-op job with a short line behind it and with a long one, and the memory that a job takes.
soak     Mixed jobs with tools at a steady rate: the workers' memory, and Redis's keys once retention has passed.
"""

import signal
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from benchmarks import report
from benchmarks.apps.shape import STATE
from benchmarks.rig import Rig, Yard, cpu_seconds, prepare_process, signal_all, used_bytes
from benchmarks.soak import soak
from tests.harness.ledger import until

APP = "benchmarks.apps.plain:app"
LAST_FETCH = 0.4
"""A worker that was just suspended could take one more message for this long."""


def workers(options):
    rates = defaultdict(list)
    with Rig() as rig:
        yard = Yard(rig, APP)
        fleet = yard.workers(max(options.workers), 1)
        _sleepers_a_second(yard, 2 * len(fleet), options.sleep)  # warms them up
        for _ in range(options.rounds):
            for count in options.workers:
                signal_all(fleet[:count], signal.SIGCONT)
                signal_all(fleet[count:], signal.SIGSTOP)
                time.sleep(LAST_FETCH)
                rates[count].append(_sleepers_a_second(yard, count * options.jobs_each, options.sleep))
    fewest, most = min(rates), max(rates)
    linear = {count: 100 * fewest / count * report.median_ratio(rates[count], rates[fewest]) for count in rates}
    report.print_table(("Workers", "jobs/s", "% of linear"), [(n, median(rates[n]), linear[n]) for n in rates])
    return [(f"% of linear scaling to {most} workers", linear[most], ">=", 90)]


def _sleepers_a_second(yard, jobs, sleep):
    goal, began = yard.completed("sleep") + jobs, time.perf_counter()
    for _ in range(jobs):
        yard.manager.start("sleep", STATE | {"sleep": sleep})
    until(lambda: yard.completed("sleep") >= goal, "the jobs to finish", 60 + 5 * sleep * jobs)
    return jobs / (time.perf_counter() - began)


class Backlog:
    """A server with at least `size` jobs in line, whose worker is suspended between turns."""

    def __init__(self, rig, size):
        self.size = size
        self.yard = Yard(rig, APP)
        self.figures = defaultdict(list)
        self._start(1)  # loads the scripts, which are no part of a job's memory
        empty = used_bytes(self.yard.server)
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(self._start, (size // 2, size - size // 2)))
        self.bytes_per_queued = (used_bytes(self.yard.server) - empty) / size
        self.started = size + 1
        self.workers = self.yard.workers(1, 2)
        signal_all(self.workers, signal.SIGSTOP)

    def take_turn(self, jobs):
        yard, server, worker = self.yard, self.yard.server.process.pid, self.workers[0].pid
        self._start(missing := max(0, self.size - (self.started - yard.completed("noop"))))
        self.started += missing + jobs
        done, stored, cpu = yard.completed("noop"), used_bytes(yard.server), (cpu_seconds(server), cpu_seconds(worker))
        began = time.perf_counter()
        self._start(jobs)
        queued = time.perf_counter()
        signal_all(self.workers, signal.SIGCONT)
        until(lambda: yard.completed("noop") >= done + jobs, "the jobs to finish", 60 + jobs)
        signal_all(self.workers, signal.SIGSTOP)
        cleared, finished = time.perf_counter(), yard.completed("noop") - done
        figures = {
            "start ms": 1000 * (queued - began) / jobs,
            "run ms": 1000 * (cleared - queued) / finished,
            "worker CPU ms": 1000 * (cpu_seconds(worker) - cpu[1]) / finished,
            "Redis CPU ms": 1000 * (cpu_seconds(server) - cpu[0]) / finished,
            "bytes finished": (used_bytes(yard.server) - stored + (finished - jobs) * self.bytes_per_queued) / finished,
        }
        return figures | {"cost ms": figures["start ms"] + figures["run ms"]}

    def _start(self, jobs):
        for _ in range(jobs):
            self.yard.manager.start("noop", STATE)


def backlog(options):
    with Rig() as rig:
        short, long = lines = [Backlog(rig, size) for size in options.backlogs]
        for line in lines:
            line.take_turn(options.jobs)  # warms it up, and helps fill the feed of events, whose size is fixed
        for number in range(options.rounds):
            for line in reversed(lines) if number % 2 else lines:
                for column, value in line.take_turn(options.jobs).items():
                    line.figures[column].append(value)
    rows = [(line.size, line.bytes_per_queued, *map(median, line.figures.values())) for line in lines]
    report.print_table(("Backlog; per job:", "bytes queued", *short.figures), rows)
    change = 100 * abs(report.median_ratio(long.figures["cost ms"], short.figures["cost ms"]) - 1)
    return [
        (f"% between a job's cost at {short.size:,} and {long.size:,}", change, "<=", 20),
        ("Bytes of Redis per finished no-op job", median(short.figures["bytes finished"]), "<", 8192),
    ]


PARTS = {"workers": workers, "backlog": backlog, "soak": soak}


def main():
    parser = report.parser_for(__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--rounds", type=report.positive, default=5, help="workers, backlog: turns of each size")
    parser.add_argument("--workers", type=report.positive, nargs="+", default=[1, 2, 4, 8], help="workers: fleets")
    parser.add_argument("--jobs-each", type=report.positive, default=8, help="workers: jobs per worker in a turn")
    parser.add_argument("--sleep", type=float, default=0.05, help="workers: seconds of each phase")
    parser.add_argument("--backlogs", type=report.positive, nargs=2, default=[1000, 100_000], help="backlog: sizes")
    parser.add_argument("--jobs", type=report.positive, default=500, help="backlog: jobs of a turn")
    parser.add_argument("--seconds", type=report.positive, default=600, help="soak: how long")
    parser.add_argument("--rate", type=report.positive, default=30, help="soak: jobs a second")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}; the parts are {', '.join(PARTS)}")
    prepare_process()
    report.print_machine()
    report.print_targets([target for part in options.parts or PARTS for target in PARTS[part](options)])


if __name__ == "__main__":
    main()
