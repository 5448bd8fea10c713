"""What each screen of the dashboard costs the server as the jobs grow, and whether the page's memory stays flat.

The demo's company runs on real workers, and Chromium shows each screen in turn. The requests that a screen makes are
recorded, and then timed against two such fleets, of which one has many more jobs. Those are canceled and delayed jobs
with the tenants' labels. At the end the page stays open on the large fleet, and goes from screen to screen.
"""

import shutil
import statistics
import threading
import time
from urllib.parse import urlsplit

import httpx
from playwright.sync_api import sync_playwright

from benchmarks import report
from benchmarks.rig import Rig, Yard, prepare_process
from tests.harness.api import announced_url
from tests.harness.fleet import WORKYARD
from workyard.demo import traffic

SCREENS = {
    "Jobs": "#/",
    "Jobs of a tenant": "?q=tenant:acme#/",
    "Failures with one code": "?status=failed&kind=checkout&error_code=UNDELIVERABLE#/",
    "Overview": "#/overview",
    "Tools": "#/tools",
    "Schedules": "#/schedules",
    "Limits": "#/limits",
    "A job": "#/jobs/{job}",
    "A search for words": "?q=churn#/",
}


def busy_fleet(rig, jobs):
    """Returns its address, and a finished job."""
    yard, stopping = Yard(rig, traffic.APP), threading.Event()
    for first in range(0, jobs, 1000):
        labels = {"tenant": traffic.TENANTS[first // 1000 % len(traffic.TENANTS)]}
        batch = yard.manager.start_many(
            "checkout", [{"order": "Old"}] * min(1000, jobs - first), labels=labels, delay=9e5
        )
        for job in batch[::2]:
            yard.manager.cancel(job.id)
    for host, slots in traffic.HOSTS.items():
        rig.spawn(
            [*WORKYARD, "worker", "--pool", "threads", "--concurrency", "10", "--host", host, "--slots", slots],
            yard.env,
        )
    url = announced_url(rig.spawn([*WORKYARD, "serve", "--port", "0"], yard.env))

    def visit():
        while not stopping.wait(traffic.MOMENT):
            traffic.visit(yard.manager)

    (thread := threading.Thread(target=visit)).start()
    rig.callback(thread.join)
    rig.callback(stopping.set)
    return url, yard.manager.result(yard.manager.start("report", {"title": "Seen"}).id, timeout=120).id


def requests_of(page, url, place):
    """Each once, without the stream, and without the jobs that rows name, which come and go."""
    seen = []
    page.goto("about:blank")
    page.on("request", listener := lambda request: seen.append(urlsplit(request.url)))
    page.goto(f"{url}/{place}")
    page.wait_for_timeout(3000)
    page.remove_listener("request", listener)
    wanted = [part for part in seen if part.path.startswith("/v1/") and part.path != "/v1/events"]
    own = [part for part in wanted if len(part.path) != len("/v1/jobs/") + 36 or part.path[-36:] in place]
    return sorted({f"{part.path}?{part.query}" for part in own if "after=" not in part.query})


def milliseconds(client, paths):
    began = time.perf_counter()
    for path in paths:
        client.get(path).raise_for_status()
    return 1000 * (time.perf_counter() - began)


def page_memory(page, url, job, minutes):
    """Megabytes of the heap after a collection, and DOM nodes, each time that it is back on the first screen."""
    session, samples = page.context.new_cdp_session(page), []
    page.goto(url)
    for _ in range(2 * minutes):
        for place in ("#/overview", "#/tools", "#/limits", f"#/jobs/{job}", "#/"):
            page.goto(f"{url}/{place}")
            page.wait_for_timeout(6000)
        session.send("HeapProfiler.collectGarbage")
        samples.append(
            (session.send("Runtime.getHeapUsage")["usedSize"] / 1e6, session.send("Memory.getDOMCounters")["nodes"])
        )
    return samples


def main():
    parser = report.parser_for(__doc__)
    parser.add_argument("--jobs", type=report.positive, default=100_000, help="in the large fleet; the other has 1,000")
    parser.add_argument("--minutes", type=report.positive, default=10, help="that the page stays open")
    options = parser.parse_args()
    prepare_process()
    report.print_machine()
    with Rig() as rig, sync_playwright() as playwright:
        fleets = [busy_fleet(rig, jobs) for jobs in (options.jobs, 1000)][::-1]
        clients = [rig.enter_context(httpx.Client(base_url=url, trust_env=False, timeout=120)) for url, _ in fleets]
        page, rows = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(), []
        for name, place in SCREENS.items():
            paths = [requests_of(page, url, place.format(job=job)) for url, job in fleets]
            page.goto("about:blank")
            small, large = zip(*([*map(milliseconds, clients, paths)] for _ in range(9)), strict=True)
            rows.append(
                (
                    name,
                    len(paths[1]),
                    statistics.median(small),
                    statistics.median(large),
                    report.median_ratio(large, small),
                )
            )
        report.print_table(("Screen", "Requests", "At 1,000 jobs, ms", f"At {options.jobs:,}, ms", "Ratio"), rows)
        samples = page_memory(page, *fleets[1], options.minutes)
    warm, last = samples[min(3, len(samples) - 1)], samples[-1]
    report.print_table(("The page", "Heap, MB", "DOM nodes"), [("After 2 minutes", *warm), ("At the end", *last)])
    report.print_targets(
        [*((row[0], row[-1], "<=", 2) for row in rows), ("The heap's growth", last[0] / warm[0], "<=", 1.2)]
    )


if __name__ == "__main__":
    main()
