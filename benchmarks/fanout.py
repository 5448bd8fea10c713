"""What a parent costs per child, from 200 to 2,000 children, on a real server with one worker process.

python -m benchmarks.fanout [--children N ...] [--rounds N]
"""

import statistics
import time

from pydantic import BaseModel

from benchmarks.report import median_ratio, parser_for, positive, print_machine, print_table, print_targets
from benchmarks.rig import Rig, Yard, cpu_seconds, prepare_process
from workyard import App, Context, Finish
from workyard.orchestrator.maintenance.retention import follow_parents

LINEAR = 1.25
"""Linear cost gives a ratio of 1 per child, and quadratic cost a ratio of 10."""

app = App(builtins=[])


class Number(BaseModel):
    n: int


@app.workflow("child", state=Number).phase
def double(state: Number, ctx: Context) -> Finish:
    return Finish(2 * state.n)


@app.workflow("parent", state=Number).phase
def fan_out(state: Number, ctx: Context) -> Finish:
    return Finish([result.output for result in ctx.wait(ctx.start("child", {"n": n}) for n in range(state.n))])


def cost_per_child(yard: Yard, pids: list[int], children: int) -> tuple[float, float, float]:
    """Milliseconds, milliseconds of CPU, and Redis commands, those inside scripts included."""
    yard.server.client.config_resetstat()
    began, cpu_before = time.perf_counter(), cpu_seconds(*pids)
    result = yard.manager.result(yard.manager.start("parent", {"n": children}).id, timeout=900)
    follow_parents(yard.store)  # the children's expiry, which would otherwise be charged to the next parent
    seconds, cpu = time.perf_counter() - began, cpu_seconds(*pids) - cpu_before
    if result.output != [2 * n for n in range(children)]:
        raise SystemExit(f"The parent of {children} children gave a wrong result: {result.error}")
    commands = yard.server.client.info("stats")["total_commands_processed"]
    return 1000 * seconds / children, 1000 * cpu / children, commands / children


def main() -> bool:
    parser = parser_for(__doc__)
    parser.add_argument("--children", nargs="+", type=positive, default=[200, 500, 1000, 2000], help="sizes of parent")
    parser.add_argument("--rounds", type=positive, default=3, help="runs of each size")
    options = parser.parse_args()
    prepare_process()
    print_machine()
    runs = {size: [] for size in sorted(options.children)}
    with Rig() as rig:
        yard = Yard(rig, "benchmarks.fanout:app")
        (worker,) = yard.workers(1, 1)
        pids = [worker.pid, yard.server.process.pid]
        cost_per_child(yard, pids, 20)  # loads the scripts and the lazy imports
        for size in list(runs) * options.rounds:
            runs[size].append(cost_per_child(yard, pids, size))
    costs = {size: list(zip(*rounds, strict=True)) for size, rounds in runs.items()}
    units = ("ms", "CPU ms", "commands")
    rows = [(size, *map(statistics.median, columns)) for size, columns in costs.items()]
    print_table(("children", *(f"{unit} per child" for unit in units)), rows)
    few, many = min(costs), max(costs)
    return print_targets(
        (f"{unit} per child, {many:,} over {few:,}", median_ratio(large, small), "<=", LINEAR)
        for unit, large, small in zip(units, costs[many], costs[few], strict=True)
    )


if __name__ == "__main__":
    raise SystemExit(0 if main() else 1)
