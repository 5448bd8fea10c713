"""The definition of an agent kind. Each model call and each round of tools is one step."""

from contextlib import suppress
from typing import TYPE_CHECKING

from pydantic import TypeAdapter, ValidationError

from workyard.orchestrator.definitions.workflow import Finish, Goto, Workflow
from workyard.orchestrator.llm.client import too_many_calls
from workyard.orchestrator.llm.endpoint import importing
from workyard.schemas.errors import FatalError
from workyard.schemas.settings import DAY
from workyard.workers.kinds.agents.langgraph.state import WRITE_TODOS, AgentState, Todo
from workyard.workers.kinds.agents.shared.config import MODEL_PHASE_TIMEOUT, AgentConfig, check_limit
from workyard.workers.kinds.agents.shared.runtime import AgentRuntime, Outcome

if TYPE_CHECKING:
    from workyard.orchestrator.definitions.registry import Registry
    from workyard.orchestrator.execution.context import Context
    from workyard.workers.kinds.agents.langgraph.graph import Conversation

MAX_MODEL_CALLS = 50
DESCRIPTION = "Reach a goal with a model that calls tools and keeps a todo list."
UNREADABLE = Outcome("The arguments were not a JSON object. Make the call again.", "INVALID_ARGUMENTS")


def register(app: "Registry") -> None:
    define(app, AgentConfig("agent", "", None, None), max_model_calls=MAX_MODEL_CALLS)


def define(
    app: "Registry", config: AgentConfig, *, max_model_calls: int, description: str | None = None, **options: object
) -> Workflow[AgentState]:
    check_limit(max_model_calls, "max_model_calls", config.name)
    description = description or DESCRIPTION
    workflow = config.workflow(app, AgentState, steps=3 * max_model_calls, description=description, **options)

    def conversation(state: AgentState, runtime: AgentRuntime, ctx: "Context") -> "Conversation":
        if WRITE_TODOS in runtime.tools:
            message = f'An agent has a "{WRITE_TODOS}" of its own. Rename that tool, or leave it out of `tools`.'
            raise FatalError(message, code="INVALID_DEFINITION")
        with importing:
            from workyard.workers.kinds.agents.langgraph.graph import Conversation

        return Conversation(state, runtime, ctx, calls_left=max_model_calls - state.turns)

    @workflow.phase(timeout=MODEL_PHASE_TIMEOUT)
    def thinking(state: AgentState, ctx: "Context") -> Goto | Finish:
        if state.turns >= max_model_calls:
            raise too_many_calls(max_model_calls)
        reply = conversation(state, AgentRuntime(config, ctx), ctx).think()
        state.turns += 1
        if isinstance(reply, str):
            return Finish({"answer": reply})
        state.calls = reply
        _show_todos(state, ctx)
        return Goto("acting" if reply else "thinking")

    @workflow.phase(timeout=DAY)  # a tool has a `timeout` of its own, which this must not undercut
    def acting(state: AgentState, ctx: "Context") -> Goto:
        if state.turns >= max_model_calls:  # no model would ever read the results
            raise too_many_calls(max_model_calls)
        # Made here, in order, as LangGraph would make them at once on threads that a park cannot unwind.
        runtime, calls = AgentRuntime(config, ctx), [call for call in state.calls if call.tool != WRITE_TODOS]
        outcomes = {call.id: runtime.use(call, among=len(calls)) if call.readable else UNREADABLE for call in calls}
        for call in calls:
            runtime.log_if_refused(call, outcomes[call.id])
        too_long = conversation(state, runtime, ctx).report(outcomes)
        state.calls = []
        return Goto("summarizing" if too_long else "thinking")

    @workflow.phase(timeout=MODEL_PHASE_TIMEOUT)
    def summarizing(state: AgentState, ctx: "Context") -> Goto:
        conversation(state, AgentRuntime(config, ctx), ctx).summarize()
        return Goto("thinking")

    return workflow


def _show_todos(state: AgentState, ctx: "Context") -> None:
    """At once, since the round of tools that the list came with may wait for hours."""
    for call in state.calls:
        if call.tool == WRITE_TODOS:
            with suppress(ValidationError):  # the middleware tells the model
                state.todos = TypeAdapter(list[Todo]).validate_python(call.args.get("todos"))
                ctx.emit("agent.todos", state.model_dump(include={"todos"}))
