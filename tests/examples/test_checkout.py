"""The order saga. Every order ends shipped and charged once, or made whole."""

import os
import signal
from datetime import UTC, datetime, timedelta

import pytest

from examples.checkout import app, history
from workyard import Conflict, TransientError

ORDER = {"order": "A-1", "cents": 4200}
SHIPPED = ["reserve", "charge", "ship"]
REFUNDED = ["reserve", "charge", "refund", "release"]
MONDAY = datetime(2024, 1, 1, tzinfo=UTC)


@pytest.fixture(autouse=True)
def shop(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_DB", str(tmp_path / "shop.db"))


@pytest.fixture
def yard(workyard):
    return workyard(app, now=MONDAY, crash_everywhere=True)


def test_a_signal_may_come_before_the_job_has_begun(yard):
    job = yard.manager.start("checkout", ORDER)
    yard.manager.send(job.id, "paid", {"ref": "early"})
    assert (yard.finish(job.id).output["ref"], history("A-1")) == ("early", SHIPPED)


def test_a_signal_may_come_after_two_days(yard):
    yard.start("checkout", ORDER, idempotency_key="A-1")
    yard.advance(2 * 86400)
    job = yard.send(yard.manager.find("A-1").id, "paid", {"ref": "x"})
    at = datetime.fromisoformat(yard.finish(job.id).output["at"])
    assert timedelta(0) <= at - MONDAY - timedelta(days=2, hours=1) < timedelta(minutes=1)
    assert history("A-1") == SHIPPED


def test_a_signal_that_comes_twice_ships_once(yard):
    job = yard.start("checkout", ORDER)
    for ref, key in [("x", "event-1"), ("x", "event-1"), ("y", "event-2")]:
        yard.send(job.id, "paid", {"ref": ref}, key)
    assert (yard.finish(job.id).output["ref"], history("A-1")) == ("x", SHIPPED)


def test_without_a_signal_the_order_is_undone_and_a_late_one_is_refused(yard):
    result = yard.run("checkout", ORDER)
    assert (result.error.code, history("A-1"), (yard.now - MONDAY).days) == ("WAIT_TIMEOUT", REFUNDED, 3)
    with pytest.raises(Conflict, match="failed"):
        yard.send(result.id, "paid", {"ref": "late"})


def test_a_declined_card_is_tried_once_and_the_stock_is_released(yard):
    result = yard.run("checkout", ORDER | {"cents": 10**6})
    assert ("CardDeclined" in result.error.message, history("A-1")) == (True, ["reserve", "release"])
    started = [event.data["tool"] for event in yard.manager.events(result.id) if event.type == "tool.started"]
    assert started == ["reserve", "charge", "refund", "release"]


def test_a_carrier_that_stays_down_undoes_the_order(yard):
    def down(order):
        raise TransientError("503")

    yard.fake_tool("ship", down)
    job = yard.start("checkout", ORDER)
    yard.send(job.id, "paid", {"ref": "x"})
    assert (yard.finish(job.id).status, history("A-1")) == ("failed", REFUNDED)


@pytest.mark.slow
@pytest.mark.parametrize("crash", [False, True], ids=["alive", "crashed"])
def test_a_cancel_at_each_point_leaves_the_order_whole(workyard, crash):
    """Before each of the engine's writes in turn, with or without the loss of the worker at that moment."""
    yard, seen = workyard(app), set()
    run = yard._store.run

    def cancel_at_point(script, **arguments):
        nonlocal left
        if "token" in arguments and (left := left - 1) == 0:
            yard.manager.cancel(job.id)
            if crash:
                run("workers/abandon", steps=[{"job": job.id, "token": arguments["token"]}], leases=[], reason="crash")
        return run(script, **arguments)

    yard._store.run = cancel_at_point
    for point in range(1, 100):
        left, job = point, yard.manager.start("checkout", ORDER | {"order": str(point)})
        yard.manager.send(job.id, "paid", {"ref": "x"})
        if yard.finish(job.id).status == "completed":
            break
        seen.add(" ".join(history(str(point))))
    assert left > 0
    assert seen == {"", "reserve release", " ".join(REFUNDED), "reserve charge ship recall refund release"}


@pytest.mark.slow
def test_a_worker_killed_during_compensation_leaves_the_order_whole(fleet, ledger):
    served = fleet("tests.apps.gated_checkout:app", lease=2)
    first = served.worker()
    job = served.manager.start("checkout", ORDER)
    served.wait_for_status(job.id, "waiting", 10)
    served.manager.cancel(job.id)
    os.kill(ledger.wait_for("refund")["pid"], signal.SIGKILL)
    ledger.wait_for("refund", 2)
    first.kill()
    assert served.manager.status(job.id).status == "compensating"
    ledger.open_gate("refund")
    served.worker()
    assert (served.manager.result(job.id).status, history("A-1")) == ("canceled", REFUNDED)
    assert len({entry["key"] for entry in ledger.read("refund")}) == len(ledger.read("release")) == 1
