"""How fairly keys are served, and what they cost, on real workers. Name the parts to run, or none for all four.

places      While one key has a long backlog, another starts five jobs. A ledger outside Redis numbers the jobs as they
            begin, from just before that start. Each round is a new key.
weights     Two keys with backlogs and weights of 3 and 1: their shares of the jobs that begin.
keys        The CPU of a job, in its producer, its worker and Redis, with many keys waiting, each with a job,
            and with ten keys and a short backlog.
throughput  How fast a backlog of ten keys clears, with a limit on each, beside the same jobs with no key.
"""

import signal
import time
from collections import Counter, defaultdict
from itertools import count, cycle, islice
from statistics import median

from benchmarks import report
from benchmarks.apps.shape import PHASES, STATE
from benchmarks.rig import Rig, Yard, cpu_seconds, prepare_process, signal_all
from tests.harness.ledger import until

APP = "benchmarks.apps.tenants:app"
LATE_JOBS, FEW_KEYS, PAUSE = 5, 10, 0.01
WEIGHTS = {"heavy": 3, "light": 1}


def queue(yard, kind, tenants, **state):
    tenants = iter(tenants)
    while some := list(islice(tenants, 1000)):
        yard.manager.start_many(kind, [state | {"tenant": tenant} for tenant in some])


def places(options):
    with Rig() as rig:
        yard, rows = Yard(rig, APP), []
        queue(yard, "noted", ["busy"] * options.backlog, pause=PAUSE)
        yard.workers(options.workers, options.concurrency)
        for number in range(options.rounds):
            rig.ledger.wait_for("begin", len(rig.ledger.read("begin")) + 20)
            late, waiting = f"late{number}", yard.manager.count(kind="noted", status="queued")
            queue(yard, "noted", ["busy"] * (options.backlog - waiting), pause=PAUSE)
            rig.ledger.write("arrive", tenant=late)
            queue(yard, "noted", [late] * LATE_JOBS, pause=PAUSE)
            rig.ledger.wait_for("begin", LATE_JOBS, 60 + options.backlog, tenant=late)
            tenants = [entry["tenant"] for entry in rig.ledger.read()]
            rows.append([place for place, tenant in enumerate(tenants[tenants.index(late) :]) if tenant == late][1:])
    report.print_table(("Round", "places"), [(n, ", ".join(map(str, row))) for n, row in enumerate(rows, 1)])
    return [(f"Last place of five behind {options.backlog:,}", max(map(max, rows)), "<=", 30)]


def weights(options):
    with Rig() as rig:
        yard = Yard(rig, APP)
        for tenant, weight in WEIGHTS.items():
            yard.manager.set_limit("noted", tenant, weight=weight)
            queue(yard, "noted", [tenant] * options.jobs)
        yard.workers(options.workers, options.concurrency)
        rig.ledger.wait_for("begin", options.jobs, 60 + options.jobs)
        begun = Counter(entry["tenant"] for entry in rig.ledger.read("begin")[: options.jobs])
    report.print_table(("Key", "weight", "jobs begun"), [(key, weight, begun[key]) for key, weight in WEIGHTS.items()])
    due = {tenant: options.jobs * weight / sum(WEIGHTS.values()) for tenant, weight in WEIGHTS.items()}
    return [("% between a share and its weight's", max(100 * abs(begun[key] / due[key] - 1) for key in due), "<=", 10)]


