"""The checkpointer of a user's graph. What a node has finished is in Redis at once, so it outlives a crash."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Send

from workyard.orchestrator.execution.storage import Scratch
from workyard.schemas.errors import FatalError
from workyard.schemas.steps import is_unwinding
from workyard.schemas.values import dump
from workyard.toolbox import fibers
from workyard.workers.kinds.agents.langgraph.saver import PagedSaver

ERROR = "__error__"
KEYS = "workyard_keys"
"""Given under `configurable`, from where LangGraph copies it to each checkpoint's metadata."""
TRIGGERS = ("branch:to:", "join:")


class GraphSaver(PagedSaver):
    def __init__(self, scratch: Scratch) -> None:
        self._appending = fibers.Lock()
        super().__init__(scratch, scratch.appended(), JsonPlusSerializer())

    @property
    def supersteps(self) -> int:
        return len(self._checkpoints)

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        # A node that failed runs again as if it never had, or its answer would also go to its next interrupt.
        if not is_unwinding() and all(channel != ERROR for channel, _ in writes):
            with self._appending:
                super().put_writes(config, writes, task_id, task_path)
                self._scratch.append(self._take_page())

    def put(self, *arguments: Any, **options: Any) -> RunnableConfig:
        with self._appending:
            config, page = super().put(*arguments, **options), self._take_page()
            if not is_unwinding():  # of a graph that a node runs, which may have gone on without a call's result
                self._scratch.append(page)
        return config

    def check_fits(self, graph: Any) -> None:
        """After a deploy, LangGraph would skip a node that it no longer has, and all that follows it."""
        graphs = {"": graph, **dict(graph.get_subgraphs(recurse=True))}
        for namespace, address in {address[1]: address for address in self._checkpoints}.items():
            part = graphs.get("|".join(name.partition(":")[0] for name in namespace.split("|")))
            saved = self._tuple(address)
            if not namespace:
                _check_keys(saved, graph)
            values = [*saved.checkpoint["channel_values"].items(), *(write[1:] for write in saved.pending_writes or ())]
            for trigger in _pending(values) if part else ():
                if trigger not in part.channels:  # type: ignore[union-attr]
                    node = trigger.rpartition(":")[2]
                    message = f'The job was to run the node "{node}", which is gone or has other edges. '
                    raise FatalError(message + "Put it back as it was, then retry.", code="UNKNOWN_NODE")


def keys_of(graph: Any) -> str:
    return dump(sorted(graph.builder.channels))


def _check_keys(saved: Any, graph: Any) -> None:
    """A key may come or go. When one does each, a value may have been renamed, and LangGraph would drop it."""
    before, now = set(json.loads(saved.metadata.get(KEYS, "[]"))), set(graph.builder.channels)
    filled = {*saved.checkpoint["channel_values"], *(write[1] for write in saved.pending_writes or ())}
    if (lost := (before - now) & filled) and (added := now - before):
        message = (
            f'The graph\'s state has lost "{min(lost)}", which this job has a value for, and gained "{min(added)}". '
        )
        raise FatalError(message + "Keep both keys until such jobs have ended, then retry.", code="DEFINITION_CHANGED")


def _pending(values: Sequence[tuple[str, Any]]) -> Iterator[str]:
    for channel, value in values:
        if channel.startswith(TRIGGERS) and value not in (set(), (set(), False), [set(), False]):
            yield channel
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, Send):
                yield TRIGGERS[0] + item.node
