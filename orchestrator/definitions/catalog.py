"""What workers publish about their app, so that a producer needs none of its code, and who is alive to serve it."""

import json
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from workyard.orchestrator.definitions.publishing import catalog_tables, revision_of
from workyard.schemas.admission import INTERNAL_QUEUE
from workyard.schemas.catalog import Definition, GroupInfo, Inventory, KindInfo, QueueInfo, ToolInfo, WorkerInfo
from workyard.schemas.errors import UnknownKind
from workyard.schemas.models import ModelInfo
from workyard.schemas.values import dump, shorten
from workyard.store.loader import lua_settings
from workyard.store.scripts.reads import read_fleet
from workyard.store.scripts.workers import apply_capacities, publish
from workyard.store.store import Store
from workyard.toolbox.locks.inventory import read_inventory

if TYPE_CHECKING:
    from workyard.orchestrator.definitions.registry import Registry

_parse_kind = lru_cache(maxsize=256)(KindInfo.model_validate_json)


class Catalog:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._kinds: dict[str, tuple[KindInfo, str]] = {}

    def publish(self, registry: "Registry", *, replace: bool = True, policy: bool = False) -> None:
        """The newest entry wins. With `replace` off, only restore entries that Redis has lost.

        With `policy`, which is for workers, this process's settings for retention become the fleet's.
        """
        settings = self._store.settings
        tables = {self._store.key(name): entries for name, entries in catalog_tables(registry, settings.model).items()}
        publish(self._store, tables=tables, policy=dump(lua_settings(settings)) if policy else None, replace=replace)
        lanes = {lane.name: lane.needs for lane in registry.toolbox.lanes()} if replace else {}
        apply_capacities(self._store, lanes=lanes)

    def kind(self, name: str) -> KindInfo:
        return self.entry(name, fresh=True)[0]

    def entry(self, name: str, *, fresh: bool) -> tuple[KindInfo, str]:
        """A kind and the revision of its entry. The script that stores a job refuses a revision that is out of date."""
        name = shorten(str(name), 80)
        if fresh or name not in self._kinds:
            if not (entry := self._entry("kinds", name) or self._entry("kinds_1", name)):
                raise self._unknown_kind(name)
            self._kinds[name] = _parse_kind(entry), revision_of(entry)
        return self._kinds[name]

    def kinds(self) -> list[KindInfo]:
        found = {kind.name: kind for kind in map(_parse_kind, self._entries("kinds_1") + self._entries("kinds"))}
        return [found[name] for name in sorted(found) if not found[name].internal]

    def change_end_hooks(self, change: Callable[[list[dict[str, Any]]], list[dict[str, Any]]]) -> None:
        key = self._store.key("end_hooks")

        def write(pipe: Any) -> None:
            stored = json.loads(pipe.get(key) or "[]")
            if (hooks := change(stored)) != stored:  # a worker must be able to start while Redis is full
                pipe.multi()
                pipe.set(key, dump(hooks)) if hooks else pipe.delete(key)

        with self._store.redis() as client:
            client.transaction(write, key)

    def forget(self, kind: str) -> None:
        """Its definitions stay, for its final jobs."""
        key = self._store.key
        self.change_end_hooks(lambda hooks: [hook for hook in hooks if hook["name"] != kind])
        with self._store.redis() as client, client.pipeline() as pipe:
            routes = [name for name, _ in client.hscan_iter(key("routes"), match=f"{kind}[: ]*")]
            pipe.hdel(key("routes"), kind, *routes).delete(key("limits", kind))
            for table in ("kinds", "kinds_1"):
                pipe.hdel(key(table), kind)
            pipe.execute()
        self._kinds.pop(kind, None)

    def definition(self, kind: str, fingerprint: str) -> tuple[Definition, bool]:
        """What is known of a job's definition, and whether it is the kind's newest. A job of format 1 has none."""
        if not (entry := fingerprint and self._entry("definitions", fingerprint)):
            return Definition(phases=json.loads(self._entry("routes_1", kind) or "[]")), False
        return Definition.model_validate_json(entry), fingerprint.encode() in (
            self._entry("routes", kind) or b""
        ).split()

    def _unknown_kind(self, name: str) -> UnknownKind:
        if known := ", ".join(kind.name for kind in self.kinds()):
            return UnknownKind(f"There is no kind {dump(name)}. The known kinds are {known}.")
        return UnknownKind(f"There is no kind {dump(name)}: no worker has run here yet. Start one with `workyard up`.")

    def tool(self, name: str) -> ToolInfo | None:
        entry = self._entry("tools", name)
        return ToolInfo.model_validate_json(entry) if entry else None

    def model(self, name: str) -> ModelInfo | None:
        entry = self._entry("models", name)
        return ModelInfo.model_validate_json(entry) if entry else None

    def tools(self) -> list[ToolInfo]:
        return [ToolInfo.model_validate_json(entry) for entry in self._entries("tools")]

    def inventory(self) -> Inventory:
        groups = [GroupInfo.model_validate_json(entry) for entry in self._entries("groups")]
        return read_inventory(self._store, self.tools(), groups)

    def fleet(self) -> tuple[list[WorkerInfo], list[QueueInfo]]:
        """The live workers, and every queue that has a worker or a ready step."""
        found = read_fleet(self._store)
        workers = sorted(map(WorkerInfo.model_validate_json, found.get("raw", ())), key=lambda w: w.name)
        ready = {queue: {"depth": 0, "age": 0} for worker in workers for queue in worker.queues} | found.get(
            "queues", {}
        )
        return workers, [
            QueueInfo(
                name=name,
                depth=ready[name]["depth"],
                oldest_seconds=ready[name]["age"] / 1000,
                workers=sum(name in (INTERNAL_QUEUE, *worker.queues) and not worker.draining for worker in workers),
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
