import asyncio
import threading

import pytest
from pydantic import BaseModel
from pydantic_ai import Agent, DeferredToolRequests, RunContext
from pydantic_ai.capabilities import Hooks
from pydantic_ai.external_events import wait_for_external_event
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from tests.harness.model_server import KEY, Fault, Pieces, call, calls
from workyard import App, Price
from workyard.schemas.errors import DefinitionError, InvalidInput


class Customer(BaseModel):
    name: str


class Verdict(BaseModel):
    stars: int


@pytest.fixture
def model(model_server):
    provider = OpenAIProvider(base_url=model_server.url, api_key=KEY)
    provider.client.max_retries = 0
    return OpenAIChatModel("scripted", provider=provider)


@pytest.fixture
def app():
    app = App(builtins=[])
    app.model("openai:scripted", price=Price(input=1, output=1))

    @app.tool(confirm=True)
    def pay(amount: int) -> str:
        return f"paid {amount}"

    return app


def test_a_park_repeats_no_request_and_no_tool_even_one_that_was_still_running(workyard, app, model, model_server):
    agent, ran = Agent(model, deps_type=Customer, tools=app.pydantic_tools()), []

    @agent.tool
    async def slow(run: RunContext[Customer]) -> str:
        ran.append(run.deps.name)
        await asyncio.sleep(0.3)
        return run.deps.name

    app.pydantic_agent("clerk", agent)
    yard = workyard(app)
    model_server.script(calls(call("slow"), call("pay", amount=5), text="One moment."), "Paid for Ada.")
    job = yard.start("clerk", {"goal": "Pay", "deps": {"name": "Ada"}})
    before = next(yard.manager.stream(job.id))
    job = yard.answer(job.id, "approve")
    assert yard.finish(job.id).output == {"answer": "Paid for Ada."}
    assert (ran, model_server.requests[1].tool_results) == (["Ada"], ["Ada", "paid 5"])
    rest = next(yard.manager.stream(job.id, after=before.id))
    assert (before.text, rest.text, rest.reset) == ("One moment.", "\n\nPaid for Ada.", False)
    assert (job.usage.model_calls, job.usage.input_tokens) == (2, sum(r.tokens for r in model_server.requests))
    assert job.usage.cost > 0
    with pytest.raises(InvalidInput, match="deps"):
        yard.manager.start("clerk", {"goal": "Pay"})


@pytest.mark.parametrize("stream", [True, False])
def test_a_typed_answer_is_the_same_after_a_crash_at_any_call(workyard, app, model, model_server, stream):
    agent = Agent(model, output_type=Verdict)
    agent.tool_plain(lambda: "Good", name="read")
    app.pydantic_agent("critic", agent, stream=stream)
    model_server.script(calls(call("read"), call("read")), calls(call("final_result", stars=4)))
    assert workyard(app).run("critic", {"goal": "Rate"}, crash_everywhere=True).output == {"answer": {"stars": 4}}
    assert len(model_server.requests) == 2


def test_its_model_is_retried_paused_and_held_to_max_cost_as_ours_is(workyard, app, model, model_server):
    app.pydantic_agent("chat", Agent(model))
    yard = workyard(app)
    model_server.script(Fault(503), *[Fault(429, headers={"retry-after": "30"})] * 5, "Done.", Fault(401))
    result = yard.run("chat", {"goal": "Hi"})
    assert (result.status, len(yard.manager.errors(result.id))) == ("completed", 1)
    assert yard.run("chat", {"goal": "Hi"}).error.code == "AUTHENTICATION_FAILURE"
    assert yard.run("chat", {"goal": "Hi"}, max_cost=1e-6).error.code == "COST_BUDGET_EXCEEDED"


def test_a_retry_runs_only_the_tool_that_failed(workyard, app, model, model_server):
    agent, ran = Agent(model), []

    @agent.tool_plain
    def work(name: str) -> str:
        ran.append(name)
        if ran.count("bad") == 1 and name == "bad":
            raise RuntimeError("Boom")
        return name

    app.pydantic_agent("worker", agent)
    yard = workyard(app)
    model_server.script(calls(call("work", name="good"), call("work", name="bad")), "Done.")
    failed = yard.run("worker", {"goal": "Go"})
    yard.manager.retry(failed.id)
    assert ("Boom" in failed.error.message, yard.finish(failed.id).status) == (True, "completed")
    assert (sorted(ran), model_server.requests[1].tool_results) == (["bad", "bad", "good"], ["good", "bad"])


