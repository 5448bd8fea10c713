"""What a read costs as stored jobs pile up, and how many connections to Redis waiting clients need.

Two servers hold few and many jobs. Each read is timed on both in turn, through the Python API and over HTTP.
Then streams and long polls are opened on one `workyard serve`, and one event is sent to them all.
"""

import asyncio
import statistics
import sys
import time
from itertools import cycle
from urllib.parse import urlsplit

import httpx

from benchmarks.report import (
    median_ratio,
    parser_for,
    positive,
    print_machine,
    print_table,
    print_targets,
    progress,
)
from benchmarks.rig import Rig, Yard, prepare_process
from tests.harness.api import announced_url
from tests.harness.fleet import WORKYARD
from workyard.workers.runtime.open_files import allow_many_connections

APP = "tests.apps.api:app"
PAGE = 50
CONNECTIONS = 75
"""A server's two pools of threads, of 40 and at most 32, its subscription and its two duties."""
FILTERS = {
    "list by status and kind": {"status": "canceled", "kind": "echo"},
    "list by a common label": {"labels": {"team": "3"}},
    "list by a label of the oldest jobs": {"labels": {"founder": "yes"}},
}
WORST_CASE = {"list by two common labels that never meet": {"labels": {"team": "3", "shift": "0"}}}
WAITERS = ("/v1/events", "/v1/jobs/{}/events", "/v1/jobs/{}/result?wait=300")


class Site:
    def __init__(self, rig, jobs):
        progress(f"Storing {jobs:,} jobs")
        self.yard = Yard(rig, APP)
        self.manager = self.yard.manager
        self.ids = [self._store(n) for n in range(jobs)]
        self.url = announced_url(rig.spawn([*WORKYARD, "serve", "--port", "0"], self.yard.env))
        self.http = rig.enter_context(httpx.Client(base_url=self.url, trust_env=False, timeout=60))

    def _store(self, n):
        labels = {"team": str(n % 10), "shift": str(n % 2)} | ({"founder": "yes"} if n < PAGE else {})
        job = self.manager.start("ask" if n % 5 == 0 else "echo", labels=labels)
        if n % 3 == 0:
            self.manager.cancel(job.id)
        return job.id

    def reads(self):
        ids = cycle(self.ids[:: max(1, len(self.ids) // 997)])
        yield "status", "Python", lambda: self.manager.status(next(ids))
        yield "status", "HTTP", lambda: self.http.get(f"/v1/jobs/{next(ids)}").raise_for_status()
        for name, filters in (FILTERS | WORST_CASE).items():
            if len(self.manager.list(**filters).items) != (PAGE if name in FILTERS else 0):
                sys.exit(f"Too few jobs are stored for a full page of: {name}")
            query = {field: value for field, value in filters.items() if field != "labels"}
            query["label"] = [f"{label}:{value}" for label, value in filters.get("labels", {}).items()]
            yield name, "Python", lambda filters=filters: self.manager.list(**filters)
            yield name, "HTTP", lambda query=query: self.http.get("/v1/jobs", params=query).raise_for_status()

    def connections(self):
        return self.yard.server.client.info("clients")["connected_clients"]


def milliseconds(read, calls=20):
    began = time.perf_counter()
    for _ in range(calls):
        read()
    return 1000 * (time.perf_counter() - began) / calls


def compare_reads(few, many, rounds):
    for (name, way, on_few), (*_, on_many) in zip(few.reads(), many.reads(), strict=True):
        small, large = zip(*((milliseconds(on_few), milliseconds(on_many)) for _ in range(rounds)), strict=True)
        yield name, way, statistics.median(small), statistics.median(large), median_ratio(large, small)


async def hold_open(site, path, count):
    """Connections to Redis with `count` clients waiting, and the milliseconds until all have heard of a cancel."""
    job_id, address = site.manager.start("echo").id, urlsplit(site.url)
    request = f"GET {path.format(job_id)} HTTP/1.1\r\nHost: localhost\r\nAccept: text/event-stream\r\n\r\n".encode()
    clients = [await asyncio.open_connection(address.hostname, address.port) for _ in range(count)]
    for _, writer in clients:
        writer.write(request)
    if "events" in path:
        await asyncio.gather(*(reader.readuntil(b"\n\n") for reader, _ in clients))
    await asyncio.sleep(2)  # a long poll gives no sign that it has begun
    began = time.perf_counter()
    site.manager.cancel(job_id)
    await asyncio.wait_for(asyncio.gather(*(reader.readuntil(b'"canceled"') for reader, _ in clients)), 120)
    took = 1000 * (time.perf_counter() - began)
    for _, writer in clients:
        writer.close()
    return site.connections(), took  # pools never shrink, so this is the peak


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--few", type=positive, default=1000, help="jobs on the first server")
    parser.add_argument("--many", type=positive, default=100_000, help="jobs on the second")
    parser.add_argument("--clients", type=positive, default=500, help="streams or long polls at once")
    parser.add_argument("--rounds", type=positive, default=9, help="of 20 calls each")
    options = parser.parse_args()
    prepare_process()
    allow_many_connections()
    print_machine()
    with Rig() as rig:
        few, many = Site(rig, options.few), Site(rig, options.many)
        reads = list(compare_reads(few, many, options.rounds))
        waits = [(path.format("{id}"), *asyncio.run(hold_open(many, path, options.clients))) for path in WAITERS]
    print_table(("Read", "Through", f"ms at {options.few:,} jobs", f"ms at {options.many:,}", "Ratio"), reads)
    print_table((f"{options.clients:,} clients of", "Connections to Redis", "ms to tell them all"), waits)
    ratios = {name: max(row[-1] for row in reads if row[0] == name) for name in ("status", *FILTERS)}
    targets = [(f"Cost of {name}, many over few", ratio, "<=", 2) for name, ratio in ratios.items()]
    targets.append(("Connections to Redis, with this benchmark's own", max(row[1] for row in waits), "<=", CONNECTIONS))
    return int(not print_targets(targets))


if __name__ == "__main__":
    sys.exit(main())
