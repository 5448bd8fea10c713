import itertools
import threading
import time

import pytest

from tests.harness.model_server import KEY, Fault, call, calls
from workyard.schemas.errors import Conflict

TODOS = [{"content": "Write", "status": "in_progress"}, {"content": "Answer", "status": "pending"}]
THREE_CALLS = calls(call("note", text="first"), call("pay", to="Ann"), call("pay", to="Bob"))


def test_an_agent_calls_tools_keeps_todos_and_answers_in_one_step_per_call_or_round(agents):
    first = calls(call("write_todos", todos=TODOS), call("note", text="a"), call("note", text="b"))
    result = agents.run("agent", first, calls(call("WeatherTool", city="Oslo")), "All done.")
    assert (result.status, result.output) == ("completed", {"answer": "All done."})
    assert agents.calls_of(result.id) == ["a", "b"]
    phases = [data["phase"] for data in agents.data(result.id, "phase.completed")]
    assert phases == ["thinking", "acting", "thinking", "acting", "thinking"]
    assert agents.data(result.id, "agent.todos") == [{"todos": TODOS}]
    last = agents.model.requests[-1]
    assert [message["role"] for message in last.messages].count("user") == 1
    assert last.tool_results[0].startswith("Updated todo list")
    assert last.tool_results[1:] == ["did a", "did b", "Sunny and 21 °C in Oslo (simulated)"]


def test_a_kind_has_its_own_instructions_model_and_tools_and_a_job_can_narrow_them(agents):
    agents.run("clerk", "Hello")
    result = agents.run("clerk", calls(call("pay", to="Eve"), call("explode")), "Sorry", tools=["note"])
    whole, narrowed, told = agents.model.requests
    assert (whole.body["model"], whole.tools) == ("clerical", ["note", "pay", "write_todos"])
    assert whole.messages[0]["content"].startswith("You are a clerk.")
    assert narrowed.tools == ["note", "write_todos"]
    assert told.tool_results == [
        f"Error: There is no tool {name!r}. The tools are: note." for name in ("pay", "explode")
    ]
    assert agents.calls_of(result.id) == []


@pytest.mark.parametrize(
    ("made", "told"),
    [
        (call("teleport"), "There is no tool 'teleport'"),
        (call("note", wrong=1), "text: Field required"),
        ({"name": "note", "arguments": '{"text": '}, "not a JSON object"),
        ({"name": "note", "arguments": "[1]"}, "not a JSON object"),
        ({"name": "write_todos", "arguments": "{"}, "todos"),
        (call("write_todos", todos="none"), "valid list"),
        (call("explode"), "RuntimeError: Boom"),
        (call("read_page", number=1, size=50_000), "[cut: 38,000 more characters]"),
    ],
)
def test_the_model_is_told_what_went_wrong_with_a_call_and_the_job_goes_on(agents, made, told):
    assert agents.run("agent", calls(made), "Never mind").output == {"answer": "Never mind"}
    [result] = agents.model.requests[1].tool_results
    assert told in result


def test_two_todo_lists_at_once_are_refused_and_the_job_goes_on(agents):
    twice = calls(call("write_todos", todos=TODOS), call("write_todos", todos=[]))
    result = agents.run("agent", twice, "Fine")
    assert result.output == {"answer": "Fine"}
    assert agents.data(result.id, "agent.todos") == []
    assert len(agents.model.requests[1].tool_results) == 2


def test_a_tools_transient_error_is_retried_before_the_model_hears_of_it(agents):
    result = agents.run("agent", calls(call("note", text="a"), call("explode", transient=True)), "It is down")
    assert agents.calls_of(result.id) == ["a"] + 4 * ["explode"]
    assert agents.model.requests[1].tool_results == ["did a", "Error: Try later"]


def test_a_model_that_never_stops_is_told_that_it_repeats_itself_and_fails_the_job_at_its_limit(agents):
    agents.model.default = calls(call("note", text="again"))
    result = agents.run("clerk")
    assert (result.error.code, len(agents.model.requests)) == ("MAX_MODEL_CALLS", 3)
    assert "3 model calls" in result.error.message
    assert ["same calls twice" in request.text for request in agents.model.requests] == [False, False, True]


def test_an_empty_reply_is_sent_back_and_at_last_fails_the_job(agents):
    assert agents.run("agent", "", "Here").output == {"answer": "Here"}
    agents.model.default = " "
    assert agents.run("agent").error.code == "MALFORMED_MODEL_REPLY"


