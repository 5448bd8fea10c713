"""Ordinary code in a node or a tool gives the same result when a wait, a retry or a deploy makes it run again."""

import asyncio
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypedDict

import pytest
from langchain_core.output_parsers import StrOutputParser
from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph
from langgraph.types import RetryPolicy, interrupt
from pydantic_ai import Agent, RunContext

from tests.harness.model_server import KEY, call, calls
from tests.harness.stepped import RealYard
from tests.workers.kinds.agents.adapters.test_graph import Log, chain, reply
from tests.workers.kinds.agents.adapters.test_pydantic_agent import model  # noqa: F401
from workyard import App, Price, current_context


@pytest.fixture
def app():
    app = App(builtins=[])
    app.model("openai:scripted", price=Price(input=1, output=1000))
    app.sent = []

    @app.tool(confirm=True)
    def pay(amount: int) -> str:
        return f"paid {amount}"

    @app.tool()
    def send(text: str) -> None:
        app.sent.append(text)

    return app


@pytest.fixture
def chat(model_server):
    numbers = itertools.count(1)
    model_server.default = lambda request: f"letter {next(numbers)}"
    return ChatOpenAI(model="scripted", base_url=model_server.url, api_key=KEY, max_retries=0)


@pytest.fixture
def llm(model):  # noqa: F811
    return model


async def paying_both():
    payments = (current_context().aio.call_tool("pay", {"amount": n}) for n in (1, 2))
    return list(map(str, await asyncio.gather(*payments, return_exceptions=True)))


def approving_all(yard, job):
    while job.status == "waiting_confirm":
        job = yard.answer(job.id, "approve")
    return yard.finish(job.id)


@pytest.mark.parametrize("nested", [False, True])
def test_a_node_cannot_take_a_wait_for_a_result(workyard, app, nested):
    async def node(state):
        return {"log": await paying_both()}

    async def outer(state):
        return await chain(inner=node).compile().ainvoke(state)

    app.graph("flow", chain(a=outer if nested else node))
    yard = workyard(app)
    assert approving_all(yard, yard.start("flow", {"log": []})).output == {"log": ["paid 1", "paid 2"]}


def test_nor_can_an_agents_tool(workyard, app, llm, model_server):
    app.pydantic_agent("clerk", Agent(llm, tools=[paying_both]))
    model_server.script(calls(call("paying_both")), "Done.")
    yard = workyard(app)
    approving_all(yard, yard.start("clerk", {"goal": "Pay"}))
    assert model_server.requests[1].tool_results == ['["paid 1","paid 2"]']


def test_agents_that_a_tool_runs_side_by_side_keep_their_own_replies(workyard, app, llm, model_server):
    helper, bo_is_done = Agent(llm), threading.Event()

    async def letter(who):
        return (await helper.run(f"polish {(await helper.run(f'draft {who}')).output}")).output

    async def letters() -> str:
        written = await asyncio.gather(letter("Ann"), letter("Bo"))
        await current_context().aio.call_tool("pay", {"amount": 1})
        return ", ".join(written)

    def answer(request):
        if request.tool_results or request.text == "Go":
            return request.tool_results[0] if request.tool_results else calls(call("letters"))
        if request.text == "draft Ann":
            bo_is_done.wait(30)
        elif "polish" in request.text:
            bo_is_done.set()
        return request.text

    model_server.default = answer
    app.pydantic_agent("boss", Agent(llm, tools=[letters]))
    yard = workyard(app)
    result = approving_all(yard, yard.start("boss", {"goal": "Go"}))
    assert (result.output["answer"], len(model_server.requests)) == ("polish draft Ann, polish draft Bo", 6)


async def from_events(runnable):
    events = runnable.astream_events("Write", version="v2")
    return "".join([event["data"]["chunk"].text async for event in events if event["event"] == "on_chat_model_stream"])


