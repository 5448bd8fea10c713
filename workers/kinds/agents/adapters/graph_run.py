"""Runs a user's graph on from its latest checkpoint, and asks a person for each of its interrupts."""

import json
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from langchain_core.runnables import RunnableConfig
from langgraph.types import Command, Interrupt
from pydantic_core import to_jsonable_python

from workyard.orchestrator.execution.current import naming_calls
from workyard.schemas.errors import FatalError
from workyard.schemas.values import dump
from workyard.workers.kinds.agents.adapters.graph_models import ModelCalls
from workyard.workers.kinds.agents.adapters.graph_nodes import running_node
from workyard.workers.kinds.agents.adapters.graph_saver import KEYS, GraphSaver, keys_of

if TYPE_CHECKING:
    from workyard.orchestrator.execution.context import Context


async def run_graph(graph: Any, given: Any, ctx: "Context", context: Any, *, stream: bool) -> Any:
    saver, models = GraphSaver(ctx.scratch), ModelCalls(ctx, stream=stream)
    saver.check_fits(graph)
    graph = graph.copy({"checkpointer": saver})
    config: RunnableConfig = {"configurable": {"thread_id": ctx.job_id, KEYS: keys_of(graph)}, "callbacks": [models]}
    options = {"stream_mode": "messages", "subgraphs": True} if stream else {}
    has_run = False
    while True:
        if saver.supersteps:
            snapshot = await graph.aget_state(config, subgraphs=True)
            if not snapshot.tasks:
                return {key: value for key, value in snapshot.values.items() if key in graph.output_channels}
            answers = {asked.id: await _answer(ctx, asked) for asked in _open_interrupts(snapshot)}
            if has_run and not answers:
                raise FatalError(f'The graph stopped before "{snapshot.tasks[0].name}", and asked nothing.')
            given = Command(resume=answers) if answers else None
        try:
            with naming_calls(running_node), models.in_charge(), ctx.framework.asking_anew_after_a_failure():
                async for _ in graph.astream(given, config, context=context, durability="sync", **options):
                    pass
        except AttributeError as error:
            if error.name != "_put_checkpoint_fut":  # how LangGraph fails to save a graph that has no checkpointer
                raise
            message = "A subgraph has checkpointer=False, so it could not go on after a wait. Compile it without that."
            raise FatalError(message, code="UNSUPPORTED_GRAPH") from error
        finally:
            ctx.framework.got_as_far_as(saver.supersteps)
        ctx.framework.check_not_parked()
        has_run = True


def _open_interrupts(snapshot: Any) -> list[Interrupt]:
    """A subgraph's own, since the node around it may still list one that was answered just before a crash."""
    return [
        asked
        for task in snapshot.tasks
        if task.result is None
        for asked in (_open_interrupts(task.state) if getattr(task.state, "tasks", None) else task.interrupts)
    ]


async def _answer(ctx: "Context", asked: Interrupt) -> Any:
    """Text is answered with text. Any other value is shown as JSON, and answered with that."""
    if isinstance(asked.value, str) and asked.value.strip():
        return await ctx.aio.ask(asked.value, key=asked.id)
    reply = await ctx.aio.ask(dump(to_jsonable_python(asked.value, fallback=str)), key=asked.id)
    with suppress(ValueError):
        return json.loads(reply)
    return reply
