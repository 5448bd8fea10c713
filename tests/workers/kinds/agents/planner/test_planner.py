import pytest

from tests.harness.model_server import Fault


def plan(*steps, **more):
    """Each step is its id, then the ids that it depends on."""
    listed = [{"id": name, "description": f"Step {name}", "dependencies": needs} for name, *needs in map(list, steps)]
    return {"strategy": "Go straight", "steps": listed, **more}


def use(tool, **args):
    return {"action": "tool", "tool": tool, "args": args}


def choose(action, text="Thought about it"):
    return {"action": action, "text": text}


def read(status="completed", *facts, **more):
    return {"step_status": status, "facts": [{"content": fact, "confidence": "high"} for fact in facts], **more}


def reflect(then="continue", valid="yes", **more):
    return {"goal_achieved": "no", "plan_valid": valid, "next": then, **more}


def verdict(achieved="yes", answer="Done", **more):
    return {"goal_achieved": achieved, "answer": answer, **more}


def state_of(agents, job_id):
    return agents.manager.checkpoints(job_id)[-1].state


def asked_for(agents):
    return " ".join(request.schema or "summary" for request in agents.model.requests)


def statuses(agents, job_id):
    return {step["id"]: step["status"] for step in agents.data(job_id, "planner.plan")[-1]["steps"]}


def test_steps_run_in_the_order_of_their_dependencies_and_each_iteration_reports(agents):
    replies = (
        use("note", text="<b>"),
        read("completed", "B is done", relevance=0.9),
        reflect(),
        choose("done"),
        verdict(),
    )
    result = agents.run("planner", plan("ab", "b"), *replies)
    assert (result.status, result.output) == ("completed", {"answer": "Done"})
    assert asked_for(agents) == "Proposal Choice Reading Reflection Choice Verdict"
    assert '<current_step id="b">' in agents.model.requests[1].text
    assert '<new_observation tool="note">did &lt;b&gt;</new_observation>' in agents.model.requests[2].text
    progress = [
        (data["iteration"], data["steps_done"], data["facts"]) for data in agents.data(result.id, "planner.progress")
    ]
    assert progress == [(1, 0, 0), (2, 1, 1), (3, 2, 2)]
    state = state_of(agents, result.id)
    assert [(fact["source"], fact["confidence"]) for fact in state["known_facts"]] == [
        ("tool", "high"),
        ("inference", "medium"),
    ]
    assert (state["status"], state["observations"][0]["relevance"]) == ("completed", 0.9)
    assert state["tool_results"][0]["output"] == "did <b>"
    assert statuses(agents, result.id) == {"a": "completed", "b": "completed"}


@pytest.mark.parametrize(("tool", "error"), [("explode", "Boom"), ("teleport", "There is no tool")])
def test_a_failed_step_plans_again_and_the_facts_survive(agents, tool, error):
    failing = plan("a", "ba"), use(tool), read("failed", "It is broken")
    result = agents.run("planner", *failing, plan("c"), choose("done"), verdict())
    assert result.status == "completed"
    replanning = agents.model.requests[3]
    assert replanning.schema == "Proposal"
    assert all(part in replanning.text for part in ('id="a" status="failed"', "It is broken", error))
    state = state_of(agents, result.id)
    assert state["known_facts"][0]["content"] == "It is broken"
    assert state["tool_results"][0]["success"] is False


def test_a_step_that_needs_more_is_taken_up_again_and_only_the_new_observation_is_read(agents):
    first = use("note", text="one"), read("needs_more"), reflect()
    result = agents.run("planner", plan("a"), *first, use("note", text="two"), read(), verdict())
    assert agents.calls_of(result.id) == ["one", "two"]
    reading = agents.model.requests[5].text
    assert "did two" in reading
    assert "did one" not in reading


