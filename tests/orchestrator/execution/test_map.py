"""`ctx.map`, waits for some children, and children that end with their parent."""

import pytest

from tests.harness.midway import new_app
from workyard import WaitTimeout

app = new_app()


@app.function()
def nap(seconds: int, ctx):
    ctx.sleep(seconds)
    return 60 // seconds


@app.function()
def mapping(inputs: list, ctx, concurrency: int | None = None):
    return [result.output or result.status for result in ctx.map(nap, inputs, concurrency)]


@app.function()
def racing(ctx, count: int | None = None, timeout: int | None = None, ending: str = "abandon", fail: bool = False):
    ids = [ctx.start(nap, {"seconds": seconds}, on_parent_end=ending) for seconds in (6000, 30, 20)]
    try:
        results = ctx.wait(ids, count, timeout)
    except WaitTimeout as late:
        return ["late", *(result.output for result in late.results)]
    assert not fail
    return [result.output for result in results]


def statuses(yard, parent_id):
    return sorted(job.status for job in yard.manager.list(parent_id=parent_id).items)


def test_a_map_keeps_its_order_and_its_concurrency(workyard):
    yard = workyard(app)
    job = yard.start(mapping, {"inputs": [{"seconds": s} for s in (60, 10, 0, 30, 20)], "concurrency": 2})
    assert statuses(yard, job.id) == ["queued"] * 3 + ["waiting"] * 2
    assert yard.finish(job.id).output == [1, 6, "failed", 2, 3]
    assert yard.run(mapping, {"inputs": []}).output == []


def test_a_bad_input_refuses_the_whole_map_and_is_named(workyard):
    yard = workyard(app)
    result = yard.run(mapping, {"inputs": [{"seconds": 1}] * 120 + [{}]})
    assert (result.error.message[:9], statuses(yard, result.id)) == ("Item 120:", [])


@pytest.mark.parametrize(
    ("options", "output"),
    [({"count": 1}, [3]), ({"count": 2}, [2, 3]), ({"count": 9}, [0, 2, 3]), ({"timeout": 25}, ["late", 3])],
)
def test_a_wait_can_end_after_the_first_few_or_at_a_timeout(workyard, options, output):
    assert workyard(app).run(racing, options, crash_everywhere=True).output == output


@pytest.mark.parametrize("fail", [False, True])
@pytest.mark.parametrize(("ending", "others"), [("abandon", "waiting"), ("cancel", "canceled")])
def test_a_child_may_end_with_its_parent(workyard, ending, others, fail):
    yard = workyard(app)
    result = yard.run(racing, {"count": 1, "ending": ending, "fail": fail})
    assert statuses(yard, result.id) == sorted(["completed", others, others])


def test_canceling_a_failed_parent_stops_its_children(workyard):
    yard = workyard(app)
    result = yard.run(racing, {"count": 1, "fail": True})
    assert yard.manager.cancel(result.id).status == "failed"
    assert statuses(yard, result.id) == ["canceled", "canceled", "completed"]
