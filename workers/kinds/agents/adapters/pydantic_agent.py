"""A user's Pydantic AI agent as a kind: one step, which is replayed from its journal."""

from collections.abc import AsyncIterable, Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, Field, PydanticUserError, create_model
from pydantic_ai import DeferredToolRequests, RunContext, Tool
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.exceptions import ModelAPIError
from pydantic_ai.messages import PartDeltaEvent, PartStartEvent, TextPart, TextPartDelta

from workyard.orchestrator.definitions.workflow import Finish
from workyard.schemas.catalog import ToolInfo
from workyard.schemas.errors import DefinitionError, FatalError
from workyard.schemas.settings import DAY
from workyard.toolbox.event_loop import off_loop
from workyard.workers.kinds.agents.adapters import tools
from workyard.workers.kinds.agents.adapters.pydantic_durability import WorkyardDurability, durable_run
from workyard.workers.kinds.agents.adapters.pydantic_units import as_phase_error, say

if TYPE_CHECKING:
    from workyard.orchestrator.definitions.registry import Registry
    from workyard.orchestrator.execution.context import Context

DEFERRED = (
    "The agent ended with tool calls that it left to someone else. Give it HandleDeferredToolCalls, "
    "or make them tools of the app with confirm=True."
)


class Goal(BaseModel):
    goal: str = Field(description="What to achieve, in plain words.")


def define(
    app: "Registry", name: str, agent: Any, *, deps: Callable[["Context"], Any] | None, stream: bool, **options: Any
) -> None:
    if not isinstance(agent, AbstractAgent):
        raise DefinitionError(f'"{name}" needs a pydantic_ai.Agent, not {type(agent).__name__}.')
    engines = {
        on: WorkyardDurability(name=name, event_stream_handler=_stream_text if on else None) for on in (False, True)
    }
    engines[bool(stream)].for_agent(agent)  # so that what Pydantic AI refuses is refused now, and not in a job
    model = Goal if deps else _input_of(agent, name)
    options.setdefault("text_field", "goal")
    workflow = app.workflow(name, state=model, **options)

    @workflow.phase(timeout=DAY)  # a tool has a `timeout` of its own, which this must not undercut
    async def running(state: Goal, ctx: "Context") -> Finish:
        given = deps(ctx) if deps else getattr(state.model_copy(deep=True), "deps", None)
        # A streamed request is recorded in another form, so a deploy that changes `stream` leaves a job as it began.
        if not (streams := off_loop(partial(ctx.framework.unit, "stream", "on"))).recorded:
            off_loop(partial(streams.succeed, bool(stream)))
        try:
            with durable_run(ctx), ctx.framework.asking_anew_after_a_failure():
                result = await agent.run(state.goal, deps=given, capabilities=[engines[streams.entry["result"]]])
        except (ModelAPIError, ExceptionGroup) as error:
            raise as_phase_error(error) or error from error
        if isinstance(result.output, DeferredToolRequests):
            raise FatalError(DEFERRED, code="DEFERRED_TOOL_CALLS")
        return Finish({"answer": result.output})


def as_pydantic(tool: ToolInfo) -> Tool[Any]:
    async def call(**args: Any) -> str:
        outcome = tools.use(tool.name, args)
        return f"Error: {outcome.text}" if outcome.error_code else outcome.text

    return Tool.from_schema(call, tool.name, tool.description, tool.params)


def _input_of(agent: AbstractAgent[Any, Any], name: str) -> type[Goal]:
    if agent.deps_type in (object, type(None)):
        return Goal
    try:
        (model := create_model("Goal", __base__=Goal, deps=(agent.deps_type, ...))).model_json_schema()
    except PydanticUserError:
        raise DefinitionError(f'The deps of "{name}" are not JSON. Pass deps=, a function of ctx.') from None
    return model


async def _stream_text(run: RunContext[Any], events: AsyncIterable[Any]) -> None:
    async for event in events:
        if isinstance(event, PartStartEvent) and isinstance(event.part, TextPart):
            say(event.part.content, new_part=True)
        elif isinstance(event, PartDeltaEvent) and isinstance(event.delta, TextPartDelta):
            say(event.delta.content_delta)
