"""What workers publish about their app, so that a producer needs none of its code, and who is alive to serve it."""

import json
from functools import lru_cache
from typing import TYPE_CHECKING

from workyard.schemas.catalog import GroupInfo, Inventory, KindInfo, QueueInfo, ToolInfo, WorkerInfo
from workyard.schemas.errors import UnknownKind
from workyard.schemas.values import dump, shorten
from workyard.store.store import Store
from workyard.toolbox.locks.inventory import read_inventory

if TYPE_CHECKING:
    from workyard.orchestrator.definitions.registry import Registry

_parse_kind = lru_cache(maxsize=256)(KindInfo.model_validate_json)


class Catalog:
    def __init__(self, store: Store) -> None:
        self._store = store

    def publish(self, registry: "Registry", *, replace: bool = True) -> None:
        """The newest entry wins. With `replace` off, only restore entries that Redis has lost."""
        kinds = [workflow.describe(self._store.settings.model) for workflow in registry.workflows.values()]
        tables = {
            "kinds": {kind.name: kind.model_dump_json() for kind in kinds},
            "routes": {kind.name: dump([phase.name for phase in kind.phases]) for kind in kinds},
            "tools": {name: tool.describe().model_dump_json() for name, tool in registry.toolbox.tools.items()},
            "groups": {name: group.model_dump_json() for name, group in registry.toolbox.groups.items()},
        }
        with self._store.redis() as client, client.pipeline() as pipe:
            for table, entries in tables.items():
                for name, entry in entries.items():
                    (pipe.hset if replace else pipe.hsetnx)(self._store.key(table), name, entry)
            pipe.execute()

    def kind(self, name: str) -> KindInfo:
        name = shorten(str(name), 80)
        if entry := self._entry("kinds", name):
            return _parse_kind(entry)
        if known := ", ".join(kind.name for kind in self.kinds()):
            raise UnknownKind(f"There is no kind {dump(name)}. The known kinds are {known}.")
        raise UnknownKind(f"There is no kind {dump(name)}: no worker has run here yet. Start one with `workyard up`.")

    def kinds(self) -> list[KindInfo]:
        return [_parse_kind(entry) for entry in self._entries("kinds")]

    def tool(self, name: str) -> ToolInfo | None:
        entry = self._entry("tools", name)
        return ToolInfo.model_validate_json(entry) if entry else None

    def tools(self) -> list[ToolInfo]:
        return [ToolInfo.model_validate_json(entry) for entry in self._entries("tools")]

    def inventory(self) -> Inventory:
        groups = [GroupInfo.model_validate_json(entry) for entry in self._entries("groups")]
        return read_inventory(self._store.run, self.tools(), groups)

    def fleet(self) -> tuple[list[WorkerInfo], list[QueueInfo]]:
        """The live workers, and every queue that has a worker or a ready step."""
        ready, raw, _ = self._store.evaluate("reads/read_fleet")
        workers = sorted((WorkerInfo.model_validate(info) for info in json.loads(raw or "[]")), key=lambda w: w.name)
        ready = {queue: {"depth": 0, "age": 0} for worker in workers for queue in worker.queues} | (ready or {})
        return workers, [
            QueueInfo(
                name=name,
                depth=ready[name]["depth"],
                oldest_seconds=ready[name]["age"] / 1000,
                workers=sum(name in worker.queues and not worker.draining for worker in workers),
            )
            for name in sorted(ready)
        ]

    def _entry(self, table: str, name: str) -> bytes | None:
        with self._store.redis() as client:
            entry: bytes | None = client.hget(self._store.key(table), name)
        return entry

    def _entries(self, table: str) -> list[bytes]:
        with self._store.redis() as client:
            return [entry for _, entry in sorted(client.hgetall(self._store.key(table)).items())]