READERS = {
    "events": from_events,
    "a chain's events": lambda chat: from_events(chat | StrOutputParser()),
    "version 3": lambda chat: asyncio.to_thread(lambda: "".join(chat.stream_events("Write", version="v3").text)),
    "options": lambda chat: asyncio.to_thread(lambda: "".join(c.text for c in chat.stream("Write", stream_usage=True))),
}


@pytest.mark.filterwarnings("ignore::langchain_core._api.LangChainBetaWarning")
@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("way", READERS)
def test_a_node_reads_the_same_text_from_a_stream_after_a_wait(workyard, app, chat, way, stream):
    async def node(state):
        text = await READERS[way](chat)
        return {"log": [text, interrupt(f"Send {text}?")]}

    app.graph("flow", chain(a=node), stream=stream)
    yard = workyard(app)
    assert reply(yard, job := yard.start("flow", {"log": []}), "yes") == ["Send letter 1?"]
    assert yard.finish(job.id).output == {"log": ["letter 1", "yes"]}


def test_a_reply_that_a_person_was_shown_stands_though_its_prompt_changes(workyard, app, chat):
    clock = itertools.count()

    def node(state):
        text = chat.invoke(f"It is {next(clock)} o'clock. Write").text
        return {"log": [text, interrupt(f"Publish {text}?")]}

    app.graph("flow", chain(a=node))
    yard = workyard(app)
    reply(yard, job := yard.start("flow", {"log": []}), "yes")
    result = yard.finish(job.id)
    assert (result.output, "The earlier call stands" in result.notes[0]) == ({"log": ["letter 1", "yes"]}, True)


def test_model_calls_in_a_nodes_thread_pool_are_recorded_and_counted(workyard, app, chat, model_server):
    def node(state):
        texts = [message.text for message in pool.map(chat.invoke, ["To Ann", "To Bo"])]
        return {"log": [*texts, interrupt(f"Send {texts}?")]}

    app.graph("flow", chain(a=node))
    yard = workyard(app)
    with ThreadPoolExecutor(1) as pool:
        reply(yard, job := yard.start("flow", {"log": []}), "yes")
        assert yard.finish(job.id).output == {"log": ["letter 1", "letter 2", "yes"]}
        assert pool.submit(chat.invoke, "To Ann").result().text == "letter 3"  # the thread has forgotten the job
    assert yard.manager.status(job.id).usage.cost > 0


def test_a_thread_that_outlives_the_job_can_still_call_a_model(workyard, app, chat):
    ended, left_running = threading.Event(), []

    def node(state):
        left_running.append(pool.submit(lambda: ended.wait(30) and chat.invoke("Remember").text))

    app.graph("flow", chain(a=node))
    with ThreadPoolExecutor(1) as pool:
        assert workyard(app).run("flow", {"log": []}).status == "completed"
        ended.set()
        assert left_running[0].result() == "letter 1"


def test_a_nodes_retry_asks_its_model_again_and_repeats_no_finished_call(workyard, app, chat):
    failing = ["after the reply", "after the call"]

    def node(state):
        text = chat.invoke("Write").text
        if len(failing) == 2:
            raise ConnectionError(failing.pop(0))
        current_context().call_tool("send", {"text": text})
        if failing:
            raise ConnectionError(failing.pop(0))
        return {"log": [text, interrupt("Close it?")]}

    policy = RetryPolicy(initial_interval=0, jitter=False)
    app.graph("flow", StateGraph(Log).add_node("a", node, retry_policy=policy).add_edge(START, "a"))
    yard = workyard(app)
    reply(yard, job := yard.start("flow", {"log": []}), "yes")
    assert (yard.finish(job.id).output, app.sent) == ({"log": ["letter 2", "yes"]}, ["letter 2"])


def test_no_call_is_made_whose_max_tokens_the_budget_does_not_cover(workyard, app, chat, llm, model_server):
    limited = chat.model_copy(update={"max_tokens": 1000})
    app.graph("flow", chain(a=lambda state: {"log": [limited.invoke("Write").text]}))
    app.pydantic_agent("clerk", Agent(llm, model_settings={"max_tokens": 1000}))
    yard = workyard(app)
    for kind, given in (("flow", {"log": []}), ("clerk", {"goal": "Write"})):
        assert yard.run(kind, given, max_cost=0.5).error.code == "COST_BUDGET_EXCEEDED"
    assert model_server.requests == []
    assert yard.run("flow", {"log": []}, max_cost=1.5).status == "completed"


