import functools
import operator
import threading
from typing import Annotated, TypedDict

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ToolCallLimitMiddleware
from langchain_core.messages import AIMessageChunk
from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph
from langgraph.types import Send, interrupt
from pydantic import BaseModel

from tests.harness.model_server import KEY, Fault, Pieces, Raw, call, calls
from workyard import App, Price, TransientError, current_context
from workyard.schemas.errors import DefinitionError, InvalidInput


class Log(TypedDict):
    log: Annotated[list, operator.add]


def chain(**nodes):
    return StateGraph(Log).add_sequence(list(nodes.items())).add_edge(START, next(iter(nodes)))


def side_by_side(**nodes):
    builder = StateGraph(Log)
    for name, node in nodes.items():
        builder.add_node(name, node).add_edge(START, name)
    return builder


def saying(word):
    return lambda state: {"log": [word() if callable(word) else word]}


@pytest.fixture
def yard_of(workyard):
    def make(builder, app=None, **settings):
        app = app or App(builtins=[])
        app.graph("flow", builder)
        return workyard(app, **settings)

    return make


def reply(yard, job, *texts):
    prompts = []
    for text in texts:
        prompts.append(yard.manager.status(job.id).question.prompt)
        yard.answer(job.id, "reply", text=text)
    return prompts


def test_the_input_and_the_output_are_the_graphs(yard_of):
    async def second(state):
        return {"log": ["b"]}

    yard = yard_of(chain(a=saying("a"), b=second))
    result = yard.run("flow", {"log": ["in"]})
    assert result.output == {"log": ["in", "a", "b"]}
    with pytest.raises(InvalidInput, match="lgo"):
        yard.manager.start("flow", {"lgo": []})


def test_a_state_that_is_a_model_checks_the_input_and_keeps_its_types(yard_of):
    builder = StateGraph(Order).add_node("a", lambda order: {"line": Line(count=order.line.count + 1)})
    yard = yard_of(builder.add_node("b", lambda o: {"total": o.line.count}).add_edge(START, "a").add_edge("a", "b"))
    assert yard.run("flow", {"line": {"count": 1}}).output == {"line": {"count": 2}, "total": 2}
    with pytest.raises(InvalidInput):
        yard.manager.start("flow", {"line": 3})


class Line(BaseModel):
    count: int


class Order(BaseModel):
    line: Line
    total: int = 0


def test_interrupts_of_branches_and_subgraphs_are_questions_and_each_gets_its_own_answer(yard_of):
    twice = saying(lambda: [interrupt("First?"), interrupt({"second": "?"})])
    yard = yard_of(side_by_side(a=chain(inner=twice).compile(), b=saying(lambda: interrupt("Other?"))))
    job = yard.start("flow", {"log": []})
    assert reply(yard, job, "1", "other", '{"n": 2}') == ["First?", "Other?", '{"second":"?"}']
    assert yard.finish(job.id).output == {"log": [["1", {"n": 2}], "other"]}


@pytest.mark.parametrize("nested", [False, True])
def test_an_answer_is_not_used_twice_after_a_crash_or_an_error(workyard, nested):
    errors = [TransientError("Later")]

    def twice(state):
        first = interrupt("First?")
        if errors:
            raise errors.pop()
        return {"log": [first, interrupt("Second?")]}

    app = App(builtins=[])
    app.graph("flow", chain(outer=chain(a=twice).compile()) if nested else chain(a=twice))
    yard = workyard(app)
    job = yard.start("flow", {"log": []})
    run, lost = yard._store.run, []

    def crashing_once_it_has_asked_again(script, **given):
        if script == "steps/park" and not lost:
            lost.append(
                run("workers/abandon", steps=[{"job": job.id, "token": given["token"]}], leases=[], reason="drain")
            )
        return run(script, **given)

    yard._store.run = crashing_once_it_has_asked_again
    reply(yard, job, "yes")
    yard.advance(5)
    assert (len(lost), reply(yard, job, "no")) == (1, ["Second?"])
    assert yard.finish(job.id).output == {"log": ["yes", "no"]}


def test_only_the_branch_that_failed_runs_again(yard_of):
    ran, finished = [], threading.Event()

    def work(item):
        ran.append(item)
        if item == "bad" and ran.count(item) == 1:
            finished.wait(20)
            raise TransientError("Later")
        return {"log": [item]}

    def sub(state):
        finished.set()
        return {}

    inner = StateGraph(Log).add_node("work", lambda state: work("good")).add_node("after", sub)
    builder = StateGraph(Log).add_node("good", inner.add_edge(START, "work").add_edge("work", "after").compile())
    builder.add_node("bad", work).add_conditional_edges(
        START, lambda _: [Send("good", {"log": []}), Send("bad", "bad")]
    )
    assert sorted(yard_of(builder).run("flow", {"log": []}).output["log"]) == ["bad", "good"]
    assert sorted(ran) == ["bad", "bad", "good"]


