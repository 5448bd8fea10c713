"""Capacities and slots that change while jobs wait, and use over time."""

import asyncio
from contextlib import closing

import pytest

from tests.harness.api import Api
from workyard import AsyncGeneralManager, InvalidInput, NotFound


def test_lowering_lets_holders_finish_raising_wakes_waiters_and_a_deploy_keeps_it(bench):
    bench.add("use", capacity=2, confirm=True)
    jobs = [bench.call("use") for _ in range(5)]
    bench.manager.set_capacity("use", 1)
    bench.answer(jobs[0], "approve")
    bench._publish()
    assert [job for job, _ in bench.holders("use")] == jobs[1:2]
    assert bench.manager.set_capacity("use", 4).in_use == 4
    use = bench.manager.set_capacity("use", None)
    assert (use.capacity, use.capacity_set) == (2, False)


def test_a_pause_says_why_and_ending_it_wakes_more_than_one_script_may(bench):
    bench.add("use", capacity=100)
    bench._publish()
    bench.manager.set_capacity("use", 0)
    jobs = [bench.call("use") for _ in range(45)]
    assert "its capacity is 0" in bench.manager.status(jobs[0]).waiting.detail
    assert bench.manager.set_capacity("use", None).in_use == 45


def test_a_change_that_cannot_be_made_says_why(bench):
    bench.app.group("desk", slots=["a"])
    bench.add("desk", capacity=1)
    bench.add("free")
    bench._publish()
    for change, error, words in [
        (lambda m: m.set_capacity("desk", 1), InvalidInput, "both a tool and a group"),
        (lambda m: m.set_capacity("group:desk", 2), InvalidInput, "1 named slots"),
        (lambda m: m.set_capacity("tool:desk", -1), InvalidInput, "whole number"),
        (lambda m: m.set_capacity("free", 1), InvalidInput, "takes no lock"),
        (lambda m: m.set_capacity("nothing", 1), NotFound, "no tool or group"),
        (lambda m: m.disable_slot("desk", "b"), NotFound, "It has: a"),
        (lambda m: m.disable_slot("desk", "a", "host"), InvalidInput, "not per_host"),
    ]:
        with pytest.raises(error, match=words):
            change(bench.manager)


def test_the_async_manager_and_http_make_the_same_changes(bench):
    bench.app.group("gpu", per_host=True)
    bench.add("use", group="gpu")
    bench._publish()
    bench.add_host("a", gpu=[0])

    async def disable():
        async with AsyncGeneralManager(bench.server.url) as manager:
            return await manager.disable_slot("gpu", "0", "a", "Hot")

    assert asyncio.run(disable()).slot_use[0].disabled.reason == "Hot"
    job = bench.call("use")
    with closing(Api(bench.manager)) as api:
        assert 'workyard_slot_disabled{group="gpu",host="a",slot="0"} 1.0' in api.get("/metrics").text
        assert api.get(f"/v1/jobs/{job}").json()["waiting"]["place"] == 1
        assert api.post("/v1/tools/use/capacity", json={"capacity": 3}).json()["capacity"] == 3
        assert api.post("/v1/groups/gpu/capacity", json={"capacity": 0}).json()["capacity_set"]
        assert api.post("/v1/groups/gpu/disable", json={"slot": "9", "host": "a"}).status_code == 404
        assert api.post("/v1/groups/gpu/enable", json={"slot": "0", "host": "a"}).json()["in_use"] == 0
        assert api.post("/v1/groups/gpu/capacity", json={"capacity": None}).json()["in_use"] == 1
        assert 'workyard_slot_busy_ratio{group="gpu",host="a",slot="0"}' in api.get("/metrics").text


def test_use_is_kept_for_a_day_in_keys_that_expire(bench):
    bench.app.group("gpu", slots=["x", "y"])
    bench.add("use", group="gpu", capacity=1, confirm=True, confirm_timeout=9000)
    first, second = bench.call("use"), bench.call("use")
    bench.advance(7200)
    bench.answer(first, "approve")
    bench.answer(second, "approve")
    bench.advance(7200)

    group, (used, idle) = bench.use("gpu").last_day, bench.use("gpu").slot_use
    assert (group.calls, idle.last_day) == (2, None)
    assert [group.busy_share, used.last_day.busy_share, group.mean_wait_seconds] == pytest.approx(
        [0.25, 0.5, 3600], 0.01
    )
    assert bench.use("use").last_day.busy_share == pytest.approx(0.5, 0.01)
    assert all(0 < bench.server.client.ttl(key) <= 25 * 3600 for key in bench.server.client.keys("*:usage:*"))
    bench.advance(24 * 3600)
    assert bench.use("gpu").last_day is None
