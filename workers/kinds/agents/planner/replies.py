"""What each phase asks of the model, and the reply that it must get."""

from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from workyard.schemas.values import shorten
from workyard.workers.kinds.agents.planner.state import Level

Text = Annotated[str, AfterValidator(lambda text: shorten(text, 2000))]
"""Cut rather than refused, so that a model that rambles cannot swell the state."""

SELDOM_NEEDED = ("alternatives", "questions", "revised_goal", "answered", "missing")


def _for_the_model(schema: dict[str, Any]) -> None:
    """Where a server enforces the schema, a small model skips what is optional and invents what is required."""
    schema["required"] = [name for name in schema["properties"] if name not in SELDOM_NEEDED]
    for field in schema["properties"].values():
        field.pop("title", None)
        field.pop("default", None)


class Reply(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True, json_schema_extra=_for_the_model)
    task: ClassVar[str]

    @model_validator(mode="before")
    @classmethod
    def _null_is_nothing(cls, data: Any) -> Any:
        return {name: value for name, value in data.items() if value is not None} if isinstance(data, dict) else data

    def asks(self) -> list[str]:
        """The questions that this reply cannot do without."""
        return []


class ProposedStep(Reply):
    id: Text = Field(min_length=1)
    description: Text = Field(min_length=1)
    intended_tool: str | None = None
    dependencies: list[Text] = []


class Proposal(Reply):
    task = (
        'Plan the fewest steps that reach the goal from what is known, with ids "1", "2" and so on. A step uses one '
        "tool or none. Its dependencies are ids of earlier steps of this plan. Leave out what is already done. Only if "
        "you cannot plan without the user, give no steps and ask `questions`. Give `revised_goal` only if the user's "
        "answers have changed the goal."
    )
    strategy: Text = ""
    steps: list[ProposedStep] = Field(default=[], max_length=50)
    alternatives: list[Text] = Field(default=[], max_length=5)
    questions: list[Text] = Field(default=[], max_length=5)
    revised_goal: Text | None = None

    @model_validator(mode="after")
    def _can_be_followed(self) -> Self:
        needs = {step.id: step.dependencies for step in self.steps}
        if not self.steps and not any(self.questions):
            raise ValueError("give steps, or questions for the user")
        if len(needs) < len(self.steps):
            raise ValueError("two steps have the same id")
        for step in self.steps:
            if unknown := [name for name in step.dependencies if name not in needs]:
                raise ValueError(f'step "{step.id}" depends on "{unknown[0]}", which is not the id of a step')
        try:
            TopologicalSorter(needs).prepare()
        except CycleError as error:
            raise ValueError(f"the dependencies are circular: {' -> '.join(error.args[1])}") from None
        return self

    def asks(self) -> list[str]:
        return [] if self.steps else self.questions


class Choice(Reply):
    task = (
        'Carry out the current step. Choose the action "tool" and give `tool` and `args`; or "done" if it needs no '
        'tool, with its result in `text`; or "ask_user", with the question in `text`; or "skip" if it is not needed.'
    )
    action: Literal["tool", "done", "ask_user", "skip"]
    tool: Text = ""
    args: dict[str, Any] = {}
    text: Text = ""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.action == "tool" and not self.tool:
            raise ValueError('the action "tool" needs the name of a `tool`')
        return self

    def asks(self) -> list[str]:
        return [self.text] if self.action == "ask_user" else []


class Finding(Reply):
    content: Text
    confidence: Level = "medium"


class Doubt(Reply):
    question: Text
    priority: Level = "medium"
    blocks_progress: bool = False


class Reading(Reply):
    task = (
        "Read the new observation. List the `facts` in it that the goal needs, each as a sentence. The current step is "
        '"completed" if the observation gives what it was for, "failed" if it cannot be done, and "needs_more" if it '
        "takes another call. Rate the `relevance` to the goal from 0 to 1. Most observations raise no `questions`; one "
        "blocks progress only if nobody but the user can answer it. `answered` lists the ids of open questions "
        "now settled."
    )
    facts: list[Finding] = Field(default=[], max_length=20)
    step_status: Literal["completed", "needs_more", "failed"]
    relevance: Annotated[float, AfterValidator(lambda value: min(1, max(0, value)))] = 0.5
    questions: list[Doubt] = Field(default=[], max_length=5)
    answered: list[str] = []


class Reflection(Reply):
    task = (
        "Judge the progress: is the goal achieved, is the plan still valid, and what comes next? "
        'Choose "ask_user", and give a `question`, only if the next step cannot be done without the user.'
    )
    reason: Text = ""
    goal_achieved: Literal["yes", "no", "partial"]
    plan_valid: Literal["yes", "no", "needs_revision"]
    next: Literal["continue", "replan", "ask_user", "done"]
    question: Text = ""

    def asks(self) -> list[str]:
        # With no question there is nothing to wait for, and the plan goes on.
        return [self.question] if self.next == "ask_user" and self.question else []


class Verdict(Reply):
    task = (
        "The plan is finished. In `goal_achieved`, judge the facts against the original goal: "
        '"yes" if it is met, "partial" if some of it is and the rest cannot be, "no" to plan again. '
        "Put what is `missing`, if anything. In `answer`, tell the user what was found or done, in full sentences."
    )
    goal_achieved: Literal["yes", "no", "partial"]
    answer: str = ""
    missing: Text = ""

    @model_validator(mode="after")
    def _has_an_answer(self) -> Self:
        if self.goal_achieved != "no" and not self.answer:
            raise ValueError("the `answer` is empty")
        return self
