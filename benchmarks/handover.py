"""What a tool call and a slot's hand-over cost, beside the first release and at scale.

A call is timed inside a phase that makes many, with nobody else waiting. A hand-over runs from the last line of one
call's function to the first line of the next, with idle workers. The two releases take turns.

At scale, a hand-over is Redis's time for the script that takes slots from a canceled holder and gives them to the next
waiter. Each call takes a slot of a per-host group and a named slot of a fleet-wide one.
"""

import json
import os
import subprocess
import sys
from statistics import median

from benchmarks import report
from benchmarks.baseline import baseline_env
from benchmarks.rig import Rig, prepare_process
from tests.harness.fleet import ROOT, WORKYARD
from tests.harness.stepped import RealYard
from workyard import App
from workyard.workers.runtime.logs import configure_logs

MEASURES = ("A call with no lock", "A call with a capacity", "A hand-over")


def start_release(rig, env):
    """Returns a function that measures it once."""
    env = env | {"WORKYARD_REDIS_URL": rig.server().url, "WORKYARD_APP": "benchmarks.apps.turns:app"}
    for worker in [rig.spawn([*WORKYARD, "worker", "--concurrency", "2"], env) for _ in range(2)]:
        rig.wait_until_ready(worker, lambda log=worker.log: "Worker ready" in log.read_text())
    client = [sys.executable, "-m", "benchmarks.apps.turns"]
    return lambda count: json.loads(subprocess.check_output([*client, str(count)], env=os.environ | env, cwd=ROOT))


def beside_the_first_release(options):
    with Rig() as rig:
        releases = start_release(rig, {}), start_release(rig, baseline_env(rig))
        rounds = [[measure(options.jobs) for measure in releases] for _ in range(options.rounds)]
    rows = []
    for index, what in enumerate(MEASURES):
        ours, theirs = ([taken[side][index] for taken in rounds] for side in (0, 1))
        rows.append((what, median(ours), median(theirs), report.median_ratio(ours, theirs)))
    report.print_table(("Median ms", "Now", "First release", "Ratio"), rows)
    return [(f"{what}, against the first release", ratio, "<=", 0.5) for what, *_, ratio in rows]


def backlog(rig, waiters, slots):
    """Returns a function that hands over once, and gives Redis's microseconds."""
    app, server = App(builtins=["tool"]), rig.server("--appendonly", "no")
    app.group("gpu", per_host=True)
    app.group("seat", slots=[f"seat-{number}" for number in range(slots)])
    app.tool(name="use", group=["gpu", "seat"])(lambda: None)
    yard = rig.enter_context(RealYard(app, server, lease=3600))
    jobs = [yard.manager.start("tool", {"tool": "use"}).id for _ in range(waiters + slots)]
    yard.work()
    for first in range(0, slots, 4):
        yard._hosts.add(
            f"host-{first}", {"gpu": range(min(4, slots - first))}
        )  # not `add_host`, which would run the jobs

    def hand_over():
        server.client.config_resetstat()
        yard.manager.cancel(jobs.pop(0))
        taken = server.client.info("commandstats")["cmdstat_evalsha"]["usec"]
        if yard.manager.status(jobs[slots - 1]).status != "running":
            raise RuntimeError("The slot did not go to the first waiter.")
        return taken

    return hand_over


def at_scale(options):
    configure_logs("warning")
    sizes = (10, 2), (options.waiters, options.slots)
    with Rig() as rig:
        lines = [backlog(rig, *size) for size in sizes]
        small, large = zip(*([hand_over() for hand_over in lines] for _ in range(9)), strict=True)
    rows = [(*size, median(times)) for size, times in zip(sizes, (small, large), strict=True)]
    report.print_table(("Waiters", "Slots", "Redis's µs for a hand-over"), rows)
    return [("A hand-over at scale, against a small one", report.median_ratio(large, small), "<=", 2)]


def main():
    parser = report.parser_for(__doc__)
    parser.add_argument("--jobs", type=report.positive, default=100, help="hand-overs to time in each round")
    parser.add_argument("--rounds", type=report.positive, default=3, help="turns of each release")
    parser.add_argument("--waiters", type=report.positive, default=10_000, help="at scale")
    parser.add_argument("--slots", type=report.positive, default=1000, help="at scale")
    parser.add_argument("--only", choices=["release", "scale"], help="run one of the two parts")
    options = parser.parse_args()
    prepare_process()
    report.print_machine()
    parts = {"release": beside_the_first_release, "scale": at_scale}
    report.print_targets([row for name, part in parts.items() if options.only in (None, name) for row in part(options)])


if __name__ == "__main__":
    main()
