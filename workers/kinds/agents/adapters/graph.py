"""A user's LangGraph graph as a kind: one step, which goes on from the graph's own checkpoints."""

from typing import TYPE_CHECKING, Any

from langgraph.graph.state import CompiledStateGraph, StateGraph
from pydantic import BaseModel, ConfigDict

from workyard.orchestrator.definitions.workflow import Finish
from workyard.schemas.errors import DefinitionError
from workyard.schemas.settings import DAY
from workyard.workers.kinds.agents.adapters.graph_nodes import adapted
from workyard.workers.kinds.agents.adapters.graph_run import run_graph

if TYPE_CHECKING:
    from workyard.orchestrator.definitions.registry import Registry
    from workyard.orchestrator.execution.context import Context


class GraphInput(BaseModel):
    """The graph's own input."""

    model_config = ConfigDict(extra="allow")


def define(
    app: "Registry", name: str, builder: Any, model: type[BaseModel] | None, context: Any, stream: bool, **options: Any
) -> None:
    graph = adapted(_compiled(builder, name))
    workflow = app.workflow(name, state=model or _input_of(graph), **options)

    @workflow.phase(timeout=DAY)  # a tool has a `timeout` of its own, which this must not undercut
    async def running(state: BaseModel, ctx: "Context") -> Finish:
        own = state.model_copy(deep=True)
        given = own if type(own) is graph.builder.input_schema else dict(own)
        return Finish(await run_graph(graph, given, ctx, context, stream=stream))


def _compiled(builder: Any, name: str) -> Any:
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
