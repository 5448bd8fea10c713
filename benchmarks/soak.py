"""The long run of `python -m benchmarks.scale soak`: the storm's jobs with no faults, and a short retention."""

import time
from statistics import median

from benchmarks import report
from benchmarks.rig import Rig, family, used_bytes
from benchmarks.storm.plan import make_plan
from benchmarks.storm.subjects import Workyard
from tests.harness.ledger import until

RETENTION = 5
SWEEP = 3
WARM_UP_JOBS = 100
PARTS = 5


def soak(options):
    calm = dict.fromkeys(("kills", "freezes", "mishaps", "outages"), 0)
    orders = make_plan(seed=1, jobs=WARM_UP_JOBS + options.seconds * options.rate, rate=options.rate, **calm).orders
    with Rig() as rig:
        keep = {f"keep_{which}": RETENTION for which in ("completed", "unsuccessful", "idempotent")}
        subject = Workyard(rig, fsync="everysec", **keep)
        workers = subject.yard.workers(2, 2)
        cold = _keys_at_rest(subject, 0)
        for _, order in orders[:WARM_UP_JOBS]:
            subject.start(order)
        before = _keys_at_rest(subject, RETENTION + SWEEP)
        samples, began = [], time.monotonic()
        for number, (_, order) in enumerate(orders[WARM_UP_JOBS:]):
            time.sleep(max(0, began + number / options.rate - time.monotonic()))
            subject.start(order)
            if number % options.rate == 0:
                resident = sum(process.memory_info().rss for worker in workers for process in family(worker.pid))
                samples.append((resident / 2**20, used_bytes(subject.server) / 2**20, subject.server.client.dbsize()))
        after = _keys_at_rest(subject, RETENTION + SWEEP)
        expected = len(orders) + sum(order["flavor"] == "parent" for _, order in orders)
        unfinished = expected - subject.yard.completed("mixed")
    size = max(1, len(samples) // PARTS)
    rows = [
        (f"{start}-{start + size} s", *(float(median(column)) for column in zip(*part, strict=True)))
        for start in range(0, len(samples) - size + 1, size)
        if (part := samples[start : start + size])
    ]
    report.print_table((f"Soak of {expected:,} jobs", "workers' MB", "Redis MB", "keys"), rows)
    print(f"\nKeys: {len(cold)} when new, {len(before)} after a warm-up, {len(after)} after the soak.")
    print(f"Left by the warm-up: {_some(before - cold)}. Left by the soak: {_some(after - before)}.")
    settled = rows[min(1, len(rows) - 1)]  # the first part still fills caches
    return [
        ("% growth of the workers' memory in the soak", 100 * (rows[-1][1] / settled[1] - 1), "<=", 2),
        ("Keys left by the soak", len(after - before), "==", 0),
        ("Jobs of the soak not completed", unfinished, "==", 0),
    ]


def _keys_at_rest(subject, wait):
    until(subject.is_idle, "the jobs to finish", 600)
    time.sleep(wait)
    return set(subject.server.client.scan_iter(count=1000))


def _some(keys):
    return ", ".join(sorted(keys)[:10]) or "none"