def test_with_too_little_to_plan_on_it_asks_one_question_at_a_time_and_resumes(agents):
    job = agents.start(
        "planner", plan(questions=["Where?", "When?"]), plan("a", revised_goal="Oslo in May"), choose("done"), verdict()
    )
    where = agents.question(job, "input")
    assert (where.prompt, agents.manager.status(job).status) == ("Where?", "waiting_input")
    assert state_of(agents, job)["status"] == "blocked"
    agents.manager.answer(job, where.id, "reply", text="Oslo")
    when = agents.question(job, "input", after=where)
    agents.manager.answer(job, when.id, "reply", text="</fact>May")
    assert agents.result(job).status == "completed"
    assert asked_for(agents) == "Proposal Proposal Choice Verdict"
    assert "&lt;/fact&gt;May" in agents.model.requests[1].text
    assert "<original_goal>Do it</original_goal>" in agents.model.requests[-1].text
    state = state_of(agents, job)
    fact = state["known_facts"][0]
    assert (fact["source"], fact["confidence"], fact["content"].endswith("Oslo")) == ("user", "high", True)
    assert (state["goal"], state["original_goal"], state["open_questions"]) == ("Oslo in May", "Do it", [])


DOUBTS = [{"question": "Aside?"}, {"question": "Which?", "blocks_progress": True}]


@pytest.mark.parametrize(
    "asking",
    [
        [choose("ask_user", "Which?")],
        [use("note", text="a"), read("needs_more"), reflect("ask_user", question="Which?")],
        [use("note", text="a"), read("needs_more", questions=DOUBTS), reflect()],
    ],
    ids=["act", "reflect", "observe"],
)
def test_a_question_from_any_phase_parks_and_is_not_put_twice(agents, asking):
    job = agents.start("planner", plan("a"), *asking, choose("ask_user", "Which?"), choose("done"), verdict())
    question = agents.question(job, "input")
    assert question.prompt == "Which?"
    agents.manager.answer(job, question.id, "reply", text="The red one")
    assert agents.result(job).status == "completed"
    assert "The red one" in agents.model.requests[-1].text
    assert "answered that already" in agents.model.requests[-2].text


def test_an_observation_closes_the_questions_that_it_settles(agents):
    result = agents.run(
        "planner", plan("a", questions=["Why?"]), use("note", text="a"), read(answered=["q1"]), verdict()
    )
    assert [data["open_questions"] for data in agents.data(result.id, "planner.progress")] == [1, 0]


def test_the_choice_is_committed_before_a_call_that_parks(agents):
    job = agents.start("planner", plan("a"), use("pay", to="Ann"), read(), verdict())
    question = agents.question(job, "confirm")
    assert state_of(agents, job)["pending_call"] == {"tool": "pay", "args": {"to": "Ann"}}
    agents.manager.answer(job, question.id, "approve")
    assert agents.result(job).status == "completed"
    assert (asked_for(agents), agents.calls_of(job)) == ("Proposal Choice Reading Verdict", ["pay Ann"])


@pytest.mark.parametrize("reflection", [reflect("replan"), reflect(valid="no"), reflect(valid="needs_revision")])
def test_reflection_can_call_for_a_new_plan(agents, reflection):
    first = plan("a", "b"), use("note", text="a"), read(), reflection
    result = agents.run("planner", *first, plan("c"), choose("skip"), verdict())
    assert (result.status, statuses(agents, result.id)) == ("completed", {"c": "skipped"})


@pytest.mark.parametrize("reflection", [reflect("done"), reflect("replan", goal_achieved="yes")])
def test_reflection_that_is_done_skips_the_rest_but_not_the_last_check(agents, reflection):
    result = agents.run("planner", plan("a", "b"), use("note", text="a"), read(), reflection, verdict())
    assert statuses(agents, result.id) == {"a": "completed", "b": "skipped"}
    assert asked_for(agents).endswith("Reflection Verdict")


def test_a_partial_verdict_is_a_partial_success_that_says_what_is_missing(agents):
    result = agents.run("planner", plan("a"), choose("done"), verdict("partial", "Half", missing="No hotel."))
    assert (result.status, result.output) == ("partial_success", {"answer": "Half"})
    assert result.notes == ["The goal was met only in part. No hotel."]


def test_a_verdict_of_no_plans_again_whatever_its_text_says(agents):
    refusal = verdict("no", "yes, yes", missing="The yes vote")
    result = agents.run("planner", plan("a"), choose("done"), refusal, plan("b"), choose("done"), verdict())
    assert result.output == {"answer": "Done"}
    assert "The yes vote" in agents.model.requests[3].text


