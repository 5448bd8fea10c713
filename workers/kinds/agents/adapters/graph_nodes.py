"""A copy of a user's graph that can be left at any moment, and taken up in another process."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.channels import BaseChannel, BinaryOperatorAggregate, LastValue, UntrackedValue
from langgraph.errors import GraphInterrupt
from langgraph.pregel import Pregel

from workyard.orchestrator.execution.current import current_context
from workyard.schemas.steps import Parked, unswallowed
from workyard.toolbox.event_loop import off_loop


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
        with _as_a_try_of_the_node():
            return self._node.invoke(input, config, **options)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        with _as_a_try_of_the_node():
            return await self._node.ainvoke(input, config, **options)


@contextmanager
def _as_a_try_of_the_node() -> Iterator[None]:
    framework, place = current_context().framework, running_node()
    try:
        with unswallowed():
            off_loop(partial(framework.begin_part, place))
            yield
    except Parked:
        raise GraphInterrupt(()) from None
    except GraphInterrupt:
        with suppress(Parked):  # a sibling's wait, after which this node runs again
            off_loop(partial(framework.asked_in, place))
        raise
    except Exception as error:
        framework.failed_in(place, error)
        raise
