"""The definition of an agent kind. Each model call and each round of tools is one step."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from workyard.orchestrator.definitions.workflow import Finish, Goto, Workflow
from workyard.orchestrator.llm.client import reason_for, too_many_calls
from workyard.orchestrator.llm.endpoint import importing
from workyard.orchestrator.llm.prompts import find_json, tagged
from workyard.schemas.errors import DefinitionError, FatalError, WaitTimeout
from workyard.schemas.settings import DAY
from workyard.schemas.values import dump, lenient_json
from workyard.toolbox import fibers
from workyard.workers.kinds.agents.langgraph.state import WRITE_TODOS, AgentState, Todo
from workyard.workers.kinds.agents.shared.config import MODEL_PHASE_TIMEOUT, AgentConfig, ThreadedInput, check_limit
from workyard.workers.kinds.agents.shared.runtime import AgentRuntime, Outcome

if TYPE_CHECKING:
    from workyard.orchestrator.definitions.registry import Registry
    from workyard.orchestrator.execution.context import Context
    from workyard.workers.kinds.agents.langgraph.graph import Conversation

MAX_MODEL_CALLS = 50
MOST_COMPLAINTS = 2
ANSWER_AS = "Give your final answer as JSON that fits this JSON Schema, and nothing else:"
DESCRIPTION = "Reach a goal with a model that calls tools and keeps a todo list."
UNREADABLE = Outcome("The arguments were not a JSON object. Make the call again.", "INVALID_ARGUMENTS")


def register(app: "Registry") -> None:
    define(app, AgentConfig("agent", "", None, None), max_model_calls=MAX_MODEL_CALLS)


def define(
    app: "Registry",
    config: AgentConfig,
    *,
    max_model_calls: int,
    output: Any = None,
    parallel_tools: int = 1,
    description: str | None = None,
    **options: object,
) -> Workflow[AgentState]:
    check_limit(max_model_calls, "max_model_calls", config.name)
    check_limit(parallel_tools, "parallel_tools", config.name)
    shape = None if output is None else _shape_of(output, config.name)
    if shape:
        demand = f"{ANSWER_AS}\n{dump(shape.json_schema())}"
        config = replace(config, instructions="\n\n".join(filter(None, (config.instructions, demand))))
    description = description or DESCRIPTION
    workflow = config.workflow(
        app, AgentState, steps=3 * max_model_calls, base=ThreadedInput, description=description, **options
    )

    def conversation(state: AgentState, runtime: AgentRuntime, ctx: "Context") -> "Conversation":
        if WRITE_TODOS in runtime.tools:
            message = f'An agent has a "{WRITE_TODOS}" of its own. Rename that tool, or leave it out of `tools`.'
            raise FatalError(message, code="INVALID_DEFINITION")
        return fibers.blocking(_load_langgraph)(state, runtime, ctx, calls_left=max_model_calls - state.turns)

    @workflow.phase(timeout=MODEL_PHASE_TIMEOUT)
    def thinking(state: AgentState, ctx: "Context") -> Goto | Finish:
        if state.turns >= max_model_calls:
            raise too_many_calls(max_model_calls)
        talk = conversation(state, AgentRuntime(config, ctx), ctx)
        reply = talk.think([*state.unheard, *_messages(ctx)], state.complaint)
        state.turns, state.unheard, state.complaint = state.turns + 1, [], None
        if isinstance(reply, str):
            state.unheard = _messages(ctx)
            answer = reply if state.unheard or not shape else _validated(reply, shape, state)
            if not (state.unheard or state.complaint):
                talk.end_turn()
                return Finish({"answer": answer})
            reply = []
        talk.end_paragraph()
        state.calls = reply
        _show_todos(state, ctx)
        return Goto("acting" if reply else "thinking")

    @workflow.phase(timeout=DAY)  # a tool has a `timeout` of its own, which this must not undercut
    def acting(state: AgentState, ctx: "Context") -> Goto:
        if state.turns >= max_model_calls:  # no model would ever read the results
            raise too_many_calls(max_model_calls)
        # Made here, in order, as LangGraph would make them at once on threads that a park cannot unwind.
        runtime, calls = AgentRuntime(config, ctx), [call for call in state.calls if call.tool != WRITE_TODOS]
        readable = [call for call in calls if call.readable]
        outcomes = dict.fromkeys([call.id for call in calls], UNREADABLE)
        outcomes |= zip([call.id for call in readable], runtime.use_together(readable, parallel_tools), strict=True)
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


def _load_langgraph() -> type["Conversation"]:
    with importing:
        from workyard.workers.kinds.agents.langgraph.graph import Conversation

    return Conversation


def _shape_of(output: Any, name: str) -> TypeAdapter[Any]:
    try:
        (shape := TypeAdapter[Any](output)).json_schema()
    except (PydanticUserError, TypeError) as error:
        raise DefinitionError(f'The output of "{name}" must be a type that pydantic can describe.') from error
    return shape


def _messages(ctx: "Context") -> list[str]:
    """What `manager.send(job_id, "message", text)` has sent by now."""
    heard = []
    with suppress(WaitTimeout):
        while True:
            sent = ctx.receive("message", timeout=0)
            heard.append(sent if isinstance(sent, str) and sent.strip() else lenient_json(sent))
    return heard


def _validated(reply: str, shape: TypeAdapter[Any], state: AgentState) -> Any:
    """Or else it leaves a complaint for the model in the state."""
    try:
        return shape.dump_python(shape.validate_json(json.dumps(find_json(reply))), mode="json", by_alias=True)
    except (ValueError, RecursionError) as error:
        reason = reason_for(error)
    if state.complaints == MOST_COMPLAINTS:
        message = f"The model's answer did not fit `output` in {MOST_COMPLAINTS + 1} tries: {reason}."
        raise FatalError(message, code="MALFORMED_MODEL_REPLY")
    state.complaints += 1
    state.complaint = f"That answer cannot be used. {tagged('reason', reason)}\nSend the corrected JSON alone."
    return None


def _show_todos(state: AgentState, ctx: "Context") -> None:
    """At once, since the round of tools that the list came with may wait for hours."""
    for call in state.calls:
        if call.tool == WRITE_TODOS:
            with suppress(ValidationError):  # the middleware tells the model
                state.todos = TypeAdapter(list[Todo]).validate_python(call.args.get("todos"))
                ctx.emit("agent.todos", state.model_dump(include={"todos"}))
