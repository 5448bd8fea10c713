import signal

import httpx
import pytest

from tests.harness.api import announced_url
from tests.harness.fleet import WORKYARD
from tests.harness.ledger import until


@pytest.mark.slow
def test_the_web_demo_has_tenants_a_schedule_and_hosts_and_ends_on_ctrl_c(fleet):
    yard = fleet()
    demo = yard.spawn([*WORKYARD, "demo", "--web", "--port", "0"])
    with httpx.Client(base_url=announced_url(demo, "is up on"), trust_env=False, timeout=40) as http:

        def tenants():
            return {job["labels"].get("tenant") for job in http.get("/v1/jobs?status=completed").json()["items"]}

        until(lambda: len(tenants()) > 1, "jobs of several tenants", 90)
        until(lambda: len({worker["host"] for worker in http.get("/v1/workers").json()["workers"]}) > 1, "two hosts")
        assert http.get("/v1/schedules").json()["items"]
    assert yard.manager.list().items == []
    demo.signal_group(signal.SIGINT)
    until(lambda: not demo.alive, "the demo to end")
