import json
import threading

import pytest
from pydantic import BaseModel

from tests.harness.api import Api
from tests.harness.model_server import Fault, call, calls, text_of
from workyard import App
from workyard.schemas.errors import Conflict, InvalidInput, NotFound


class Verdict(BaseModel):
    stars: int


@pytest.fixture
def yard(workyard, model_server):
    app, together = App(), threading.Barrier(3)

    @app.tool
    def double(n: int) -> int:
        return 2 * n

    @app.tool(confirm=True)
    def pay() -> str:
        return "paid"

    @app.tool
    def meet(n: int) -> int:
        together.wait(20)
        return n

    app.agent("critic", output=Verdict)
    app.agent("busy", parallel_tools=3)
    return workyard(app, keep_threads=3600, **model_server.settings)


def said(request):
    return [(message["role"], text_of(message)) for message in request.messages[1:]]


def turn(goal, thread="t"):
    return {"goal": goal, "thread": thread}


def test_a_turn_goes_on_from_its_threads_messages_and_no_others(yard, model_server):
    model_server.script(calls(call("double", n=4)), "Eight.", "Hello.", "Still eight.")
    yard.run("agent", turn("Double 4"))
    yard.run("agent", turn("Hi", "another"))
    assert yard.run("agent", turn("Again?")).output == {"answer": "Still eight."}
    expected = [("user", "Double 4"), ("assistant", ""), ("tool", "8"), ("assistant", "Eight."), ("user", "Again?")]
    assert said(model_server.requests[-1]) == expected
    assert [(m.role, m.text) for m in yard.manager.thread("t").messages] == [*expected, ("assistant", "Still eight.")]


def test_turns_run_in_order_and_one_that_does_not_complete_leaves_nothing(yard, model_server):
    model_server.script(calls(call("pay")), Fault(401), "Third.")
    first, second, third = (yard.start("agent", turn(goal)) for goal in ("One", "Two", "Three"))
    assert (first.status, second.waiting.reason, len(model_server.requests)) == ("waiting_confirm", "thread", 1)
    assert yard.manager.thread("t").unfinished == [first.id, second.id, third.id]
    with pytest.raises(Conflict, match="unfinished turn"):
        yard.manager.delete_thread("t")
    yard.manager.cancel(first.id)
    yard.finish(third.id)
    assert said(model_server.requests[-1]) == [("user", "Three")]
    model_server.script("Second.")
    yard.manager.retry(second.id)
    yard.finish(second.id)
    assert [m.text for m in yard.manager.thread("t").messages] == ["Three", "Third.", "Two", "Second."]


def test_a_retried_turn_waits_for_the_turn_that_is_running(yard, model_server):
    model_server.script(Fault(401), calls(call("pay")), "Paid.", "At last.")
    failed, paying = (yard.start("agent", turn(goal)) for goal in ("One", "Two"))
    yard.manager.retry(failed.id)
    yard.work()
    assert yard.manager.status(failed.id).waiting.reason == "thread"
    yard.answer(paying.id, "approve")
    assert yard.finish(failed.id).output == {"answer": "At last."}


def test_a_thread_outlives_its_jobs_until_it_is_deleted(yard, model_server):
    model_server.script("Hello.")
    yard.manager.delete(yard.run("agent", turn("Hi")).id)
    assert len(yard.manager.thread("t").turns) == 1
    with yard._store.redis() as client:
        assert 3500 < client.ttl(yard._store.key("thread", "t")) <= 3600
    yard.manager.delete_thread("t")
    with pytest.raises(NotFound):
        yard.manager.thread("t")
    with pytest.raises(InvalidInput, match="thread's name"):
        yard.manager.start("agent", turn("Hi", ""))


def test_old_turns_give_way_when_a_thread_outgrows_the_window(workyard, model_server):
    yard = workyard(App(), model_context_tokens=2000, **model_server.settings)
    model_server.default = "Noted."
    for number in range(6):
        yard.run("agent", turn(f"Fact {number}. " + "word " * 200))
    text = model_server.requests[-1].text
    assert ("Fact 0" in text, "Fact 4" in text, "are left out" in text) == (False, True, True)


def test_a_message_reaches_the_agent_at_its_next_turn_even_as_it_answers(yard, model_server):
    def answer(request):
        yard.manager.send(job.id, "message", "In French, please")
        return "Paid."

    model_server.script(calls(call("pay")), answer, "Payé.")
    job = yard.start("agent", turn("Pay"))
    yard.send(job.id, "message", "Be brief")
    yard.answer(job.id, "approve")
    assert yard.finish(job.id).output == {"answer": "Payé."}
    assert said(model_server.requests[1])[-2:] == [("tool", "paid"), ("user", "Be brief")]
    users = [m.text for m in yard.manager.thread("t").messages if m.role == "user"]
    assert users == ["Pay", "Be brief", "In French, please"]


def test_an_answer_that_does_not_fit_output_is_sent_back_and_never_completes_a_job(yard, model_server):
    model_server.script({"stars": "many"}, '```json\n{"stars": 4}\n```')
    assert yard.run("critic", {"goal": "Rate it"}).output == {"answer": {"stars": 4}}
    assert "stars" in said(model_server.requests[1])[-1][1]
    model_server.default = "Quite good."
    assert yard.run("critic", {"goal": "Rate it"}).error.code == "MALFORMED_MODEL_REPLY"


def test_parallel_tools_run_at_once_and_each_result_goes_to_its_own_call(yard, model_server):
    model_server.script(calls(call("meet", n=1), call("pay"), call("meet", n=2), call("meet", n=3)), "Done.")
    job = yard.start("busy", {"goal": "Go"})
    yard.answer(job.id, "approve")
    assert model_server.requests[-1].tool_results == ["1", "paid", "2", "3"]


def test_tenants_with_the_same_name_for_a_thread_do_not_share_it(yard, model_server):
    model_server.default = "Hello."
    tokens = {t: yard.manager.create_token(t, role="producer", label=f"tenant:{t}") for t in "ab"}
    with Api(yard.manager) as api:
        for tenant, name in (("a", "t"), ("b", "t"), ("b", "tenant:a/t")):
            api.headers["authorization"] = f"Bearer {tokens[tenant]}"
            yard.finish(api.start_job("agent", turn(f"From {tenant}", name)))
            assert said(model_server.requests[-1]) == [("user", f"From {tenant}")]
            assert "From a" not in json.dumps(api.get(f"/v1/threads/{name}").json()) or tenant == "a"
