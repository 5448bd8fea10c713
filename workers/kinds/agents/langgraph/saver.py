"""LangGraph's checkpointer, on the job's scratch hash.

What a step adds is one page, written under its token. The job's state lists the pages of its committed steps and only
those are read, so the latest checkpoint is always the committed one, whatever a lost or retried step left behind.
"""

import zlib
from collections.abc import AsyncIterator, Iterator, Sequence
from itertools import islice
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    get_checkpoint_id,
    get_checkpoint_metadata,
    writes_sort_key,
)
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from workyard.orchestrator.execution.storage import Scratch
from workyard.schemas.errors import FatalError

Address = tuple[str, str, str]
"""A checkpoint's thread, namespace and id."""


class PagedSaver(BaseCheckpointSaver[int]):
    def __init__(self, scratch: Scratch, pages: Sequence[int | str], serde: JsonPlusSerializer | None = None) -> None:
        # As LANGGRAPH_STRICT_MSGPACK, for this saver alone: nothing in Redis can name a class to be built.
        super().__init__(serde=serde or JsonPlusSerializer(allowed_msgpack_modules=None))
        self._scratch = scratch
        self._checkpoints: dict[Address, Any] = {}
        self._writes: dict[Address, dict[tuple[str, int], Any]] = {}
        self._page: list[Any] = []
        self._load(pages)

    def _load(self, pages: Sequence[int | str]) -> None:
        for page in self._scratch.read(pages):
            if page is None:
                raise FatalError("Part of the agent's history is missing from Redis.", code="HISTORY_LOST")
            for change in self.serde.loads_typed(("msgpack", zlib.decompress(page))):
                self._apply(*change)

    def save(self) -> int:
        """Write this step's page, and return its number for the job's state."""
        return self._scratch.write(self._take_page())

    def _take_page(self) -> bytes:
        page, self._page = self._page, []
        return zlib.compress(self.serde.dumps_typed(page)[1])

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        address = _address(config)
        if not address[2]:
            # The last written rather than the highest id, since ids come from the clocks of different workers.
            address = next((known for known in reversed(self._checkpoints) if known[:2] == address[:2]), address)
        return self._tuple(address) if address in self._checkpoints else None

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        wanted = [
            (config or {}).get("configurable", {}).get(f) for f in ("thread_id", "checkpoint_ns", "checkpoint_id")
        ]
        end = get_checkpoint_id(before) if before else None
        found = (
            self._tuple(address)
            for address in tuple(reversed(self._checkpoints))
            if all(part in (None, known) for part, known in zip(wanted, address, strict=True))
            and not (end and address[2] >= end)
        )
        return islice((t for t in found if all(t.metadata.get(k) == v for k, v in (filter or {}).items())), limit)

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        thread, namespace, parent = _address(config)
        address = thread, namespace, checkpoint["id"]
        self._add(
            "put", address, self.serde.dumps_typed([checkpoint, get_checkpoint_metadata(config, metadata), parent])
        )
        return _config(address)

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        for index, (channel, value) in enumerate(writes):
            write = task_path, task_id, WRITES_IDX_MAP.get(channel, index), channel, self.serde.dumps_typed(value)
            self._add("write", _address(config), write)

    def delete_thread(self, thread_id: str) -> None:
        self._add("delete", (thread_id, "", ""), None)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self.get_tuple(config)

    async def alist(self, config: RunnableConfig | None, **options: Any) -> AsyncIterator[CheckpointTuple]:
        for found in self.list(config, **options):
            yield found

    async def aput(self, *arguments: Any, **options: Any) -> RunnableConfig:
        return self.put(*arguments, **options)

    async def aput_writes(self, *arguments: Any, **options: Any) -> None:
        self.put_writes(*arguments, **options)

    async def adelete_thread(self, thread_id: str) -> None:
        self.delete_thread(thread_id)

    def _add(self, verb: str, address: Address, value: Any) -> None:
        self._page.append([verb, address, value])
        self._apply(verb, address, value)

    def _apply(self, verb: str, where: Sequence[str], value: Any) -> None:
        address = where[0], where[1], where[2]
        if verb == "put":
            self._checkpoints[address] = value
        elif verb == "write":
            writes, (_, task, index, *_) = self._writes.setdefault(address, {}), value
            if index < 0 or (task, index) not in writes:  # only an error or an interrupt replaces an earlier one
                writes[task, index] = value
        else:
            self._checkpoints = {known: v for known, v in self._checkpoints.items() if known[0] != address[0]}
            self._writes = {known: v for known, v in self._writes.items() if known[0] != address[0]}

    def _tuple(self, address: Address) -> CheckpointTuple:
        checkpoint, metadata, parent = self.serde.loads_typed(self._checkpoints[address])
        writes = sorted(self._writes.get(address, {}).values(), key=lambda write: writes_sort_key(*write[:3]))
        pending = [(task, channel, self.serde.loads_typed(value)) for _, task, _, channel, value in writes]
        parent_config = _config((address[0], address[1], parent)) if parent else None
        return CheckpointTuple(_config(address), checkpoint, metadata, parent_config, pending)


def _address(config: RunnableConfig) -> Address:
    given = config["configurable"]
    return str(given["thread_id"]), given.get("checkpoint_ns", ""), given.get("checkpoint_id") or ""


def _config(address: Address) -> RunnableConfig:
    return {"configurable": dict(zip(("thread_id", "checkpoint_ns", "checkpoint_id"), address, strict=True))}
