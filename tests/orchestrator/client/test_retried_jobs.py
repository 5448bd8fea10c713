"""A job that is retried keeps to its parent's sagas, its key's limits and its schedule's turns."""

import pytest

from workyard import App, Conflict, DefinitionError


@pytest.fixture
def shop(workyard):
    app, ledger, broken = App(builtins=[]), [], {"pay"}

    def do(name):
        if name in broken:
            raise ValueError(f"{name} is down")
        ledger.append(name)

    @app.tool(idempotent=True)
    def release() -> None:
        do("release")

    @app.function()
    def pay(ctx) -> None:
        ctx.once(do, "pay")

    @app.function(key="account", concurrency=1)
    def checkout(saga: bool, ctx, account: str = "a") -> None:
        if saga:
            ctx.compensate(release, {})
        if ctx.wait([ctx.start(pay)])[0].error:
            raise ValueError("not paid")
        ctx.sleep(0 if saga else 60)

    @app.function()
    def report(ctx, text: str = "") -> None:
        do("pay")
        ctx.receive("go")

    yard = workyard(app)
    yard.ledger, yard.broken = ledger, broken
    return yard


@pytest.mark.parametrize(("saga", "skipped"), [(True, 1), (False, 0)])
def test_retry_all_pays_once_and_completes_the_parent(shop, saga, skipped):
    parent = shop.run("checkout", {"saga": saga})
    (child,) = shop.manager.list(parent_id=parent.id).items
    shop.broken.clear()
    assert shop.finish(shop.manager.retry_all(status="failed", rate=1).id).output["skipped"] == skipped
    assert (shop.finish(parent.id).status, shop.ledger.count("pay")) == ("completed", 1)
    with pytest.raises(Conflict, match="work that was undone" if saga else "is completed"):
        shop.manager.retry(child.id)


def test_failed_compensations_wait_for_their_keys_turn(shop):
    shop.broken.add("release")
    failed = shop.run("checkout", {"saga": True})
    assert failed.error.code == "COMPENSATION_FAILED"
    shop.broken.clear()
    busy = shop.start("checkout", {"saga": False})
    shop.manager.retry(failed.id)
    shop.work()
    assert (shop.manager.status(failed.id).waiting.reason, shop.ledger) == ("concurrency", ["pay"])
    shop.finish(busy.id)
    assert (shop.finish(failed.id).error.message.endswith("not paid"), shop.ledger) == (True, ["pay", "release"])


@pytest.mark.parametrize(
    ("overlap", "statuses"), [("skip", ["waiting"] * 2), ("queue", ["waiting", "queued", "queued"])]
)
def test_a_schedules_retried_jobs_count_as_unfinished(shop, overlap, statuses):
    shop.manager.schedule("daily", "report", every=100, overlap=overlap)
    failed = [shop.finish(shop.manager.trigger_schedule("daily").id).id for _ in range(2)]
    shop.broken.clear()
    for job in failed:
        shop.manager.retry(job)
    shop.advance(101)
    assert [job.status for job in shop.manager.list().items[::-1]] == statuses
    shop.manager.send(failed[0], "go")
    shop.work()
    assert shop.manager.status(failed[1]).status == "waiting"


def test_a_triggers_key_gives_its_job_after_the_schedule_has_changed_and_filled_up(shop):
    shop.manager.schedule("daily", "report", every=100, overlap="queue")
    first = shop.manager.trigger_schedule("daily", idempotency_key="k")
    shop.manager.schedule("daily", "report", {"text": "new"}, every=100, overlap="queue")
    for _ in range(100):
        shop.manager.trigger_schedule("daily")
    assert shop.manager.trigger_schedule("daily", idempotency_key="k").id == first.id


def test_a_result_that_can_be_undone_cannot_be_cached():
    with pytest.raises(DefinitionError, match="an undone result would be reused"):
        App().tool(name="create", undo=lambda: None, cache_ttl=60)(lambda: "/data")