@pytest.mark.parametrize(
    ("malformed", "reason"),
    [
        (plan("ab", "ba"), "circular"),
        (plan("aa"), "circular"),
        (plan("az"), 'depends on "z"'),
        (plan("a", "a"), "same id"),
        (plan(), "give steps"),
        ("I would rather chat", "not JSON"),
    ],
)
def test_a_malformed_plan_is_sent_back_and_at_last_fails_the_job(agents, malformed, reason):
    assert agents.run("planner", malformed, plan("a"), choose("done"), verdict()).status == "completed"
    assert reason in agents.model.requests[1].messages[-1]["content"]
    agents.model.reset()
    agents.model.default = malformed
    error = agents.run("planner").error
    assert (error.code, error.category, len(agents.model.requests)) == ("MALFORMED_MODEL_REPLY", "recoverable", 6)
    assert reason in error.message


def reader_of(pages):
    """Plans once, then reads a page in each iteration."""
    read_so_far = []

    def reply(request):
        if request.schema == "Choice":
            read_so_far.append(1)
            return use("read_page", number=len(read_so_far))
        if request.schema == "Reading":
            return read("completed" if len(read_so_far) == pages else "needs_more", f"Page {len(read_so_far)} is read")
        return {"Proposal": plan("a"), "Reflection": reflect(), "Verdict": verdict(), None: "Pages were read"}[
            request.schema
        ]

    return reply


@pytest.mark.slow
def test_finishing_on_the_fiftieth_iteration_is_a_success_inside_the_token_budget_and_a_megabyte(agents):
    agents.model.default = reader_of(49)
    result = agents.run("planner", tools=["read_page"], max_tokens=300_000)
    state, usage = state_of(agents, result.id), agents.manager.status(result.id).usage
    assert (result.status, state["iteration_count"]) == ("completed", 50)
    assert state["summaries"]
    assert usage.input_tokens + usage.output_tokens <= 300_000
    with agents.store.redis() as client:
        size = sum(client.memory_usage(key, samples=0) for key in client.scan_iter(f"*{result.id}*"))
    print(f"{size:,} bytes, {usage}")
    assert 49 * 1024 < size < 1_000_000


def test_a_job_that_needs_more_than_fifty_iterations_fails_and_planning_counts(agents):
    agents.model.default = lambda r: {"Proposal": plan("a"), "Choice": choose("done"), "Verdict": verdict("no")}[
        r.schema
    ]
    result = agents.run("planner")
    assert (result.error.code, state_of(agents, result.id)["status"]) == ("MAX_ITERATIONS", "failed")
    assert asked_for(agents) == " ".join(25 * ["Proposal Choice Verdict"])


def test_a_planner_kind_has_its_own_instructions_tools_and_limit(agents):
    result = agents.run("hasty", plan("a"), choose("done"), verdict())
    assert (result.error.code, len(agents.model.requests)) == ("MAX_MODEL_CALLS", 2)
    system = agents.model.requests[0].messages[0]["content"]
    assert system.startswith("You are in a hurry.")
    assert system.count("<tool ") == system.count('<tool name="note">') == 1


def test_a_wrong_key_fails_the_job(agents):
    assert agents.run("planner", Fault(401)).error.code == "AUTHENTICATION_FAILURE"


@pytest.mark.slow
def test_run_shows_the_plan_and_the_answer(agents):
    agents.model.script(plan("a"), use("note", text="a"), read(), verdict())
    done = agents.cli("run", "planner", "Take a note")
    assert (done.returncode, done.stdout) == (0, "Done\n")
    for part in ("Plan: Go straight\n  [ ] Step a", "[✓] Step a", "iteration 2: 1 of 1 steps", "tokens in"):
        assert part in done.stderr


def test_a_reflection_that_would_ask_nothing_goes_on_with_the_plan(agents):
    first = plan("a", "b"), use("note", text="a"), read(), reflect("ask_user")
    assert agents.run("planner", *first, choose("done"), verdict()).status == "completed"
