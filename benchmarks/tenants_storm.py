"""A seeded storm on keys and schedules: workers and Redis are killed, messages dropped and jobs canceled.

A ledger outside Redis shows whether a key went over its concurrency, whether one with a concurrency of 1 ran out of
order, and whether each tick of each schedule had exactly one job. A job holds its place from its first line in the
ledger to its last. Then the schedules are removed, retention passes, and Redis must have no key that it lacked before.
The exit status is 1 if a check fails.
"""

import os
import random
import signal
import time
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import accumulate, pairwise
from typing import get_args

import redis

from benchmarks import report
from benchmarks.apps.tenants import LIMITS
from benchmarks.rig import Rig, Yard, family, prepare_process
from tests.harness.ledger import until
from workyard import NotFound, RedisUnavailable
from workyard.schemas.jobs import OpenStatus
from workyard.store.keys import PRIORITY_LEVELS, Keys

APP = "benchmarks.apps.tenants:app"
TENANTS = {f"ordered{n}": "ordered" for n in range(4)} | {f"limited{n}": "limited" for n in range(2)}
RETENTION, OUTAGE, PATIENCE = 2, 1, 60
SETTINGS = {"lease": 2, "max_crashes": 100, "max_lost_workers": 100, "max_backoff": 0.1}
"""So that a storm gets on quickly, and a step that is hit again and again does not fail."""


