"""Plan, act, observe and reflect. A step either consults the model or may park, so a park never asks it again."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from workyard.orchestrator.definitions.workflow import Finish, Goto
from workyard.schemas.errors import FatalError
from workyard.schemas.values import dump, shorten
from workyard.workers.kinds.agents.planner.adviser import R, consult
from workyard.workers.kinds.agents.planner.context_builder import worth_of
from workyard.workers.kinds.agents.planner.replies import Choice, Proposal, Reading, Reflection, Verdict
from workyard.workers.kinds.agents.planner.state import Observation, Plan, PlannerState, PlanStep, ToolResult, now
from workyard.workers.kinds.agents.shared.runtime import AgentRuntime, ToolCall

if TYPE_CHECKING:
    from workyard.orchestrator.execution.context import Context

PhaseName = Literal["plan", "act", "observe", "reflect"]

# Every kept checkpoint holds a copy of the state. All results stay in the job's events.
KEPT_RESULTS, KEPT_OBSERVATIONS = 5, 5
BRIEF = 300


def phase_after(reflection: Reflection) -> PhaseName:
    """Reflecting again is the last check, which a goal that is said to be met gets instead of a new plan."""
    replan = reflection.next == "replan" or reflection.plan_valid != "yes"
    if reflection.next == "done" or (replan and reflection.goal_achieved == "yes"):
        return "reflect"
    return "plan" if replan else "act"


@dataclass
class Round:
    state: PlannerState
    runtime: AgentRuntime
    ctx: "Context"
    max_iterations: int

    def run(self, phase: PhaseName) -> Goto | Finish:
        state, shown = self.state, self._plan_as_shown()
        following: PhaseName | Finish = phase
        if question := state.blocking_question:
            state.take_answer(question, self.ctx.ask(question.question))
        else:
            following = getattr(self, phase)()
        if (plan := self._plan_as_shown()) != shown:
            self.ctx.emit("planner.plan", plan)
        if isinstance(following, Finish) or (following in ("plan", "act") and not state.pending_call):
            self._report_progress()
        if isinstance(following, Finish):
            state.status = "completed"
            return following
        if state.blocking_question:
            state.status = "blocked"
        elif self._out_of_iterations(following):
            state.status = "failed"  # set a step ahead, since the step that fails commits nothing
        else:
            state.status = "planning" if following == "plan" else "executing"
        return Goto(following)

    def plan(self) -> PhaseName:
        state = self.state
        self._begin_iteration("plan")
        proposal = self._consult(Proposal)
        for question in proposal.questions:
            state.wonder(question, priority="low" if proposal.steps else "high", blocks=not proposal.steps)
        if not proposal.steps:
            return "plan"
        if proposal.revised_goal and any(fact.source == "user" for fact in state.known_facts):
            state.goal = proposal.revised_goal
        steps = [PlanStep(**step.model_dump()) for step in proposal.steps]
        for step in steps:
            step.intended_tool = step.intended_tool if step.intended_tool in self.runtime.tools else None
        state.plan = Plan(strategy=proposal.strategy, alternatives=proposal.alternatives, steps=steps)
        state.current_step = None
        return "act"

    def act(self) -> PhaseName:
        state = self.state
        if state.pending_call:
            self._call_tool(state.pending_call)
            return "observe"
        if not (step := state.plan.runnable()):
            return "plan"
        self._begin_iteration("act")
        state.current_step, step.status = step.id, "in_progress"
        choice = self._consult(Choice)
        if choice.action == "tool":
            state.pending_call = ToolCall(tool=choice.tool, args=choice.args)
        elif choice.action == "ask_user":
            state.wonder(choice.text)
        elif choice.action == "skip":
            self._end_step("skipped", choice.text)
        else:
            state.learn(choice.text, "inference", "medium")
            self._end_step("completed", choice.text)
        return "reflect" if state.plan.done else "act"

    def observe(self) -> PhaseName:
        state, reading = self.state, self._consult(Reading)
        *earlier, seen = state.observations
        seen.relevance = reading.relevance
        if len(earlier) >= KEPT_OBSERVATIONS:
            state.observations.remove(min(earlier, key=lambda other: worth_of(other, now())))
        for fact in reading.facts:
            state.learn(fact.content, "tool", fact.confidence)
        state.close(reading.answered)
        for doubt in reading.questions:
            state.wonder(doubt.question, priority=doubt.priority, blocks=doubt.blocks_progress)
        if reading.step_status != "needs_more":
            self._end_step(reading.step_status, seen.content)
        return "plan" if reading.step_status == "failed" else "reflect"

    def reflect(self) -> PhaseName | Finish:
        state = self.state
        if state.plan.done:
            return self._last_check()
        reflection = self._consult(Reflection)
        following = phase_after(reflection)
        if reflection.next == "ask_user":
            state.wonder(reflection.question)
        if following == "plan":
            state.say(f"The plan must change. {reflection.reason}")
        if following == "reflect":
            state.current_step = None
            for step in state.plan.steps:
                step.status = step.status if step.done else "skipped"
        return following

    def _last_check(self) -> PhaseName | Finish:
        verdict = self._consult(Verdict)
        if verdict.goal_achieved == "no":
            self.state.say(f"The plan was finished, but the goal is not met. {verdict.missing}")
            return "plan"
        if verdict.goal_achieved == "partial":
            self.ctx.note(f"The goal was met only in part. {verdict.missing}".strip())
        return Finish({"answer": verdict.answer}, partial=verdict.goal_achieved == "partial")

    def _call_tool(self, call: ToolCall) -> None:
        state, outcome = self.state, self.runtime.use(call)
        content = f"Error: {outcome.text}" if outcome.error_code else outcome.text
        seen = Observation(id=state.new_id("o"), source_tool=call.tool, content=content)
        brief = shorten(outcome.text, BRIEF)  # the observation has all of it
        metadata = {"tool": call.tool, "step": state.current_step, "observation": seen.id}
        if outcome.error_code:
            result = ToolResult(success=False, error=brief, metadata=metadata | {"code": outcome.error_code})
        else:
            result = ToolResult(success=True, output=brief, metadata=metadata)
        self.runtime.log_if_refused(call, outcome)
        state.observations.append(seen)
        state.tool_results = [*state.tool_results, result][-KEPT_RESULTS:]
        state.say(f"Called {call.tool} with {shorten(dump(call.args), BRIEF)}.")
        state.pending_call = None

    def _end_step(self, status: Literal["completed", "failed", "skipped"], result: str) -> None:
        step = self.state.step
        step.status, step.result = status, shorten(result, BRIEF) or None
        self.state.say(f'Step "{shorten(step.description, BRIEF)}": {status}.')
        self.state.current_step = None

    def _out_of_iterations(self, phase: PhaseName) -> bool:
        begins_one = phase == "plan" or (phase == "act" and not self.state.pending_call)
        return begins_one and self.state.iteration_count >= self.max_iterations

    def _begin_iteration(self, phase: PhaseName) -> None:
        if self._out_of_iterations(phase):
            message = f"The goal is not reached after {self.max_iterations} iterations (max_iterations)."
            raise FatalError(message, code="MAX_ITERATIONS")
        self.state.iteration_count += 1

    def _consult(self, reply: type[R]) -> R:
        return consult(
            reply, self.state, self.runtime, iterations_left=self.max_iterations - self.state.iteration_count
        )

    def _plan_as_shown(self) -> dict[str, object]:
        steps = [step.model_dump(include={"id", "description", "status"}) for step in self.state.plan.steps]
        return {"strategy": self.state.plan.strategy, "steps": steps}

    def _report_progress(self) -> None:
        state = self.state
        if state.reported_iteration < state.iteration_count:
            state.reported_iteration = state.iteration_count
            progress = {
                "iteration": state.iteration_count,
                "steps_done": sum(step.done for step in state.plan.steps),
                "steps_total": len(state.plan.steps),
                "facts": len(state.known_facts),
                "open_questions": len(state.open_questions),
            }
            self.ctx.emit("planner.progress", progress)
