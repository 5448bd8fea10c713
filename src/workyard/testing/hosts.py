"""The hosts of a `Yard`. Each has a real profile in Redis, and the yard's one worker stands in for its workers."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from workyard.orchestrator.definitions.publishing import profile_of
from workyard.orchestrator.definitions.registry import Registry
from workyard.schemas.admission import INTERNAL_QUEUE
from workyard.schemas.catalog import Profile, WorkerInfo
from workyard.schemas.errors import NotFound
from workyard.schemas.settings import Settings
from workyard.store.scripts import maintenance, workers
from workyard.store.store import Store


class SimulatedHosts:
    def __init__(self, app: Registry, store: Store) -> None:
        self._app = app
        self._store = store
        self._hosts: dict[str, tuple[Profile, Settings]] = {}

    def add(self, name: str, slots: Mapping[str, Sequence[object]]) -> None:
        named = {group: list(map(str, slots[group])) for group in slots}
        settings = self._store.settings.model_copy(update={"host": name, "slots": named})
        profile = profile_of(self._app, [*self._app.queues, INTERNAL_QUEUE], settings)
        if name in self._hosts:
            self.remove(name)
        self._hosts[name] = profile, settings
        self.renew(name)

    def remove(self, name: str) -> None:
        if name not in self._hosts:
            raise NotFound(f"There is no host {name!r}. The hosts are: {', '.join(self._hosts) or 'none'}.")
        profile, _ = self._hosts.pop(name)
        with self._store.redis() as client:
            client.zadd(self._store.key("live_profiles"), {profile.id: 0})
            client.zadd(self._store.key("heartbeats"), {name: 0})
            client.delete(self._store.key("clock"))  # or a slow test would look like an outage
        maintenance.expire_workers(self._store)
        maintenance.republish(self._store, batch=maintenance.BATCH)

    def renew(self, *only: str) -> None:
        for name in only or self._hosts:
            profile, _ = self._hosts[name]
            facts = {"name": name, "pid": 0, "pool": "test", "concurrency": 1, "kinds": profile.serves}
            info = WorkerInfo.model_validate(dict(profile) | facts | {"started_at": datetime.now(UTC)})
            workers.renew(
                self._store,
                steps=[],
                leases=[],
                worker=name,
                info=info.model_dump_json(),
                profile=profile.id,
                description=profile.model_dump_json(exclude_none=True),
            )

    def queues(self) -> dict[str, Settings]:
        """Each host's own queue, with the settings under which its steps run."""
        return {f"@{profile.id}": settings for profile, settings in self._hosts.values()}
