"""What a recorded call costs in a long function that parks often, and beside a DBOS step.

One function of empty calls runs at a time. CPU is that of the worker and its server together. DBOS runs in this
process, on a Postgres with `synchronous_commit` off, as Redis too writes to disk only once a second.
"""

import time
from statistics import median

from benchmarks import report
from benchmarks.postgres import Postgres, find_postgres
from benchmarks.rig import Rig, Yard, cpu_seconds, prepare_process
from workyard import App, Context

app = App(builtins=[])


@app.tool()
def add_one(n: int) -> int:
    return n + 1


@app.function()
def count(calls: int, parks: int, ctx: Context) -> int:
    n = 0
    while n < calls:
        n = ctx.call(add_one, n)
        if parks and n % (calls // parks) == 0:
            ctx.receive("go")
    return n


def measured(calls, pids, run):
    """Milliseconds of wall time and of CPU for each call."""
    cpu, began = cpu_seconds(*pids), time.perf_counter()
    if (counted := run()) != calls:
        raise RuntimeError(f"It counted to {counted}, and not to {calls}.")
    return 1000 * (time.perf_counter() - began) / calls, 1000 * (cpu_seconds(*pids) - cpu) / calls


def ours(rig):
    yard = Yard(rig, "benchmarks.calls:app")
    pids = [yard.workers(1, 1)[0].pid, yard.server.client.info()["process_id"]]

    def run(calls, parks):
        job, sent = yard.manager.start("count", {"calls": calls, "parks": parks}), 0
        while sent < parks:  # only once it has parked, and not by events, which a watcher would make costlier
            if yard.manager.status(job.id).status == "waiting":
                sent += bool(yard.manager.send(job.id, "go"))
            time.sleep(0.005)
        return yard.manager.result(job.id, timeout=600).output

    return lambda calls, parks: measured(calls, pids, lambda: run(calls, parks))


def theirs(rig):
    from dbos import DBOS

    postgres = Postgres(rig, synchronous_commit=False)
    step = DBOS.step(name="add_one")(lambda n: n + 1)

    @DBOS.workflow(name="count")
    def workflow(calls):
        n = 0
        while n < calls:
            n = step(n)
        return n

    DBOS(config={"name": "bench", "system_database_url": postgres.url, "log_level": "WARNING"})
    DBOS.launch()
    rig.callback(DBOS.destroy)

    def run(calls, parks):
        own = time.process_time()
        wall, cpu = measured(calls, [postgres.process.pid], lambda: workflow(calls))
        return wall, cpu + 1000 * (time.process_time() - own) / calls

    return run


def main():
    parser = report.parser_for(__doc__)
    parser.add_argument("--calls", type=report.positive, default=5000, help="of the long function; a multiple of 1,000")
    parser.add_argument("--rounds", type=report.positive, default=3, help="each figure is their median")
    options = parser.parse_args()
    prepare_process()
    report.print_machine()
    long, short = options.calls, options.calls // 10
    with Rig() as rig:
        run = ours(rig)
        cases = {
            "long": ("Workyard", run, long, long // 100),
            "short": ("Workyard", run, short, short // 100),
            "plain": ("Workyard", run, long // 5, 0),
        }
        if find_postgres():
            cases["peer"] = ("DBOS", theirs(rig), long // 5, 0)
        for _, runner, _, _ in cases.values():
            runner(100, 0)
        rounds = [{name: case[1](*case[2:]) for name, case in cases.items()} for _ in range(options.rounds)]
    wall, cpu = ({name: [one[name][part] for one in rounds] for name in cases} for part in (0, 1))
    rows = [(who, calls, parks, median(wall[n]), median(cpu[n])) for n, (who, _, calls, parks) in cases.items()]
    report.print_table(("", "Calls", "Parks", "ms per call", "CPU ms per call"), rows)
    targets = []
    for what, figures in (("Time", wall), ("CPU", cpu)):
        beside = report.median_ratio(figures["plain"], figures["peer"]) if "peer" in cases else None
        growth = report.median_ratio(figures["long"], figures["short"])
        targets += [
            (f"{what} per call, long over short", growth, "<=", 2),
            (f"{what}, ours over DBOS's", beside, "<", 1),
        ]
    report.print_targets(targets)


if __name__ == "__main__":
    main()
