"""A user's LangGraph graph as a kind. Each of its supersteps is a step, and so is each round of questions."""

import json
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict

from workyard.orchestrator.definitions.workflow import Finish, Goto
from workyard.schemas.errors import DefinitionError
from workyard.schemas.settings import DAY
from workyard.schemas.values import dump

if TYPE_CHECKING:
    from workyard.orchestrator.definitions.registry import Registry
    from workyard.orchestrator.execution.context import Context


class GraphInput(BaseModel):
    """The graph's own input."""

    model_config = ConfigDict(extra="allow")


class GraphState(BaseModel):
    pages: list[str] = []
    next: list[str] = []
    """The nodes that run next."""
    interrupts: dict[str, Any] = {}
    answers: dict[str, Any] = {}


def define(app: "Registry", name: str, builder: Any, *, context: Any, stream: bool, **options: Any) -> None:
    from workyard.workers.kinds.agents.adapters.graph_run import GraphRun

    graph = _compiled(builder, name)
    options["input"] = options["input"] or _input_of(graph)
    workflow = app.workflow(name, state=GraphState, init=lambda _: GraphState(), **options)

    @workflow.phase(timeout=DAY)  # a tool has a `timeout` of its own, which this must not undercut
    async def running(state: GraphState, ctx: "Context") -> Goto | Finish:
        output = await GraphRun(graph, state, ctx, stream=stream).superstep(context)
        if state.interrupts:
            return Goto("asking")
        return Goto("running", label=", ".join(dict.fromkeys(state.next))) if state.next else Finish(output)

    @workflow.phase
    def asking(state: GraphState, ctx: "Context") -> Goto:
        state.answers = {id_: _answer(ctx, id_, asked) for id_, asked in state.interrupts.items()}
        state.interrupts = {}
        return Goto("running")


def _answer(ctx: "Context", interrupt_id: str, asked: Any) -> Any:
    """Text is answered with text. Any other value is shown as JSON, and answered with that."""
    if isinstance(asked, str) and asked.strip():
        return ctx.ask(asked, key=interrupt_id)
    reply = ctx.ask(dump(asked), key=interrupt_id)
    with suppress(ValueError):
        return json.loads(reply)
    return reply


def _compiled(builder: Any, name: str) -> Any:
    from langgraph.graph.state import CompiledStateGraph, StateGraph

    graph = builder.compile() if isinstance(builder, StateGraph) else builder
    if not isinstance(graph, CompiledStateGraph):
        raise DefinitionError(f'"{name}" needs a StateGraph, or a compiled one, not {type(builder).__name__}.')
    parts: list[Any] = [graph, *(part for _, part in graph.get_subgraphs(recurse=True))]
    if any(part.interrupt_before_nodes or part.interrupt_after_nodes for part in parts):
        raise DefinitionError(f'The graph of "{name}" has breakpoints, where nobody would be asked. Use interrupt().')
    return graph


def _input_of(graph: Any) -> type[BaseModel]:
    """LangGraph would drop a misspelt key in silence."""
    schema = graph.builder.input_schema
    if isinstance(schema, type) and issubclass(schema, BaseModel):
        return schema
    keys: Any = {key: {} for key in graph.builder.schemas[schema]}
    config = ConfigDict(json_schema_extra={"properties": keys, "additionalProperties": False})
    return type("GraphInput", (GraphInput,), {"model_config": config, "__doc__": GraphInput.__doc__})
