"""A short storm, as `python -m benchmarks.tenants_storm` runs at length, and proof that its audit sees each fault."""

import pytest

from benchmarks.rig import Rig
from benchmarks.tenants_storm import Storm, audit, keys_left, parser

SIZES = "--seconds 6 --rate 8 --schedules 20 --every 2 --kills 3 --outages 1 --mishaps 4 --workers 2 --concurrency 3"


@pytest.mark.slow
def test_limits_order_and_ticks_hold_through_a_storm():
    with Rig() as rig:
        storm = Storm(rig, parser().parse_args(SIZES.split()))
        findings = storm.run()

    assert {what: found for what, found in findings.items() if found} == {}
    assert storm.struck["kill_redis"]
    assert storm.struck["kill_worker"]
    assert storm.ticks >= 40


def lines(what, tenant, *numbers):
    return [{"what": what, "tenant": tenant, "number": number} for number in numbers]


def together(tenant, *numbers):
    return lines("begin", tenant, *numbers) + lines("done", tenant, *numbers)


def tick(due, job="a"):
    return {"what": "tick", "schedule": "s", "due": due, "job": job}


@pytest.mark.parametrize(
    ("ledger", "violations"),
    [
        ([*together("ordered0", 1), *together("ordered0", 2), *together("limited0", 5, 4, 3), tick(5), tick(5)], []),
        ([*lines("begin", "ordered0", 1), tick(5)], ["Jobs lost"]),
        ([*together("ordered0", 1, 2), tick(5)], ["Keys over their concurrency"]),
        ([*together("ordered0", 1), *together("limited0", 2, 3, 4, 5), tick(5)], ["Keys over their concurrency"]),
        ([*together("ordered0", 2), *together("ordered0", 1), tick(5)], ["Jobs out of order"]),
        (together("ordered0", 1), ["Ticks with no job"]),
        ([*together("ordered0", 1), tick(5), tick(5, "b")], ["Ticks with several jobs"]),
        ([*together("ordered0", 1), tick(5), tick(6)], ["Jobs for no tick"]),
    ],
)
def test_the_audit_sees_each_broken_guarantee(ledger, violations):
    findings = audit(ledger, {("ordered0", 1)}, {"s": range(5, 10, 5)})

    assert [what for what, found in findings.items() if found] == violations


def test_the_audit_sees_a_key_that_is_left():
    before = {"workyard:catalog:policy"}
    after = before | {"workyard:counters", "workyard:admission:state:ordered"}

    assert keys_left(before, after) == ["workyard:admission:state:ordered"]