def test_a_rate_limit_is_waited_out_and_a_lasting_outage_fails_the_job_until_it_is_retried(agents):
    assert agents.run("agent", Fault(429), "Through").status == "completed"
    result = agents.run("agent", calls(call("note", text="a")), *4 * [Fault(503)], "At last")
    assert result.error.code == "TEMPORARY_UNAVAILABLE"
    agents.manager.retry(result.id)
    assert agents.result(result.id).output == {"answer": "At last"}
    assert agents.calls_of(result.id) == ["a"]


def test_a_wrong_key_fails_the_job_at_once_and_no_key_reaches_redis_or_the_log(agents):
    echo = f"Incorrect API key provided: {KEY}"
    result = agents.run("agent", calls(call("note", text="a")), Fault(500, echo), Fault(401, echo))
    assert (result.error.code, len(agents.model.requests)) == ("AUTHENTICATION_FAILURE", 3)
    with agents.store.redis() as client:
        read = {b"hash": client.hgetall, b"list": lambda key: client.lrange(key, 0, -1), b"stream": client.xrange}
        stored = str([read.get(client.type(key), str)(key) for key in client.scan_iter()])
    for text in (stored, agents.processes[0].log.read_text()):
        assert "Incorrect API key provided" in text
        assert KEY not in text


def test_a_retry_from_an_earlier_step_forgets_what_came_after_it(agents):
    result = agents.run("agent", calls(call("note", text="a")), calls(call("note", text="b")), Fault(400), "Other way")
    agents.manager.retry(result.id, after_step=2)
    assert agents.result(result.id).output == {"answer": "Other way"}
    assert agents.model.requests[-1].tool_results == ["did a"]


def test_of_three_parallel_calls_each_runs_once_and_a_repeated_answer_approves_nothing_else(agents):
    job = agents.start("agent", THREE_CALLS, "Paid")
    ann = agents.question(job, "confirm")
    assert (ann.args, agents.calls_of(job)) == ({"to": "Ann"}, ["first"])
    agents.manager.answer(job, ann.id, "approve")
    bob = agents.question(job, "confirm", after=ann)
    with pytest.raises(Conflict):
        agents.manager.answer(job, ann.id, "approve")
    assert (agents.manager.status(job).question, agents.calls_of(job)) == (bob, ["first", "pay Ann"])
    agents.manager.answer(job, bob.id, "approve", args={"to": "Bea"})
    assert agents.result(job).status == "completed"
    assert agents.calls_of(job) == ["first", "pay Ann", "pay Bea"]
    _, told = agents.model.requests
    assert told.tool_results == [
        "did first",
        "did pay Ann",
        '[A person changed the arguments to {"to":"Bea"}]\ndid pay Bea',
    ]


def test_a_wait_is_never_taken_for_an_approval_and_a_reject_cancels_the_job(agents):
    holder = agents.start("agent", calls(call("pay", to="Zed")))
    holding = agents.question(holder, "confirm")
    job = agents.start("agent", THREE_CALLS)
    agents.manager.answer(job, agents.question(job, "lock").id, "wait")
    agents.manager.answer(holder, holding.id, "reject")
    ann = agents.question(job, "confirm")
    assert (ann.args, agents.calls_of(job)) == ({"to": "Ann"}, ["first"])
    agents.manager.answer(job, ann.id, "reject")
    assert [agents.result(each).status for each in (holder, job)] == ["canceled", "canceled"]
    assert (agents.calls_of(holder), agents.calls_of(job)) == ([], ["first"])


def test_a_cancel_in_the_middle_of_a_round_keeps_the_finished_results_in_the_events(agents):
    job = agents.start("agent", THREE_CALLS)
    ann = agents.question(job, "confirm")
    agents.manager.answer(job, ann.id, "approve")
    agents.question(job, "confirm", after=ann)
    agents.manager.cancel(job)
    assert agents.result(job).status == "canceled"
    assert [data["result"] for data in agents.data(job, "tool.finished")] == ["did first", "did pay Ann"]


def test_a_job_canceled_while_the_model_thinks_makes_none_of_its_calls(agents):
    def cancel_first(request):
        agents.manager.cancel(agents.manager.list(limit=1).items[0].id)
        return calls(call("note", text="late"))

    result = agents.run("agent", cancel_first)
    assert (result.status, agents.calls_of(result.id)) == ("canceled", [])


def test_the_model_is_told_of_a_rejection_if_the_tool_says_so(agents):
    job = agents.start("agent", calls(call("propose")), "As you wish")
    agents.manager.answer(job, agents.question(job, "confirm").id, "reject", text="Too soon")
    assert agents.result(job).status == "completed"
    assert agents.model.requests[1].tool_results == ["Error: The call to propose was rejected: Too soon"]


