"""One superstep of a user's graph. What a node has finished is in Redis at once, so it outlives a crash."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.errors import GraphInterrupt
from langgraph.types import Command
from pydantic_core import to_jsonable_python

from workyard.orchestrator.execution.current import naming_calls
from workyard.schemas.errors import FatalError
from workyard.schemas.steps import Parked
from workyard.toolbox import fibers
from workyard.workers.kinds.agents.langgraph.saver import PagedSaver

if TYPE_CHECKING:
    from workyard.orchestrator.execution.context import Context
    from workyard.workers.kinds.agents.adapters.graph import GraphState

ERROR, INTERRUPT, RESUME = "__error__", "__interrupt__", "__resume__"


@contextmanager
def letting_others_finish() -> Iterator[None]:
    """LangGraph cancels a node's siblings when it raises, but lets them finish when it is interrupted."""
    try:
        yield
    except Parked:
        if not _node():
            raise
        raise GraphInterrupt(()) from None


def _node() -> str:
    """The running node, under a name that is the same after a crash and differs on each visit."""
    return str((var_child_runnable_config.get() or {}).get("metadata", {}).get("langgraph_checkpoint_ns", ""))


class _Saver(PagedSaver):
    """It stores each change when it is made, and also reads what earlier runs of this step stored."""

    def __init__(self, ctx: "Context", pages: Sequence[str]) -> None:
        own = ctx.scratch.appended()
        self.pages = [*pages, *own]
        self._askers: dict[str, str] = {}
        self._resumed: set[str] = set()
        self._appending = fibers.Lock()
        super().__init__(ctx.scratch, pages, JsonPlusSerializer())
        self._resumed.clear()
        self._load(own)

    def unused(self, answers: dict[str, Any]) -> dict[str, Any]:
        """LangGraph would give an answer that a node has had to that node's next question too."""
        return {id_: answer for id_, answer in answers.items() if self._askers.get(id_) not in self._resumed}

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        if all(channel != ERROR for channel, _ in writes):  # a node that failed runs again as if it never had
            with self._appending:
                super().put_writes(config, writes, task_id, task_path)
                self.pages.append(self._scratch.append(self._take_page()))

    def put(self, *arguments: Any, **options: Any) -> RunnableConfig:
        with self._appending:
            config = super().put(*arguments, **options)
            self.pages.append(self._scratch.append(self._take_page()))
        return config

    def _apply(self, verb: str, where: Sequence[str], value: Any) -> None:
        super()._apply(verb, where, value)
        if verb == "write" and value[3] == INTERRUPT:
            for asked in self.serde.loads_typed(value[4]):
                self._askers.setdefault(asked.id, value[1])  # the innermost task, as those around it repeat it
        elif verb == "write" and value[3] == RESUME:
            self._resumed.add(value[1])


class GraphRun:
    def __init__(self, graph: Any, state: "GraphState", ctx: "Context", *, stream: bool) -> None:
        from workyard.workers.kinds.agents.adapters.graph_models import ModelCalls

        if gone := [node for node in state.next if node not in graph.nodes]:
            message = (
                f'The job was to run the node "{gone[0]}", which the graph no longer has. Put it back, then retry.'
            )
            raise FatalError(message, code="UNKNOWN_NODE")
        self._state, self._ctx, self._stream = state, ctx, stream
        self._saver = _Saver(ctx, state.pages)
        self._graph = graph.copy({"checkpointer": self._saver})
        self._models = ModelCalls(ctx, stream=stream)

    async def superstep(self, context: Any) -> Any:
        """Bring the job's state up to date, and return the graph's output so far."""
        ctx, state, graph = self._ctx, self._state, self._graph
        config: RunnableConfig = {"configurable": {"thread_id": ctx.job_id}, "callbacks": self._models.handlers}
        answers = self._saver.unused(state.answers)
        if self._saver.get_tuple(config):
            given: Any = Command(resume=answers) if answers else None
        else:
            given = ctx.input if type(ctx.input) is graph.builder.input_schema else dict(ctx.input)
        options = {"stream_mode": "messages", "subgraphs": True} if self._stream else {}
        with naming_calls(_node), self._models.translating_errors():
            async for _ in graph.astream(
                given, config, context=context, interrupt_after="*", durability="sync", **options
            ):
                pass
        ctx.framework.check_not_parked()
        snapshot = await graph.aget_state(config)
        state.pages, state.answers = self._saver.pages, {}
        state.next = [task.name for task in snapshot.tasks]
        asked = (asked for task in snapshot.tasks if task.result is None for asked in task.interrupts)
        state.interrupts = {one.id: to_jsonable_python(one.value, fallback=str) for one in asked}
        if isinstance(graph.output_channels, str):
            return snapshot.values
        return {key: value for key, value in snapshot.values.items() if key in graph.output_channels}
