import pytest

from examples.refunds import app


@pytest.fixture
def yard(workyard):
    return workyard(app)


def logged(yard, job_id):
    return [event.data["message"] for event in yard.manager.events(job_id) if event.type == "tool.log"]


def test_a_small_refund_goes_through_while_a_large_one_awaits_approval(yard):
    large = yard.start("refund", {"order_id": "A-1002"})
    assert large.question.args == {"customer": "ada@example.com", "cents": 24900}
    assert yard.run("refund", {"order_id": "A-1001"}).output == "We have refunded $19.00 for order A-1001."
    assert logged(yard, large.id) == []

    yard.answer(large.id, "approve", args=large.question.args | {"cents": 10000})
    assert yard.finish(large.id).output == "We have refunded $100.00 for order A-1002."
    assert logged(yard, large.id) == ["Paying", "Sending"]


def test_a_rejected_refund_pays_nothing_and_passes_on_a_persons_words(yard):
    job = yard.start("refund", {"order_id": "A-1002"})
    assert yard.answer(job.id, "reject").status == "waiting_input"
    yard.answer(job.id, "reply", text="Please return the item first.")
    assert yard.finish(job.id).output == "Please return the item first."
    assert logged(yard, job.id) == ["Sending"]


def test_an_unknown_order_is_named(yard):
    assert yard.run("refund", {"order_id": "B-1"}).error.message == "There is no order 'B-1'."