class Line:
    """A server with a backlog of one kind. Its workers are suspended between turns."""

    def __init__(self, rig, options, kind, tenants, backlog=0, **state):
        self.yard, self.kind, self.tenants, self.state = Yard(rig, APP), kind, tenants, state
        self.workers = self.yard.workers(1, options.concurrency)
        self.figures = defaultdict(list)
        signal_all(self.workers, signal.SIGSTOP)
        queue(self.yard, kind, islice(tenants, backlog), **state)

    def take_turn(self, jobs):
        yard, pids = self.yard, {"worker": self.workers[0].pid, "Redis": self.yard.server.process.pid}
        yard.server.client.config_resetstat()
        done, cpu = yard.completed(self.kind), {name: cpu_seconds(pid) for name, pid in pids.items()}
        own = time.process_time()
        queue(yard, self.kind, islice(self.tenants, jobs), **self.state)
        own, began = time.process_time() - own, time.perf_counter()
        signal_all(self.workers, signal.SIGCONT)
        until(lambda: yard.completed(self.kind) >= done + jobs, "the jobs to finish", 60 + jobs)
        signal_all(self.workers, signal.SIGSTOP)
        seconds, finished = time.perf_counter() - began, yard.completed(self.kind) - done
        costs = {f"{name} CPU ms": 1000 * (cpu_seconds(pid) - cpu[name]) / finished for name, pid in pids.items()}
        costs["producer CPU ms"] = 1000 * own / jobs
        commands = yard.server.client.info("stats")["total_commands_processed"] / finished
        return {"jobs/s": finished / seconds, **costs, "all CPU ms": sum(costs.values()), "commands": commands}


def take_turns(title, lines, options):
    """name -> column -> its value in each round."""
    for line in lines.values():
        line.take_turn(min(options.jobs, 200))  # warms it up
    for number in range(options.rounds):
        for line in reversed(lines.values()) if number % 2 else lines.values():
            for column, value in line.take_turn(options.jobs).items():
                line.figures[column].append(value)
    rows = [(name, *map(median, line.figures.values())) for name, line in lines.items()]
    report.print_table((title, *line.figures), rows)
    return {name: line.figures for name, line in lines.items()}


def keys(options):
    with Rig() as rig:
        lines = {
            FEW_KEYS: Line(rig, options, "keyed-1", map(str, cycle(range(FEW_KEYS))), options.jobs),
            options.keys: Line(rig, options, "keyed-1", map(str, count()), options.keys),
        }
        figures = take_turns("Keys that wait; per job:", lines, options)
    few, many = figures[FEW_KEYS], figures[options.keys]
    return [
        (f"{cost}, {options.keys:,} keys over {FEW_KEYS}", report.median_ratio(many[cost], few[cost]), "<=", 1.5)
        for cost in ("all CPU ms", "Redis CPU ms")
    ]


def throughput(options):
    for phases in (1, PHASES):
        with Rig() as rig:
            kinds = [f"unkeyed-{phases}", f"keyed-{phases}"]
            lines = {kind: Line(rig, options, kind, map(str, cycle(range(FEW_KEYS))), **STATE) for kind in kinds}
            unkeyed, keyed = take_turns("Kind and phases; per job:", lines, options).values()
        share = 100 * report.median_ratio(keyed["jobs/s"], unkeyed["jobs/s"])
        yield f"% of the unkeyed throughput, jobs of {phases} phase{'s' * (phases > 1)}", share, ">=", 70


PARTS = {"places": places, "weights": weights, "keys": keys, "throughput": throughput}


def main():
    parser = report.parser_for(__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--backlog", type=report.positive, default=10_000, help="places: jobs of the busy key")
    parser.add_argument("--keys", type=report.positive, default=100_000, help="keys: how many wait")
    parser.add_argument("--jobs", type=report.positive, default=1000, help="jobs of a turn, or counted for weights")
    parser.add_argument("--rounds", type=report.positive, default=5, help="turns of each side")
    parser.add_argument("--workers", type=report.positive, default=2, help="places, weights: workers")
    parser.add_argument("--concurrency", type=report.positive, default=2, help="processes of each worker")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}; the parts are {', '.join(PARTS)}")
    if options.keys <= FEW_KEYS:
        parser.error(f"--keys must be over {FEW_KEYS}")
    prepare_process()
    report.print_machine()
    return report.print_targets([target for part in options.parts or PARTS for target in PARTS[part](options)])


if __name__ == "__main__":
    raise SystemExit(0 if main() else 1)
