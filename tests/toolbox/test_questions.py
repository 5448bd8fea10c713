from typing import Annotated

import pytest
from pydantic import AfterValidator

from workyard import Conflict, InvalidInput


def test_a_lock_question_names_the_holder_and_needs_no_answer(bench):
    bench.add("screen", capacity=1, confirm=lambda tag: tag == "holder")
    holder, silent, patient = bench.call("screen", tag="holder"), bench.call("screen"), bench.call("screen")
    question = bench.question(silent)
    assert (question.type, question.choices) == ("lock", ["wait", "cancel", "stop_other"])
    assert ([named.job_id for named in question.holders], question.expires_at) == ([holder], None)
    assert bench.answer(patient, "wait").status == "waiting_lock"
    bench.answer(holder, "approve")
    assert bench.status(silent) == bench.status(patient) == "completed"


def test_stop_other_cancels_the_oldest_holder_and_goes_first(bench):
    bench.add("song", capacity=2, confirm=True)
    oldest, newer, earlier, urgent = (bench.call("song") for _ in range(4))
    assert bench.answer(urgent, "stop_other").status == "waiting_confirm"
    assert [bench.status(job) for job in (oldest, newer, earlier)] == ["canceled", "waiting_confirm", "waiting_lock"]
    assert urgent in bench.error(oldest).message


def test_stop_other_cancels_nobody_if_the_named_holder_has_let_go(bench):
    bench.add("screen", capacity=1, confirm=True)
    named, successor, late = (bench.call("screen") for _ in range(3))
    bench.answer(named, "approve")
    asked_again = bench.answer(late, "stop_other").question
    assert (bench.status(named), bench.status(successor)) == ("completed", "waiting_confirm")
    assert [holder.job_id for holder in asked_again.holders] == [successor]


def test_a_tool_that_is_not_preemptible_cannot_be_stopped(bench):
    bench.add("flash", capacity=1, confirm=True, preemptible=False)
    bench.call("flash")
    with pytest.raises(InvalidInput, match="Answer wait or cancel"):
        bench.reply(bench.call("flash"), "stop_other")


def test_edited_arguments_are_validated_and_then_run(bench):
    def even(number):
        assert number % 2 == 0, "it is odd"
        return number

    @bench.app.tool(confirm=True, capacity=1)
    def halve(number: Annotated[int, AfterValidator(even)]) -> int:
        return number // 2

    job = bench.call("halve", number=100)
    with pytest.raises(InvalidInput, match="at 'number'"):
        bench.reply(job, "approve", args={"number": "many"})
    asked_again = bench.answer(job, "approve", args={"number": 7}).question  # only the worker has the validator
    assert "it is odd" in asked_again.prompt
    assert asked_again.args == {"number": 100}
    bench.answer(job, "approve", args={"number": 8})
    assert (bench.output(job), bench.leftovers()) == (4, [])


def test_an_edit_that_changes_the_key_waits_for_the_new_key(bench):
    bench.add("pay", confirm=True, lock_key=lambda key: key)
    holder, edited = bench.call("pay", key="ada"), bench.call("pay", key="bob")
    assert bench.answer(edited, "approve", args={"key": "ada", "tag": "edited"}).status == "waiting_lock"
    bench.answer(holder, "approve")
    assert (bench.ran, bench.leftovers()) == (["pay", "edited"], [])


def test_a_rejection_cancels_the_job_and_a_retry_asks_again(bench):
    bench.add("pay", confirm=True)
    job = bench.call("pay")
    assert bench.answer(job, "reject", by="ada", text="No.").error.message == "The call to pay was rejected by ada: No."
    bench.retry(job)
    assert (bench.question(job).type, bench.ran) == ("confirm", [])


def test_asking_first_leaves_the_slot_free(bench):
    bench.add("pay", capacity=1, confirm=True, hold_while_confirming=False)
    first, second = bench.call("pay"), bench.call("pay")
    assert bench.leftovers() == []
    assert bench.answer(second, "approve").status == bench.answer(first, "approve").status == "completed"


@pytest.mark.parametrize(
    ("options", "seconds"),
    [({"capacity": 1}, 15 * 60), ({}, 24 * 3600), ({"capacity": 1, "confirm_timeout": 7200}, 7200)],
)
def test_a_question_expires_sooner_while_it_holds_a_slot(bench, options, seconds):
    bench.add("pay", confirm=True, **options)
    job = bench.call("pay")
    question = bench.question(job)
    bench.advance(seconds - 60)
    assert bench.status(job) == "waiting_confirm"
    bench._store.skew += 61  # no reconciler has seen it yet
    with pytest.raises(Conflict):
        bench.manager.answer(job, question.id, "approve")
    bench.advance(0)
    assert (bench.error(job).code, bench.ran, bench.leftovers()) == ("QUESTION_EXPIRED", [], [])


def test_ask_returns_each_reply_and_can_be_canceled(bench):
    def interview(ctx):
        return [ctx.ask("Who?"), ctx.ask("Where?")]

    job = bench.phase(interview)
    assert (bench.status(job), bench.question(job).choices) == ("waiting_input", ["reply", "cancel"])
    with pytest.raises(InvalidInput, match="needs `text`"):
        bench.reply(job, "reply")
    assert bench.answer(job, "reply", text='"Ada" {x}').question.prompt == "Where?"
    bench.answer(job, "reply", text="東京")
    assert bench.output(job) == ['"Ada" {x}', "東京"]
    assert bench.answer(bench.phase(interview), "cancel").status == "canceled"
