"""The state of a planner's job."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from workyard.workers.kinds.agents.shared.runtime import ToolCall

Level = Literal["high", "medium", "low"]
Source = Literal["user", "tool", "inference"]
LEVELS: tuple[Level, ...] = ("high", "medium", "low")


def now() -> datetime:
    return datetime.now(UTC)


class Fact(BaseModel):
    id: str
    content: str
    source: Source
    confidence: Level
    timestamp: datetime = Field(default_factory=now)


class OpenQuestion(BaseModel):
    id: str
    question: str
    priority: Level
    blocks_progress: bool


class PlanStep(BaseModel):
    id: str
    description: str
    intended_tool: str | None = None
    dependencies: list[str] = []
    result: str | None = None
    status: Literal["pending", "in_progress", "completed", "failed", "skipped"] = "pending"

    @property
    def done(self) -> bool:
        return self.status in ("completed", "skipped")


class Plan(BaseModel):
    strategy: str = ""
    alternatives: list[str] = []
    steps: list[PlanStep] = []

    @property
    def done(self) -> bool:
        return all(step.done for step in self.steps)

    def runnable(self) -> PlanStep | None:
        done = {step.id for step in self.steps if step.done}
        ready = (s for s in self.steps if s.status in ("pending", "in_progress") and done.issuperset(s.dependencies))
        return next(ready, None)


class Observation(BaseModel):
    id: str
    source_tool: str
    content: str
    timestamp: datetime = Field(default_factory=now)
    relevance: float = Field(default=1, ge=0, le=1)


class ToolResult(BaseModel):
    success: bool
    output: str | None = None
    error: str | None = None
    metadata: dict[str, Any] = {}


class Message(BaseModel):
    role: Literal["user", "assistant"]
    content: str


class PlannerState(BaseModel):
    goal: str
    original_goal: str
    known_facts: list[Fact] = []
    open_questions: list[OpenQuestion] = []
    plan: Plan = Plan()
    current_step: str | None = None
    pending_call: ToolCall | None = None
    """The choice of `act`, committed before the tool is called."""
    observations: list[Observation] = []
    tool_results: list[ToolResult] = []
    conversation_history: list[Message] = []
    summaries: list[str] = []
    status: Literal["planning", "executing", "blocked", "completed", "failed"] = "planning"
    iteration_count: int = 0
    reported_iteration: int = 0
    last_id: int = 0
    start_time: datetime = Field(default_factory=now)

    @property
    def step(self) -> PlanStep:
        return next(step for step in self.plan.steps if step.id == self.current_step)

    @property
    def blocking_question(self) -> OpenQuestion | None:
        blocking = (question for question in self.open_questions if question.blocks_progress)
        return min(blocking, key=lambda question: LEVELS.index(question.priority), default=None)

    def new_id(self, prefix: str) -> str:
        self.last_id += 1
        return f"{prefix}{self.last_id}"

    def learn(self, content: str, source: Source, confidence: Level) -> None:
        if content and not any((fact.content, fact.source) == (content, source) for fact in self.known_facts):
            self.known_facts.append(Fact(id=self.new_id("f"), content=content, source=source, confidence=confidence))

    def wonder(self, question: str, *, priority: Level = "high", blocks: bool = True) -> None:
        if not question or self.has_answer_to(question):
            return
        blocks = blocks or any(q.blocks_progress for q in self.open_questions if q.question == question)
        added = OpenQuestion(id=self.new_id("q"), question=question, priority=priority, blocks_progress=blocks)
        self.open_questions = [*(q for q in self.open_questions if q.question != question), added]

    def take_answer(self, question: OpenQuestion, text: str) -> None:
        self.close([question.id])
        self.learn(_asked(question.question) + text, "user", "high")
        self.say(question.question)
        self.conversation_history.append(Message(role="user", content=text))

    def has_answer_to(self, question: str) -> bool:
        return any(fact.source == "user" and fact.content.startswith(_asked(question)) for fact in self.known_facts)

    def close(self, question_ids: Sequence[str]) -> None:
        self.open_questions = [question for question in self.open_questions if question.id not in question_ids]

    def say(self, content: str) -> None:
        self.conversation_history.append(Message(role="assistant", content=content))


def _asked(question: str) -> str:
    return f'Asked "{question}", the user said: '
