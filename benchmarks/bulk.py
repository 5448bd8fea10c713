"""`retry_all` over many failed jobs, with the worker that runs it killed half way.

Every tenth job runs when it is retried and fails again, so a step that ran twice could retry it twice. The key of the
others is paused, to keep the run short. Each job's own events say how often it was retried. Redis's SLOWLOG gives its
longest command from the call of `retry_all` to the end of its job. That is wall time, so it needs an idle machine.
"""

import time
from collections import Counter

from benchmarks import report
from benchmarks.rig import Rig, Yard, prepare_process
from tests.harness.ledger import until

APP = "benchmarks.apps.tenants:app"
SLOW_MICROSECONDS = 2000


def failed_jobs(yard, size):
    ids = []
    for first in range(0, size, 1000):
        inputs = [{"tenant": "paused" if n % 10 else "running"} for n in range(first, min(first + 1000, size))]
        ids += [job.id for job in yard.manager.start_many("failing", inputs)]
    until(lambda: yard.manager.count(kind="failing", status="failed") == size, "the jobs to fail", 60 + size)
    return ids


def kill_half_way(yard, workers, job_id):
    """Kills each worker, so that the one with the step is among them. Returns how many jobs had been retried."""

    def retried():
        job = yard.manager.status(job_id)
        if job.final:
            raise SystemExit(f"The bulk action ended {job.status} before it could be killed: {job.error}")
        return job.status == "running" and job.progress and 2 * job.progress.done >= job.progress.total > 0 and job

    job = until(retried, "half of the jobs to be retried", 3600)
    for worker in workers:
        worker.kill()
    return job.progress.done


def main():
    parser = report.parser_for(__doc__)
    parser.add_argument("--jobs", type=report.positive, default=50_000, help="failed jobs")
    parser.add_argument("--concurrency", type=report.positive, default=2, help="processes of the worker")
    options = parser.parse_args()
    prepare_process()
    report.print_machine()
    with Rig() as rig:
        yard = Yard(rig, APP, "--slowlog-log-slower-than", str(SLOW_MICROSECONDS), "--slowlog-max-len", "1000000")
        manager, client = yard.manager, yard.server.client
        workers = yard.workers(1, options.concurrency)
        ids = failed_jobs(yard, options.jobs)
        report.progress(f"{len(ids):,} jobs have failed.")
        manager.pause("failing", "paused")
        client.slowlog_reset()
        began, bulk = time.monotonic(), manager.retry_all(kind="failing", error_code="OUT_OF_ORDER")
        killed_at = kill_half_way(yard, workers, bulk.id)
        yard.workers(1, options.concurrency)
        result = manager.result(bulk.id, timeout=60 + options.jobs)
        seconds = time.monotonic() - began
        slow = sorted(entry["duration"] / 1000 for entry in client.slowlog_get(1_000_000))
        interrupted = sum(event.type == "phase.interrupted" for event in manager.events(bulk.id))
        retries = Counter(sum(event.type == "job.retried" for event in manager.events(job_id)) for job_id in ids)
    rows = {
        "Its result": result.output or result.error,
        "Seconds, with the recovery": seconds,
        "Jobs retried before the kill": killed_at,
        f"Commands over {SLOW_MICROSECONDS // 1000} ms": len(slow),
        "  their median, ms": report.percentile(slow, 50),
    }
    report.print_table((f"retry_all of {options.jobs:,}", ""), rows.items())
    return report.print_targets(
        [
            ("Steps that the kill interrupted", interrupted, ">=", 1),
            ("Jobs retried exactly once", retries[1], "==", options.jobs),
            ("Jobs that it reports as done", (result.output or {}).get("done", 0), "==", options.jobs),
            ("Longest command, ms", max(slow, default=SLOW_MICROSECONDS / 1000), "<=", 20),
        ]
    )


if __name__ == "__main__":
    raise SystemExit(0 if main() else 1)