def test_equal_calls_of_two_nodes_are_two_calls_though_a_rerun_skips_the_first_node(yard_of):
    app, made = App(builtins=[]), []

    @app.tool
    def count() -> int:
        made.append(1)
        return len(made)

    def first(state):
        return {"log": [current_context().call_tool("count")]}

    def second(state):
        current_context().sleep(60)
        return first(state)

    assert yard_of(chain(sub=chain(a=first, b=second).compile()), app).run("flow", {"log": []}).output == {
        "log": [1, 2]
    }


def joined(target):
    builder = side_by_side(a=saying("a"), b=saying("b")).add_node("ask", saying(lambda: interrupt("?")))
    return builder.add_node(target, saying(target)).add_edge("b", "ask").add_edge(["a", "ask"], target)


@pytest.mark.parametrize(
    "version",
    [
        lambda name: chain(**{name: saying(lambda: interrupt("?"))}),
        lambda name: chain(outer=chain(**{name: saying(lambda: interrupt("?"))}).compile()),
        joined,
    ],
)
def test_a_deploy_that_removes_a_node_which_is_yet_to_run_stops_the_job_until_it_is_back(yard_of, version):
    yard = yard_of(version("old"))
    job, original = yard.start("flow", {"log": []}), yard._runner.registry
    yard._runner.registry = deployed = App(builtins=[])
    deployed.graph("flow", version("new"))
    assert yard.answer(job.id, "reply", text="yes").error.code == "UNKNOWN_NODE"
    yard._runner.registry = original
    yard.manager.retry(job.id)
    assert "yes" in yard.finish(job.id).output["log"]


def test_a_call_before_interrupts_is_made_once_and_a_plain_sibling_finishes_once(yard_of):
    app, ran, asked = App(builtins=[]), [], threading.Event()

    @app.tool(confirm=True)
    def charge() -> None:
        ran.append("charge")

    def charging(state):
        try:
            current_context().call_tool("charge")
        finally:
            asked.set()
        return {"log": [interrupt("First?"), interrupt("Second?")]}

    def sibling(state):
        asked.wait(20)
        ran.append("sibling")
        return {}

    yard = yard_of(side_by_side(a=charging, b=sibling), app)
    job = yard.answer(yard.start("flow", {"log": []}).id, "approve")
    reply(yard, job, "1", "2")
    assert (yard.finish(job.id).output, ran) == ({"log": ["1", "2"]}, ["sibling", "charge"])


def test_a_long_graph_has_its_retries_anew_as_it_gets_further(yard_of):
    failed = set()

    def flaky(state):
        if len(state["log"]) not in failed:
            failed.add(len(state["log"]))
            raise TransientError("Later")
        return {"log": [1]}

    assert yard_of(chain(**dict.fromkeys("abcdef", flaky))).run("flow", {"log": []}).output == {"log": [1] * 6}


@pytest.mark.parametrize("graph", [chain(a=saying("a")).compile(interrupt_before=["a"]), "a graph"])
def test_what_cannot_be_run_rightly_is_refused(graph):
    with pytest.raises(DefinitionError):
        App().graph("flow", graph)


@pytest.fixture
def agent(workyard, model_server):
    app, together, paid = App(builtins=[]), threading.Barrier(2), []
    app.model("openai:scripted", price=Price(input=1, output=1))

    @app.tool
    def meet(config: int) -> int:
        together.wait(20)
        return config

    @app.tool(confirm=True)
    def pay(amount: int) -> str:
        paid.append(amount)
        return f"paid {amount}"

    model = ChatOpenAI(model="scripted", base_url=model_server.url, api_key=KEY, max_retries=0)
    app.graph("agent", create_agent(model, app.langchain_tools()))
    limit = ToolCallLimitMiddleware(run_limit=2, exit_behavior="end")
    app.graph("limited", create_agent(model, app.langchain_tools(), middleware=[limit]))
    app.model("openai:slow", rate="3/m")
    slow = model.model_copy(update={"model_name": "slow"})
    app.graph("five", chain(a=lambda state: {"log": [slow.invoke(name).text for name in "abcde"]}))
    app.graph("number", chain(a=saying(lambda: int(model.invoke("A number").text))))
    app.graph("streaming", chain(a=saying(lambda: "".join(chunk.text for chunk in model.stream("Hi")))))
    yard = workyard(app)
    yard.paid = paid
    return yard


GOAL = {"messages": [{"role": "user", "content": "Go"}]}


