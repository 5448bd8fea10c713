"""The GeneralManager's methods that change the ToolBox while the fleet runs."""

from workyard.orchestrator.definitions.catalog import Catalog
from workyard.schemas.catalog import GroupInfo, GroupUse, ToolUse
from workyard.schemas.errors import InvalidInput, NotFound
from workyard.schemas.values import dump, shorten
from workyard.store.scripts import locks
from workyard.store.scripts.workers import apply_capacities
from workyard.store.store import Store
from workyard.toolbox.locks.definitions import UNLIMITED, group_lock, tool_lock
from workyard.toolbox.locks.inventory import read_slots


class ToolBoxAdmin:
    """Each change lasts until it is taken back, through restarts and deploys. Holders always finish."""

    _store: Store

    def set_capacity(self, name: str, capacity: int | None) -> GroupUse | ToolUse:
        """Set how many slots of a group or tool may be in use. 0 pauses it, and None goes back to the app's number.

        If a tool and a group have the same name, write "tool:NAME" or "group:NAME".
        """
        if capacity is not None and (type(capacity) is not int or not 0 <= capacity < UNLIMITED):
            raise InvalidInput(f"A capacity must be a whole number from 0, not {shorten(repr(capacity), 40)}.")
        lock, use = self._lock_named(name)
        if isinstance(use, ToolUse) and not use.locked:
            raise InvalidInput(f'Tool "{use.name}" takes no lock, so it cannot be limited. Deploy it with a capacity.')
        if isinstance(use, GroupUse) and use.slots and (capacity or 0) > len(use.slots):
            raise InvalidInput(f'Group "{use.name}" has {len(use.slots)} named slots, so it cannot lend {capacity}.')
        self._hand_over(locks.set_capacity(self._store, lock=lock, capacity=capacity))
        return self._lock_named(lock)[1]

    def disable_slot(self, group: str, slot: str, host: str | None = None, reason: str | None = None) -> GroupUse:
        """Stop lending a named slot. A slot of a `per_host` group needs its `host`."""
        return self._set_slot(group, slot, host, dump({"reason": shorten(str(reason), 500) if reason else None}))

    def enable_slot(self, group: str, slot: str, host: str | None = None) -> GroupUse:
        """Lend a disabled slot again."""
        return self._set_slot(group, slot, host, None)

    def _set_slot(self, name: str, slot: str, host: str | None, record: str | None) -> GroupUse:
        group, slot = self._group(name), str(slot)
        if group.per_host != bool(host):
            why = "is per_host, so name the slot's host" if group.per_host else "is not per_host, so name no host"
            raise InvalidInput(f'Group "{name}" {why}.')
        self._check_slot(group, slot, host or None)
        self._hand_over(locks.set_slot(self._store, lock=group_lock(name), host=host, slot=slot, record=record))
        return self._group(name)

    def _check_slot(self, group: GroupInfo, slot: str, host: str | None) -> None:
        known = [use.name for use in read_slots(self._store, group) if use.host == host]
        if slot not in known:
            where = f" on host {shorten(repr(host), 80)}" if host else ""
            message = f'Group "{group.name}" has no slot {shorten(repr(slot), 80)}{where}. '
            raise NotFound(f"{message}It has: {shorten(', '.join(known), 300) or 'none'}.", code="SLOT_NOT_FOUND")

    def _group(self, name: str) -> GroupUse:
        groups = Catalog(self._store).inventory().groups
        if group := next((group for group in groups if group.name == name), None):
            return group
        known = ", ".join(group.name for group in groups) or "none"
        raise NotFound(f"There is no group {shorten(repr(name), 80)}. The groups are: {known}.", code="UNKNOWN_GROUP")

    def _lock_named(self, name: str) -> tuple[str, GroupUse | ToolUse]:
        inventory = Catalog(self._store).inventory()
        uses: list[tuple[str, GroupUse | ToolUse]] = [(group_lock(group.name), group) for group in inventory.groups]
        uses += [(tool_lock(tool.name), tool) for tool in inventory.tools]
        found = [(lock, use) for lock, use in uses if name in (lock, use.name)]
        if not found:
            raise NotFound(f"There is no tool or group {shorten(repr(name), 80)}.", code="UNKNOWN_TOOL")
        if found[1:]:
            raise InvalidInput(f'"{name}" is both a tool and a group. Write "tool:{name}" or "group:{name}".')
        return found[0]

    def _hand_over(self, more: bool) -> None:
        while more:
            more = apply_capacities(self._store, lanes={})
