"""A farm of simulated hosts under a backlog, through host kills and disabled slots, checked by an outside ledger.

Each host is a real worker. A call sleeps on 1, 2 or 4 slots, and writes its start and end to a file. The host that it
ran on is taken from its worker's process, not from Workyard. A slot counts as offered while its host is up and the
slot is enabled.
"""

import random
import time
from collections import defaultdict
from itertools import pairwise

from benchmarks import report
from benchmarks.rig import Rig, Yard, prepare_process
from tests.harness.fleet import WORKYARD
from tests.harness.ledger import Ledger, until
from workyard import App

HOSTS, SLOTS, SIZES = "abcd", "0123", (1, 2, 4)
LEASE = 3

app = App(builtins=["tool"])
app.group("gpu", per_host=True)


@app.tool(group="gpu", slots=lambda size: size, idempotent=True)
def train(ctx, number: int, size: int, seconds: float) -> None:
    facts = {"number": number, "size": size, "slots": ctx.slots, "run": ctx.fencing_token}
    Ledger().write("start", **facts)
    time.sleep(seconds)
    Ledger().write("end", **facts)


def slots_of(host):
    return [f"{host}{slot}" for slot in SLOTS]


class Farm:
    def __init__(self, rig):
        self.yard = Yard(rig, "benchmarks.gpu_farm:app", lease=LEASE)
        self.workers, self.host_of, self.killed_at = {}, {}, {}
        self.outages = []
        """(slots, from, until): the host was down, or the slot was disabled."""
        self.disabled = []

    def boot(self, *hosts):
        rig, manager = self.yard.rig, self.yard.manager
        for host in hosts:
            options = ["--host", host, "--slots", "gpu=" + ",".join(slots_of(host)), "--concurrency", "5"]
            self.workers[host] = rig.spawn([*WORKYARD, "worker", *options], self.yard.env)
            self.host_of[self.workers[host].pid] = host
        for worker in map(self.workers.get, hosts):
            rig.wait_until_ready(worker, lambda pid=worker.pid: pid in [info.pid for info in manager.workers()])

    def kill(self, host):
        """It stays away until its slots have left the group."""
        worker, began = self.workers[host], time.time()
        worker.kill()
        self.killed_at[worker.pid] = time.time()
        time.sleep(LEASE + 1)
        self.boot(host)
        self.outages.append((slots_of(host), began, time.time()))

    def disable(self, slot, seconds):
        self.yard.manager.disable_slot("gpu", slot, slot[0])
        began = time.time()
        time.sleep(seconds)
        self.disabled.append((slot, began, time.time()))
        self.outages.append(([slot], began, time.time()))
        self.yard.manager.enable_slot("gpu", slot, slot[0])


def run(farm, options):
    chance, manager = random.Random(options.seed), farm.yard.manager
    farm.boot(*HOSTS)
    manager.set_capacity("gpu", 0)
    for number in range(options.jobs):
        args = {"number": number, "size": chance.choice(SIZES), "seconds": options.seconds * chance.uniform(0.5, 1.5)}
        manager.start("tool", {"tool": "train", "args": args})
    until(lambda: manager.counts()["waiting_lock"] == options.jobs, "the backlog to form", 300)
    manager.set_capacity("gpu", None)
    faults = [farm.kill, lambda host: farm.disable(chance.choice(slots_of(host)), 5)] * options.kills
    for number, fault in enumerate(faults, 1):
        while farm.yard.completed("tool") < options.jobs * number / (len(faults) + 2):
            time.sleep(0.5)
        fault(chance.choice(HOSTS))
    give_up_at = time.monotonic() + 60 + options.jobs * options.seconds
    while farm.yard.completed("tool") < options.jobs and time.monotonic() < give_up_at:
        time.sleep(0.5)


def overlap(began, ended, window):
    return max(0, min(ended, window[1]) - max(began, window[0]))


def audit(farm, jobs):
    ledger = farm.yard.rig.ledger
    starts, ends = ledger.read("start"), {entry["run"]: entry for entry in ledger.read("end")}
    uses, first = defaultdict(list), {}
    for start in starts:
        first.setdefault(start["number"], start)
        ended = ends[start["run"]]["at"] if start["run"] in ends else farm.killed_at[start["parent"]]
        for slot in start["slots"]:
            uses[slot].append((start["at"], ended))
    backlog = starts[0]["at"], max(start["at"] for start in first.values())
    offered = len(HOSTS) * len(SLOTS) * (backlog[1] - backlog[0])
    offered -= sum(len(slots) * overlap(*span, backlog) for slots, *span in farm.outages)
    busy = sum(overlap(*span, backlog) for spans in uses.values() for span in spans)
    busy -= sum(overlap(*use, span) for slots, *span in farm.outages for slot in slots for use in uses[slot])
    turn = {number: rank for rank, number in enumerate(first)}
    report.print_table(
        ("Size", "Jobs", "Most places lost"),
        [
            (size, len(some), max((turn[number] - number for number in some), default=0))
            for size in SIZES
            for some in [[number for number, start in first.items() if start["size"] == size]]
        ],
    )
    print(f"\nThe backlog lasted {backlog[1] - backlog[0]:.0f} s. Kills cut off {len(starts) - len(ends)} calls.")
    shared = sum(later[0] < earlier[1] for spans in uses.values() for earlier, later in pairwise(sorted(spans)))
    misplaced = sum(
        len({*start["slots"]} & {*slots_of(farm.host_of[start["parent"]])}) != start["size"] for start in starts
    )
    # A call that was granted just before the change may write its start just after.
    on_disabled = sum(began + 0.5 < use[0] < ended for slot, began, ended in farm.disabled for use in uses[slot])
    return [
        ("Calls that shared a slot", shared, "==", 0),
        ("Calls on the wrong host, or of the wrong size", misplaced, "==", 0),
        ("Calls begun on a disabled slot", on_disabled, "==", 0),
        ("Jobs that never finished", jobs - len({entry["number"] for entry in ends.values()}), "==", 0),
        ("Most places that a job lost to later ones", max(rank - number for number, rank in turn.items()), "<=", 100),
        ("Offered slot time in use during the backlog, %", 100 * busy / offered, ">=", 90),
    ]


def main():
    parser = report.parser_for(__doc__)
    parser.add_argument("--jobs", type=report.positive, default=2000, help="jobs in the backlog")
    parser.add_argument("--seconds", type=float, default=0.5, help="the mean length of a call")
    parser.add_argument("--kills", type=int, default=3, help="hosts to kill, and slots to disable")
    parser.add_argument("--seed", type=int, default=1, help="for sizes, lengths and faults")
    options = parser.parse_args()
    prepare_process()
    report.print_machine()
    with Rig() as rig:
        run(farm := Farm(rig), options)
        targets = audit(farm, options.jobs)
    raise SystemExit(not report.print_targets(targets))


if __name__ == "__main__":
    main()