def test_a_subgraph_that_cannot_be_saved_says_so(workyard, app):
    app.graph("flow", chain(a=chain(b=lambda state: {"log": ["b"]}).compile(checkpointer=False)))
    assert workyard(app).run("flow", {"log": []}).error.code == "UNSUPPORTED_GRAPH"


def test_a_renamed_key_of_the_state_stops_the_job(server):
    def release(key):
        app, state = App(builtins=[]), TypedDict("State", {key: int, "charged": int}, total=False)
        nodes = [("price", lambda _: {key: 4200}), ("ask", lambda _: interrupt("Go?") and None)]
        nodes.append(("charge", lambda values: {"charged": values.get(key, 0)}))
        app.graph("flow", StateGraph(state).add_sequence(nodes).add_edge(START, "price"))
        return RealYard(app, server)

    with release("cents") as yard:
        job = yard.start("flow")
    with release("amount") as yard:
        reply(yard, job, "yes")
        error = yard.finish(job.id).error
        assert (error.code, '"cents"' in error.message) == ("DEFINITION_CHANGED", True)
    with release("cents") as yard:
        yard.manager.retry(job.id)
        assert yard.finish(job.id).output["charged"] == 4200


def test_a_deploy_that_turns_streaming_off_repeats_nothing(server, app, llm, model_server):
    def release(stream):
        app.workflows.pop("clerk", None)
        app.pydantic_agent("clerk", Agent(llm, tools=app.pydantic_tools()), stream=stream)
        return RealYard(app, server)

    model_server.script(calls(call("send", text="Hi")), calls(call("pay", amount=5)), "Done.")
    with release(stream=True) as yard:
        job = yard.start("clerk", {"goal": "Go"})
    with release(stream=False) as yard:
        assert (approving_all(yard, job).output, app.sent) == ({"answer": "Done."}, ["Hi"])


@dataclass
class Basket:
    items: list[str] = field(default_factory=list)


def test_a_change_to_deps_that_may_have_been_made_twice_is_noted(workyard, app, llm, model_server):
    noting, bought = threading.Event(), threading.Event()

    async def note(run: RunContext[Basket]) -> None:
        noting.set()
        await asyncio.to_thread(bought.wait, 30)
        run.deps.items.append("note")

    async def buy(run: RunContext[Basket]) -> None:
        await asyncio.to_thread(noting.wait, 30)
        run.deps.items.append("buy")
        bought.set()
        await current_context().aio.call_tool("pay", {"amount": 1})

    app.pydantic_agent("clerk", Agent(llm, deps_type=Basket, tools=[note, buy]))
    model_server.script(calls(call("note"), call("buy")), "Done.")
    yard = workyard(app)
    assert "deps.items" in approving_all(yard, yard.start("clerk", {"goal": "Go", "deps": {}})).notes[0]


def test_a_tool_that_runs_again_sees_what_a_finished_one_beside_it_had_changed(workyard, app, llm, model_server):
    noted, seen = threading.Event(), []

    async def buy(run: RunContext[Basket]) -> None:
        seen.append(list(run.deps.items))
        await asyncio.to_thread(noted.wait, 30)
        await current_context().aio.call_tool("pay", {"amount": 1})

    async def note(run: RunContext[Basket]) -> None:
        run.deps.items.append("note")
        noted.set()

    app.pydantic_agent("clerk", Agent(llm, deps_type=Basket, tools=[buy, note]))
    model_server.script(calls(call("buy"), call("note")), "Done.")
    yard = workyard(app)
    assert (approving_all(yard, yard.start("clerk", {"goal": "Go", "deps": {}})).status, seen[-1]) == (
        "completed",
        ["note"],
    )
