import hashlib
import itertools

import pytest
from pydantic import BaseModel

from tests.harness.model_server import Fault
from workyard import App, Finish
from workyard.schemas.errors import PhaseError, RecoverableError, TransientError


class Empty(BaseModel):
    pass


class Number(BaseModel):
    value: int


@pytest.fixture
def yard_for(workyard, model_server):
    def make(phase):
        app = App(builtins=[])
        app.workflow("ask", state=Empty).phase(phase)
        return workyard(app, **model_server.settings)

    return make


def test_a_call_is_seeded_by_its_job_and_summed_in_its_usage(yard_for, model_server):
    def twice(state, ctx):
        return Finish([ctx.model.complete("Go"), ctx.model.complete("Go")])

    model_server.script("One", "Two")
    yard = yard_for(twice)
    result = yard.run("ask")
    assert result.output == ["One", "Two"]
    assert model_server.requests[0].body["seed"] == int(hashlib.sha256(result.id.encode()).hexdigest(), 16) % 2**31
    usage = yard.manager.status(result.id).usage
    assert (usage.model_calls, usage.input_tokens) == (2, sum(request.tokens for request in model_server.requests))
    called = [event.data for event in yard.manager.events(result.id) if event.type == "model.called"]
    assert [data["text"] for data in called] == ["One", "Two"]
    assert sum(data["output_tokens"] for data in called) == usage.output_tokens > 0


def test_a_phase_that_parks_gets_the_same_reply_even_if_its_prompt_has_changed(yard_for, model_server):
    clock = itertools.count()

    def draft(state, ctx):
        text = ctx.model.complete(f"It is {next(clock)} o'clock")
        return Finish([text, ctx.ask(f"Send {text}?"), ctx.model.complete("Say thanks")])

    model_server.script("First draft", "Thanks")
    yard = yard_for(draft)
    job = yard.answer(yard.start("ask").id, "reply", text="yes")
    assert yard.manager.result(job.id).output == ["First draft", "yes", "Thanks"]
    assert job.usage.model_calls == len(model_server.requests) == 2


def test_calls_made_in_another_order_each_get_their_own_reply(yard_for, model_server):
    orders = iter(["ab", "ba"])

    def gather(state, ctx):
        replies = {prompt: ctx.model.complete(prompt) for prompt in next(orders)}
        ctx.ask("Go on?")
        return Finish(replies)

    model_server.script("A", "B")
    yard = yard_for(gather)
    job = yard.answer(yard.start("ask").id, "reply", text="yes")
    assert yard.manager.result(job.id).output == {"a": "A", "b": "B"}


def test_a_fault_that_the_phase_caught_before_parking_is_raised_again(yard_for, model_server):
    def fall_back(state, ctx):
        try:
            return Finish(ctx.model.complete("Go"))
        except TransientError:
            return Finish(ctx.ask("The model is down. What do you say?"))

    model_server.script(Fault(503), "Back")
    yard = yard_for(fall_back)
    job = yard.answer(yard.start("ask").id, "reply", text="Mine")
    assert yard.manager.result(job.id).output == "Mine"


def test_a_retry_repeats_only_the_call_that_failed_and_waits_as_it_was_told(yard_for, model_server):
    def twice(state, ctx):
        return Finish([ctx.model.complete("a"), ctx.model.complete("b")])

    model_server.script("A", Fault(429, headers={"Retry-After": "600"}), "B")
    yard = yard_for(twice)
    job = yard.start("ask")
    yard.advance(400)
    assert len(model_server.requests) == 2
    assert yard.finish(job.id).output == ["A", "B"]


def test_a_rollback_asks_the_model_anew(yard_for, model_server):
    def even(state, ctx):
        number = ctx.model.structured(Number, "An even number").value
        if number % 2:
            raise RecoverableError("Odd")
        return Finish([number, ctx.ask("Good?")])

    model_server.script("what?", "what?", {"value": 1}, {"value": 2})
    yard = yard_for(even)
    job = yard.answer(yard.start("ask").id, "reply", text="yes")
    assert yard.manager.result(job.id).output == [2, "yes"]
    assert len({request.text for request in model_server.requests}) == 4


@pytest.mark.parametrize("faults", [[Fault(503)], ["what?", "what?"]], ids=["transient", "malformed"])
def test_a_fault_that_the_phase_reports_and_raises_again_is_not_replayed(yard_for, model_server, faults):
    def report(state, ctx):
        try:
            return Finish(ctx.model.structured(Number, "A number").value)
        except PhaseError:
            ctx.ask("The model failed. Go on?")
            raise

    model_server.script(*faults, {"value": 2})
    yard = yard_for(report)
    job = yard.answer(yard.start("ask").id, "reply", text="yes")
    assert yard.finish(job.id).output == 2
    assert len(yard.manager.errors(job.id)) == 1


@pytest.mark.parametrize("faults", [[Fault(503)], ["what?", "what?"]], ids=["transient", "malformed"])
def test_a_fault_in_a_handler_does_not_repeat_the_tool_call_that_was_handled(workyard, model_server, faults):
    app, ran = App(builtins=[]), []

    @app.tool
    def pay() -> None:
        ran.append("pay")
        raise ValueError("Half done")

    @app.workflow("ask", state=Empty).phase
    def explain(state, ctx):
        try:
            ctx.call_tool("pay")
        except PhaseError:
            return Finish(ctx.model.structured(Number, "How much was paid?").value)

    model_server.script(*faults, {"value": 2})
    assert workyard(app, **model_server.settings).run("ask").output == 2
    assert ran == ["pay"]
