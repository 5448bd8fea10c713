"""What only a worker publishes, since it holds for the whole fleet: retention, end hooks and schedules."""

from typing import Any

from workyard.orchestrator.definitions.catalog import Catalog
from workyard.orchestrator.definitions.registry import Registry
from workyard.orchestrator.maintenance.admission import refresh_kind
from workyard.orchestrator.maintenance.schedules import Scheduler
from workyard.store.store import Store


def publish_as_worker(store: Store, registry: Registry, *, replace: bool = True) -> None:
    """With `replace` off, only restore what Redis has lost."""
    Catalog(store).publish(registry, replace=replace, policy=True)
    owner = registry.identity(store.settings.app)
    _publish_end_hooks(store, registry, owner, replace=replace)
    Scheduler(store, registry).publish(owner, replace=replace)
    for kind in registry.workflows if replace else ():
        if store.send(("EXISTS", store.key("shares", kind))):  # its limits may have been raised or removed
            refresh_kind(store, kind, changed=True)


def _publish_end_hooks(store: Store, registry: Registry, owner: list[str], *, replace: bool) -> None:
    def merged(stored: list[dict[str, Any]]) -> list[dict[str, Any]]:
        if stored and not replace:
            return stored
        others = [
            hook for hook in stored if hook["name"] not in registry.end_hooks and not set(hook["owner"]) & set(owner)
        ]
        return others + [hook | {"owner": owner} for hook in registry.end_hooks.values()]

    Catalog(store).change_end_hooks(merged)
