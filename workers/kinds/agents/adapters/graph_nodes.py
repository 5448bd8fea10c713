"""A copy of a user's graph that can be left at any moment, and taken up in another process."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.channels import BaseChannel, BinaryOperatorAggregate, LastValue, UntrackedValue
from langgraph.errors import GraphInterrupt
from langgraph.pregel import Pregel

from workyard.schemas.steps import Parked


def running_node() -> str:
    """A name that is the same after a crash, and differs on each visit of a node."""
    return str((var_child_runnable_config.get() or {}).get("metadata", {}).get("langgraph_checkpoint_ns", ""))


def adapted(graph: Pregel[Any, Any, Any, Any]) -> Any:
    def adapted_node(node: Any) -> Any:
        if isinstance(node.bound, Pregel):
            return node.copy({"bound": (inner := adapted(node.bound)), "subgraphs": [inner]})
        return node.copy({"bound": _Pausing(node.bound)})

    nodes = {name: adapted_node(node) for name, node in graph.nodes.items()}
    return graph.copy({"nodes": nodes, "channels": {name: _saved(one) for name, one in graph.channels.items()}})


def _saved(channel: Any) -> Any:
    """An untracked value lasts for one run, as a middleware's count of calls does. Here that is the whole job."""
    if not isinstance(channel, UntrackedValue):
        return channel
    kept: BaseChannel[Any, Any, Any] = (
        LastValue(channel.typ) if channel.guard else BinaryOperatorAggregate(Any, lambda _, latest: latest)
    )
    kept.key = channel.key
    return kept


class _Pausing(Runnable[Any, Any]):
    """LangGraph drops the work of a node's siblings when it raises, but lets them finish when it is interrupted."""

    def __init__(self, node: Runnable[Any, Any]) -> None:
        self._node = node

    def invoke(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        with _parking_as_an_interrupt():
            return self._node.invoke(input, config, **options)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        with _parking_as_an_interrupt():
            return await self._node.ainvoke(input, config, **options)


@contextmanager
def _parking_as_an_interrupt() -> Iterator[None]:
    try:
        yield
    except Parked:
        raise GraphInterrupt(()) from None