def test_an_external_event_is_a_signal(workyard, app, model, model_server):
    tokens, heard, hooks = [], [], Hooks()

    async def ask(token):
        tokens.append(token)

    @hooks.on.before_run
    async def wait(run):
        heard.append(await wait_for_external_event("go", ask=ask))

    app.pydantic_agent("patient", Agent(model, capabilities=[hooks]))
    yard = workyard(app)
    model_server.script("Done.")
    job = yard.start("patient", {"goal": "Go"})
    assert (yard.send(job.id, tokens[0], {"ok": True}).status, len(tokens), heard) == ("completed", 1, [{"ok": True}])


def test_calls_that_are_left_to_someone_else_do_not_complete_the_job(workyard, app, model, model_server):
    agent = Agent(model, output_type=[str, DeferredToolRequests])
    agent.tool_plain(lambda: "gone", name="purge", requires_approval=True)
    app.pydantic_agent("careful", agent)
    model_server.script(calls(call("purge")))
    assert workyard(app).run("careful", {"goal": "Go"}).error.code == "DEFERRED_TOOL_CALLS"


def test_deps_that_are_not_json_need_a_function(workyard, app, model, model_server):
    agent = Agent(model, deps_type=threading.Event)
    with pytest.raises(DefinitionError, match="Pass deps="):
        app.pydantic_agent("chat", agent)
    app.pydantic_agent("chat", agent, deps=lambda ctx: threading.Event())
    model_server.script("Hello.")
    assert workyard(app).run("chat", {"goal": "Hi"}).output == {"answer": "Hello."}


class Line(BaseModel):
    price: int


class Cart(BaseModel):
    lines: list[Line] = []
    total: int = 0


def test_what_tools_change_in_deps_is_still_there_after_a_wait(workyard, app, model, model_server):
    agent = Agent(model, deps_type=Cart, tools=app.pydantic_tools())

    @agent.tool
    async def add(run: RunContext[Cart], price: int) -> None:
        await asyncio.sleep(price / 1000)
        run.deps.lines.append(Line(price=price))
        run.deps.total += price

    @agent.tool
    def total(run: RunContext[Cart]) -> str:
        return f"{run.deps.total} {sum(line.price for line in run.deps.lines)}"

    app.pydantic_agent("shop", agent)
    yard = workyard(app)
    adding = calls(call("add", price=40), call("add", price=2))
    model_server.script(adding, calls(call("pay", amount=1)), calls(call("total")), lambda r: r.tool_results[-1])
    job = yard.answer(yard.start("shop", {"goal": "Buy", "deps": {}}).id, "approve")
    assert yard.finish(job.id).output == {"answer": "42 42"}


def test_an_agent_that_a_tool_runs_is_recorded_and_counted_too(workyard, app, model, model_server):
    inner, outer, mails = Agent(model, tools=app.pydantic_tools()), Agent(model), []
    inner.tool_plain(lambda: mails.append(1), name="mail")

    @outer.tool_plain
    async def delegate() -> str:
        return (await inner.run("Pay")).output

    app.pydantic_agent("boss", outer)
    yard = workyard(app)
    turn = [calls(call("delegate")), calls(call("mail")), calls(call("pay", amount=1)), "Paid."]
    model_server.script(*turn, *turn, "Done.")
    job = yard.start("boss", {"goal": "Go"})
    job = [yard.answer(job.id, "approve") for _ in range(2)][-1]
    assert (job.status, job.usage.model_calls, len(model_server.requests), mails) == ("completed", 9, 9, [1, 1])


def test_a_reply_that_breaks_off_or_does_not_fit_is_asked_for_again(workyard, app, model, model_server):
    app.pydantic_agent("chat", Agent(model))
    app.pydantic_agent("critic", Agent(model, output_type=Verdict))
    yard = workyard(app)
    bad, good = (calls(call("final_result", stars=stars)) for stars in ("many", 4))
    model_server.script(Pieces(["1", None]), "1000", bad, bad, good)
    assert yard.run("chat", {"goal": "Hi"}).output == {"answer": "1000"}
    yard.manager.retry(job_id := yard.run("critic", {"goal": "Rate"}).id)
    assert yard.finish(job_id).output == {"answer": {"stars": 4}}


def test_a_fallback_model_costs_what_the_one_that_answered_does(workyard, app, model, model_server):
    app.model("openai:dear", price=Price(input=1e6, output=0))
    app.pydantic_agent("chat", Agent(FallbackModel(model, OpenAIChatModel("dear", provider=model.provider))))
    yard = workyard(app)
    model_server.script(Fault(500), "Hello.")
    usage = yard.manager.status(yard.run("chat", {"goal": "Hi"}, max_cost=1000).id).usage
    assert usage.cost == usage.input_tokens