@pytest.mark.parametrize(
    ("choice", "statuses", "movies"),
    [
        ("wait", ["completed", "completed"], 1),
        ("cancel", ["completed", "canceled"], 0),
        ("stop_other", ["canceled", "completed"], 1),
    ],
)
def test_two_agents_contend_for_the_monitor(agents, choice, statuses, movies):
    agents.model.default = "Done"
    agents.model.script(calls(call("NavTool", destination="Oslo", seconds=600 if choice == "stop_other" else 0)))
    driver = agents.manager.start("agent", {"goal": "Drive"}, labels={"gated": "yes"}).id
    agents.ledger.wait_for("began", job=driver)
    viewer = agents.start("agent", calls(call("MovieTool", title="Up")))
    question = agents.question(viewer, "lock")
    assert (question.choices, question.holders[0].job_id) == (["wait", "cancel", "stop_other"], driver)
    agents.manager.answer(viewer, question.id, choice)
    assert not agents.ledger.read("began", job=viewer)
    agents.ledger.open_gate(driver)
    assert [agents.result(job).status for job in (driver, viewer)] == statuses
    began = agents.ledger.read("began", job=viewer)
    assert len(began) == movies
    assert all(entry["at"] >= agents.ledger.wait_for("ended", job=driver)["at"] for entry in began)


def reader_of(pages):
    numbers = itertools.count(1)

    def reply(request):
        if not request.tools:
            return "Pages were read. " * 20
        return calls(call("read_page", number=number)) if (number := next(numbers)) <= pages else "Read them all"

    return reply


def test_fifty_turns_stay_inside_the_token_budget_by_summarising_and_under_a_megabyte(agents):
    agents.model.default = reader_of(48)
    goal, budget = "Read <every> page", 150_000
    result = agents.run(
        "agent", calls(call("write_todos", todos=TODOS)), goal=goal, tools=["read_page"], max_tokens=budget
    )
    assert result.output == {"answer": "Read them all"}
    turns = [request for request in agents.model.requests if request.tools]
    usage = agents.manager.status(result.id).usage
    unsummarised = sum(range(49)) * 1024 // 4
    assert usage.input_tokens + usage.output_tokens <= budget < unsummarised
    assert len(turns) == 50 < usage.model_calls
    phases = [data["phase"] for data in agents.data(result.id, "phase.completed")]
    assert phases.count("thinking") + phases.count("summarizing") == usage.model_calls
    assert all(turn.messages[1]["content"].startswith(goal) for turn in turns)
    assert "Pages were read" in turns[-1].text
    assert '"content":"Write"' in turns[-1].text
    with agents.store.redis() as client:
        size = sum(client.memory_usage(key, samples=0) for key in client.scan_iter(f"*{result.id}*"))
    print(f"{size:,} bytes, {usage}")
    assert 48 * 1024 < size < 1_000_000


def test_a_budget_that_cannot_last_ends_the_job_before_it_is_overspent(agents):
    agents.model.default = reader_of(100)
    result = agents.run("agent", tools=["read_page"], max_tokens=3000)
    usage = agents.manager.status(result.id).usage
    assert result.error.code == "TOKEN_BUDGET_EXCEEDED"
    assert 0 < usage.input_tokens + usage.output_tokens <= 3000
    assert agents.model.requests[0].body["max_completion_tokens"] < 3000


@pytest.mark.slow
def test_one_thread_pool_runs_a_hundred_agents_at_once(agents):
    all_at_once = threading.Barrier(100, timeout=120)

    def slow(request):
        if not request.tool_results:
            all_at_once.wait()
        time.sleep(2)
        return (
            request.tool_results[0]
            if request.tool_results
            else calls(call("note", text=request.messages[1]["content"]))
        )

    agents.model.default = slow
    jobs = [agents.start("agent", goal=f"goal {number}") for number in range(100)]
    assert [agents.result(job).output for job in jobs] == [{"answer": f"did goal {number}"} for number in range(100)]
    assert len(agents.model.requests) == 200


@pytest.mark.slow
def test_run_shows_the_todo_list_the_calls_and_the_answer(agents):
    agents.model.script(
        calls(call("write_todos", todos=TODOS), call("note", text="a"), text="First a note"), "All done."
    )
    done = agents.cli("run", "agent", "Take a note")
    assert (done.returncode, done.stdout) == (0, "All done.\n")
    shown = [done.stderr.index(part) for part in ("First a note", "[▸] Write\n  [ ] Answer", "→ note", "← note did a")]
    assert shown == sorted(shown)
