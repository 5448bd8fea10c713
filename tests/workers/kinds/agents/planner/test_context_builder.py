from datetime import timedelta

import pytest

from workyard.orchestrator.llm.prompts import estimate_tokens
from workyard.workers.kinds.agents.planner.context_builder import build_context, compress
from workyard.workers.kinds.agents.planner.state import Observation, Plan, PlannerState, PlanStep, now

NOW = now()


@pytest.fixture
def state():
    made = PlannerState(goal="The goal", original_goal="The goal")
    made.plan = Plan(strategy="The strategy", steps=[PlanStep(id="1", description="The step")])
    made.wonder("Which?")
    made.take_answer(made.blocking_question, "What the user said")
    return made


def observe(state, name, minutes=0, relevance=1):
    content, at = f"{name} {'x' * 280}", NOW - timedelta(minutes=minutes)
    state.observations.append(Observation(id=name, source_tool="t", content=content, timestamp=at, relevance=relevance))


def test_observations_are_chosen_by_relevance_and_age_to_fit_the_budget(state):
    for name, minutes, relevance in [("useful", 1, 0.9), ("stale", 60, 0.9), ("aside", 0, 0.2), ("latest", 0, 0)]:
        observe(state, name, minutes, relevance)
    context = build_context(state, 400, NOW)
    assert estimate_tokens(context) <= 400
    assert [seen.id for seen in state.observations if seen.id in context] == ["useful", "latest"]


def test_the_goal_the_plan_and_what_the_user_said_are_never_dropped(state):
    for number in range(20):
        state.say(f"Message {number}")
    compress(state, 10, NOW, lambda record: "Short")
    context = build_context(state, 10, NOW)
    assert all(part in context for part in ("The goal", "The strategy", "The step", "What the user said"))
    assert "Message" not in context


@pytest.mark.parametrize(("budget", "kept"), [(10_000, ["old", "new"]), (300, ["new"])])
def test_old_observations_are_dropped_only_over_the_threshold(state, budget, kept):
    observe(state, "old", minutes=10.1)
    observe(state, "new", minutes=9.9)
    compress(state, budget, NOW, pytest.fail)
    assert [seen.id for seen in state.observations] == kept


def test_past_ten_messages_all_but_the_last_five_are_summarised(state):
    observe(state, "filler")
    for number in range(3, 11):
        state.say(f"Message {number}")
    compress(state, 300, NOW, pytest.fail)
    state.say("Message 11")
    records = []
    compress(state, 300, NOW, lambda record: records.append(record) or "In short")
    assert [message.content for message in state.conversation_history] == [f"Message {n}" for n in range(7, 12)]
    assert records[0].count("<message") == 6
    assert "<summary>In short</summary>" in build_context(state, 300, NOW)


def test_no_step_can_run_while_what_it_depends_on_is_not_done():
    steps = [PlanStep(id="1", description="a", status="failed"), PlanStep(id="2", description="b", dependencies=["1"])]
    assert Plan(steps=steps).runnable() is None
    steps[0].status = "skipped"
    assert Plan(steps=steps).runnable().id == "2"
