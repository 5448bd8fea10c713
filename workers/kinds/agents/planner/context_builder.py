"""Turns a planner's state into a prompt of at most so many tokens: select, format, compress and summarise."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import NamedTuple

from workyard.orchestrator.llm.prompts import cut, estimate_tokens, tagged
from workyard.workers.kinds.agents.planner.state import LEVELS, Fact, Message, Observation, PlannerState

THRESHOLD = 0.8
OLD = timedelta(minutes=10)
MANY_MESSAGES, KEPT_MESSAGES = 10, 5
SHORTEST_PART = 100


class Part(NamedTuple):
    worth: float
    text: str


def build_context(state: PlannerState, budget: int, now: datetime) -> str:
    """The goal, the plan and what the user said are there even if they alone are over the budget."""
    essentials, parts = _essentials(state), _optional(state, budget, now)
    room, chosen = budget - estimate_tokens(essentials), set()
    for index in sorted(range(len(parts)), key=lambda index: (parts[index].worth, index), reverse=True):
        if (size := estimate_tokens(parts[index].text + "\n")) <= room:
            room -= size
            chosen.add(index)
    return "\n".join([essentials, *(parts[index].text for index in sorted(chosen))])


def compress(state: PlannerState, budget: int, now: datetime, summarize: Callable[[str], str]) -> None:
    """Over the threshold, forget old observations and summarise a long conversation."""
    everything = [_essentials(state), *(part.text for part in _optional(state, budget, now))]
    if estimate_tokens("\n".join(everything)) <= THRESHOLD * budget:
        return
    state.observations = [seen for seen in state.observations if now - seen.timestamp <= OLD]
    if len(state.conversation_history) > MANY_MESSAGES:
        # What the user said is safe in the facts.
        older = [tagged("summary", text) for text in state.summaries[-1:]]
        older += map(_message, state.conversation_history[:-KEPT_MESSAGES])
        state.summaries.append(cut(summarize(cut("\n".join(older), budget)), budget // 8))
        del state.conversation_history[:-KEPT_MESSAGES]


def worth_of(seen: Observation, now: datetime) -> float:
    """Its relevance, halved by the time that it is old."""
    return seen.relevance / (1 + max(now - seen.timestamp, timedelta()) / OLD)


def _essentials(state: PlannerState) -> str:
    lines = [tagged("original_goal", state.original_goal)] if state.goal != state.original_goal else []
    lines += [tagged("goal", state.goal), *(_fact(fact) for fact in state.known_facts if fact.source == "user")]
    if state.plan.steps:
        lines.append(tagged("strategy", state.plan.strategy))
    for step in state.plan.steps:
        details = {"tool": step.intended_tool, "dependencies": ", ".join(step.dependencies)}
        given = {name: value for name, value in details.items() if value}
        lines.append(tagged("step", step.description, id=step.id, status=step.status, **given))
    return "\n".join(lines)


def _optional(state: PlannerState, budget: int, now: datetime) -> list[Part]:
    """In the order shown. Of two parts of equal worth, the later is chosen first."""
    longest, history = max(budget // 3, SHORTEST_PART), state.conversation_history
    facts = [fact for fact in state.known_facts if fact.source != "user"]
    return [
        *(Part(0.8 - 0.2 * LEVELS.index(fact.confidence), _fact(fact)) for fact in facts),
        *(Part(0.7, tagged("open_question", q.question, id=q.id)) for q in state.open_questions),
        *(Part(0.9, tagged("summary", text)) for text in state.summaries[-1:]),
        *(Part(0.3, _message(message)) for message in history[:-KEPT_MESSAGES]),
        *(Part(0.9, _message(message)) for message in history[-KEPT_MESSAGES:]),
        *(
            Part(0.75 * worth_of(seen, now), tagged("observation", cut(seen.content, longest), tool=seen.source_tool))
            for seen in state.observations[:-1]
        ),
        *(
            Part(1, tagged("observation", cut(seen.content, longest), tool=seen.source_tool))
            for seen in state.observations[-1:]
        ),
    ]


def _fact(fact: Fact) -> str:
    return tagged("fact", fact.content, source=fact.source, confidence=fact.confidence)


def _message(message: Message) -> str:
    return tagged("message", message.content, role=message.role)