class Storm:
    def __init__(self, rig, options):
        self.rig, self.options, self.chance = rig, options, random.Random(options.seed)
        keep = {f"keep_{which}": RETENTION for which in ("completed", "unsuccessful", "idempotent")}
        self.yard = Yard(rig, APP, "--appendfsync", "always", **SETTINGS, **keep)
        self.manager, self.server = self.yard.manager, self.yard.server
        self.workers = self.yard.workers(options.workers, options.concurrency)
        self.jobs, self.canceled, self.struck = {}, set(), Counter()

    def run(self):
        """Returns its findings: what must be empty, by name."""
        before, options = set(self.server.client.scan_iter()), self.options
        firsts = {f"schedule{n}": self._schedule(f"schedule{n}", n) for n in range(options.schedules)}
        self._rage()
        calm = time.time()
        until(lambda: all(s.next_run.timestamp() > calm for s in self.manager.schedules()), "ticks", PATIENCE)
        for name in firsts:
            self.manager.unschedule(name)
        stuck = self._drain()
        ticks = {name: range(first, int(1000 * calm), 1000 * options.every) for name, first in firsts.items()}
        self.ticks = sum(map(len, ticks.values()))
        found = audit(self.rig.ledger.read(), self.jobs.keys() - self.canceled, ticks)
        return found | {"Jobs stuck": stuck, "Keys left after retention": self._after_retention(before)}

    def kill_worker(self):
        index = self.chance.randrange(len(self.workers))
        if self.workers[index].pid not in [worker.pid for worker in self.manager.workers()]:
            return False
        self.workers[index].kill()
        self.workers[index] = self.yard.spawn_worker(self.options.concurrency)
        return True

    def kill_child(self):
        ours = {process.pid for worker in self.workers for process in family(worker.pid)[1:]}
        latest = {entry["pid"]: entry["what"] for entry in self.rig.ledger.read()[-50:]}
        if busy := [pid for pid, what in latest.items() if what == "begin" and pid in ours]:
            os.kill(self.chance.choice(busy), signal.SIGKILL)
        return bool(busy)

    def kill_redis(self):
        self.server.kill()
        time.sleep(OUTAGE)
        self.server.start()
        return True

    def drop_messages(self):
        lists = [self.yard.store.key.message_list(kind, n) for kind in (*LIMITS, "ticked") for n in PRIORITY_LEVELS]
        return self.server.client.delete(*lists)

    def cancel_job(self):
        queued = self.manager.list(kind=self.chance.choice(list(LIMITS)), status="queued", limit=200).items
        if queued:
            job_id = self.chance.choice(queued[-10:]).id  # the oldest are those that were let through
            self.canceled |= {job for job, its_id in self.jobs.items() if its_id == job_id}
            self.manager.cancel(job_id)
        return bool(queued)

    def _schedule(self, name, number):
        options = {"every": self.options.every, "catch_up": "all", "overlap": ("allow", "queue")[number % 2]}
        return round(1000 * self.manager.schedule(name, "ticked", {"tenant": name}, **options).next_run.timestamp())

    def _rage(self):
        """Jobs come in bursts, so that their limits bind. A fault that found no victim is tried with the next burst."""
        options, due = self.options, []
        counts = {self.kill_redis: options.outages, self.kill_worker: options.kills // 3}
        counts |= {self.kill_child: options.kills - options.kills // 3}
        counts |= {self.drop_messages: options.mishaps // 2, self.cancel_job: options.mishaps // 2}
        planned = defaultdict(list)
        for fault, count in counts.items():
            for n in range(count):
                planned[int(options.seconds * (n + self.chance.random()) / count)].append(fault)
        for second in range(options.seconds):
            ends, tenant = time.monotonic() + 1, self.chance.choice(list(TENANTS))
            for _ in range(options.rate):
                self._start(tenant if self.chance.random() < 0.6 else self.chance.choice(list(TENANTS)))
            due += planned[second]
            while True:
                due = [fault for fault in due if not self._strike(fault)]
                if time.monotonic() >= ends:
                    break
                time.sleep(0.1)

    def _start(self, tenant):
        number, pause, flaky = len(self.jobs), self.chance.uniform(0.02, 0.08), self.chance.random() < 0.05
        state = {"tenant": tenant, "number": number, "pause": pause, "flaky": flaky}
        priority = self.chance.choice(["high", "normal", "low"])
        self.jobs[tenant, number] = self.manager.start(TENANTS[tenant], state, priority=priority).id

    def _strike(self, fault):
        with suppress(NotFound, ProcessLookupError, RedisUnavailable, redis.ConnectionError):
            if fault():
                self.struck[fault.__name__] += 1
                return True
        return False

    def _drain(self):
        """Returns the jobs that are unfinished when none has finished for a long time."""
        fewest, since = None, time.monotonic()
        while (left := self.manager.count(status=get_args(OpenStatus))) and time.monotonic() - since < PATIENCE:
            if left != fewest:
                fewest, since = left, time.monotonic()
            time.sleep(0.2)
        return [f"{job.kind} {job.status}" for job in self.manager.list(status=get_args(OpenStatus)).items]

    def _after_retention(self, before):
        deadline = time.monotonic() + RETENTION + 15
        while (left := keys_left(before, set(self.server.client.scan_iter()))) and time.monotonic() < deadline:
            time.sleep(0.2)
        return left


def keys_left(before, after):
    """Not the fleet's own counters, clock and Celery bindings, which come a moment after its workers register."""
    key = Keys("workyard")
    fleets = (key("counters"), key("clock"), key("broker", "_kombu.binding"))
    return sorted(name for name in after - before if not name.startswith(fleets))


def spans(ledger):
    """tenant -> a job's number -> its first and last lines in the ledger, in the order in which the jobs began."""
    found = defaultdict(dict)
    for line, entry in enumerate(ledger):
        if "number" in entry:
            found[entry["tenant"]].setdefault(entry["number"], [line, line])[1] = line
    return found


def peaks(ledger):
    """tenant -> the most jobs that it had under way at once."""
    edges = {
        tenant: sorted(edge for first, last in jobs.values() for edge in ((first, 1), (last + 0.5, -1)))
        for tenant, jobs in spans(ledger).items()
    }
    return {tenant: max(accumulate(change for _, change in own)) for tenant, own in edges.items()}


def audit(ledger, jobs, ticks):
    """`jobs` are (tenant, number). `ticks` is schedule -> the range of its ticks that must have run."""
    ran = defaultdict(set)
    for entry in ledger:
        if entry["what"] == "tick":
            ran[entry["schedule"], entry["due"]].add(entry["job"])
    done = {(entry["tenant"], entry["number"]) for entry in ledger if entry["what"] == "done"}
    in_order = {tenant: own for tenant, own in spans(ledger).items() if LIMITS[TENANTS[tenant]] == 1}
    return {
        "Jobs lost": sorted(jobs - done),
        "Keys over their concurrency": [key for key, peak in peaks(ledger).items() if peak > LIMITS[TENANTS[key]]],
        "Jobs out of order": [(key, a, b) for key, own in in_order.items() for a, b in pairwise(own) if a > b],
        "Ticks with no job": [(name, due) for name, own in ticks.items() for due in own if (name, due) not in ran],
        "Ticks with several jobs": [tick for tick, ids in ran.items() if len(ids) > 1],
        "Jobs for no tick": [
            (n, due) for n, due in ran if due < ticks[n].start or (due - ticks[n].start) % ticks[n].step
        ],
    }


def parser():
    parser = report.parser_for(__doc__)
    parser.add_argument("--seconds", type=report.positive, default=60, help="of faults, not counting outages")
    parser.add_argument("--rate", type=report.positive, default=20, help="jobs with keys started a second")
    parser.add_argument("--schedules", type=report.positive, default=200, help="half of them queue their overlaps")
    parser.add_argument("--every", type=report.positive, default=3, help="seconds between a schedule's ticks")
    parser.add_argument("--kills", type=int, default=30, help="a third of whole workers, the rest of busy processes")
    parser.add_argument("--outages", type=int, default=4, help=f"times that Redis is killed, for {OUTAGE} s")
    parser.add_argument("--mishaps", type=int, default=20, help="half drop every waiting message, half cancel a job")
    parser.add_argument("--workers", type=report.positive, default=3, help="a killed one is replaced")
    parser.add_argument("--concurrency", type=report.positive, default=4, help="processes of each worker")
    parser.add_argument("--seed", type=int, default=1, help="of the jobs and the places of the faults")
    return parser


def main():
    options = parser().parse_args()
    prepare_process()
    report.print_machine()
    with Rig() as rig:
        storm = Storm(rig, options)
        findings, most = storm.run(), peaks(rig.ledger.read())
    rows = {"Jobs with keys": len(storm.jobs), "Ticks": storm.ticks}
    rows |= {f"Faults: {name.replace('_', ' ')}": count for name, count in sorted(storm.struck.items())}
    for kind, limit in LIMITS.items():
        rows[f"Most of a key at once, of {limit}"] = max(
            (n for key, n in most.items() if TENANTS[key] == kind), default=0
        )
    report.print_table(("", ""), rows.items())
    for what, found in findings.items():
        if found:
            report.progress(f"{what}: {found[:20]}")
    return report.print_targets((what, len(found), "==", 0) for what, found in findings.items())


if __name__ == "__main__":
    raise SystemExit(0 if main() else 1)