def test_an_agents_tools_run_in_parallel_and_wait_for_approval(agent, model_server):
    made = calls(call("meet", config=1), call("pay", amount=5), call("meet", config=2), call("meet"))
    model_server.script(made, "All done.")
    job = agent.start("agent", GOAL)
    job = agent.answer(job.id, "approve", args={"amount": 4})
    *results, refused = model_server.requests[1].tool_results
    assert results == ["1", '[A person changed the arguments to {"amount":4}]\npaid 4', "2"]
    assert refused.startswith("Error: Bad arguments")
    assert agent.finish(job.id).output["messages"][-1]["content"] == "All done."
    assert (job.usage.model_calls, job.usage.cost > 0) == (2, True)
    assert next(agent.manager.stream(job.id)).text.strip() == "All done."


def test_a_server_that_gives_every_call_the_same_id_has_each_made(agent, model_server):
    made = {"id": "0", "type": "function", "function": call("pay", amount=5)}
    model_server.script(*[Raw({"content": None, "tool_calls": [made]}, "tool_calls")] * 2, "Done.")
    job = agent.start("agent", GOAL)
    assert [agent.answer(job.id, "approve").status for _ in range(2)] == ["waiting_confirm", "completed"]
    assert agent.paid == [5, 5]


def test_a_graphs_model_is_retried_paused_and_held_to_max_cost_as_ours_is(agent, model_server):
    model_server.script(Fault(503), *[Fault(429, headers={"retry-after": "30"})] * 5, "Done.", Fault(401))
    result = agent.run("agent", GOAL)
    assert (result.status, len(agent.manager.errors(result.id))) == ("completed", 1)
    assert agent.run("agent", GOAL).error.code == "AUTHENTICATION_FAILURE"
    assert agent.run("agent", GOAL, max_cost=1e-6).error.code == "COST_BUDGET_EXCEEDED"


def test_a_limit_on_a_run_holds_across_waits(agent, model_server):
    model_server.default = lambda request: calls(call("pay", amount=len(request.messages)))
    job = agent.start("limited", GOAL)
    assert [agent.answer(job.id, "approve").status for _ in range(2)] == ["waiting_confirm", "completed"]


def test_a_node_that_waits_for_a_rate_gets_its_earlier_replies_again(agent, model_server):
    model_server.default = lambda request: request.text.upper()
    assert agent.run("five", {"log": []}).output == {"log": list("ABCDE")}
    assert len(model_server.requests) == 5


def test_a_retry_asks_again_for_a_reply_that_failed_its_node(agent, model_server):
    model_server.script("Seven", "7")
    agent.manager.retry(job_id := agent.run("number", {"log": []}).id)
    assert agent.finish(job_id).output == {"log": [7]}


@pytest.mark.parametrize(("ending", "code"), [("length", "TOOL_CALL_CUT_OFF"), ("tool_calls", "MALFORMED_MODEL_REPLY")])
def test_a_call_with_a_part_of_its_arguments_is_never_made(agent, model_server, ending, code):
    made = {"id": "0", "type": "function", "function": {"name": "pay", "arguments": '{"amount": 12'}}
    model_server.default = Raw({"content": None, "tool_calls": [made]}, ending)
    assert agent.run("agent", GOAL).error.code == code


@pytest.mark.parametrize("kind", ["number", "streaming"])
def test_a_reply_that_breaks_off_is_asked_for_again(agent, model_server, kind):
    model_server.script(Pieces(["1", None]), "1000")
    result = agent.run(kind, {"log": []})
    assert (str(result.output["log"][0]), agent.manager.status(result.id).usage.model_calls) == ("1000", 2)


@pytest.mark.parametrize("awaited", [False, True])
def test_a_node_that_streams_a_reply_gets_the_same_one_after_a_wait(yard_of, model_server, awaited):
    model = ChatOpenAI(model="scripted", base_url=model_server.url, api_key=KEY, max_retries=0)
    model_server.script(*(calls(call("pay", amount=amount), text="Paying.") for amount in (5, 999)), Pieces(["a", "b"]))

    def confirm(chunks):
        whole = functools.reduce(operator.add, chunks, AIMessageChunk(""))
        return {"log": [whole.text, whole.tool_calls[0]["args"], interrupt("Right?")]}

    async def later(state):
        return confirm([chunk async for chunk in model.astream("Pay")])

    yard = yard_of(chain(a=later if awaited else lambda state: confirm(model.stream("Pay"))))
    reply(yard, job := yard.start("flow", {"log": []}), "yes")
    assert yard.finish(job.id).output == {"log": ["Paying.", {"amount": 5}, "yes"]}
    model.invoke("Pay")
    assert [chunk.text for chunk in model.stream("Outside a job") if chunk.text] == ["a", "b"]
