"""The time from one holder's release of a slot to the next waiter's start, with idle workers.

Jobs are parked in line for a tool of capacity 1. Each gap runs from the last line of one call's function to the first
line of the next. For scale, the same run times a new job from `start` to the first line of a tool that takes no lock.
"""

import time
from itertools import pairwise
from statistics import median

from benchmarks import report
from benchmarks.rig import Rig, Yard, prepare_process
from tests.harness.ledger import Ledger, until
from workyard import App

GOAL_MS = 15
BUSY_SECONDS = 0.03
"""Long enough for the previous holder's job to have ended, so that the workers are idle."""

app = App(builtins=["tool"])


@app.tool(capacity=1)
def turn(gated: bool = False) -> tuple[float, float]:
    began = time.time()
    if gated:
        Ledger().pass_gate("go")
    time.sleep(BUSY_SECONDS)
    return began, time.time()


@app.tool
def clock() -> float:
    return time.time()


def hand_overs(yard, count):
    def start(**args):
        return yard.manager.start("tool", {"tool": "turn", "args": args}).id

    def use():
        return next(tool for tool in yard.manager.tools().tools if tool.name == "turn")

    jobs = [start(gated=True)]
    until(lambda: use().holders, "the first holder")
    jobs += [start() for _ in range(count)]
    until(lambda: use().waiting == count, "the line to form", 60 + count)
    yard.rig.ledger.open_gate("go")
    yard.manager.result(jobs[-1], timeout=60 + count)
    turns = sorted(yard.manager.result(job).output for job in jobs)
    return [1000 * (later[0] - earlier[1]) for earlier, later in pairwise(turns)]


def fresh_starts(yard, count):
    for _ in range(count):
        time.sleep(BUSY_SECONDS)
        asked = time.time()
        yield 1000 * (yard.manager.result(yard.manager.start("tool", {"tool": "clock"}).id).output - asked)


def main():
    parser = report.parser_for(__doc__)
    parser.add_argument("--jobs", type=report.positive, default=200, help="hand-overs to time")
    parser.add_argument("--workers", type=report.positive, default=2, help="workers of two processes each")
    options = parser.parse_args()
    prepare_process()
    report.print_machine()
    with Rig() as rig:
        yard = Yard(rig, "benchmarks.handover:app")
        yard.workers(options.workers, 2)
        gaps, starts = hand_overs(yard, options.jobs), list(fresh_starts(yard, options.jobs))
    rows = [
        (what, median(times), report.percentile(times, 95), max(times))
        for what, times in (("Release to the next start", gaps), ("New job to its start", starts))
    ]
    report.print_table(("ms", "median", "p95", "worst"), rows)
    print(f"\nA hand-over takes {median(gaps) / median(starts):.2f} times as long as a new job's start.")
    report.print_targets([("Median hand-over, ms", median(gaps), "<", GOAL_MS)])


if __name__ == "__main__":
    main()
