"""Who holds each tool, group and slot, who waits, and how much each was used."""

import json
from collections import defaultdict
from typing import Any

from workyard.schemas.catalog import GroupInfo, GroupUse, HeldKey, Inventory, SlotUse, ToolInfo, ToolUse
from workyard.store.scripts import locks as scripts
from workyard.store.store import Store
from workyard.toolbox.locks.definitions import group_lock, tool_lock
from workyard.toolbox.locks.usage import LastDay

FRONT_OF_QUEUE = 50
Row = dict[str, Any]


def slot_label(host: str | None, slot: str) -> str:
    return f"{host}/{slot}" if host else slot


def read_slots(store: Store, group: GroupInfo) -> list[SlotUse]:
    """The slots that are on offer, and those that are disabled on a host that has gone."""
    if not (group.slots or group.per_host):
        return []
    lock = group_lock(group.name)
    with store.redis() as client, client.pipeline() as pipe:
        offers, disabled = pipe.hgetall(store.key("offers", lock)).hgetall(store.key("disabled_slots", lock)).execute()
    pools = {host.decode(): json.loads(slots) for host, slots in sorted(offers.items())}
    found = {
        slot_label(host, slot): SlotUse(name=slot, host=host or None)
        for host, slots in (pools if group.per_host else {"": group.slots}).items()
        for slot in slots or ()
    }
    for label, record in sorted(disabled.items()):
        host, _, slot = label.decode().partition("/") if group.per_host else ("", "", label.decode())
        found[label.decode()] = SlotUse(name=slot, host=host or None, disabled=json.loads(record))
    return list(found.values())


def read_inventory(store: Store, tools: list[ToolInfo], groups: list[GroupInfo]) -> Inventory:
    reading = _Reading(store, [tool_lock(tool.name) for tool in tools] + [group_lock(group.name) for group in groups])
    return Inventory(
        tools=list(map(reading.tool, tools)),
        groups=[reading.group(group, tools) for group in groups],
        keys=reading.keys,
        keys_held=reading.keys_held,
    )


class _Reading:
    def __init__(self, store: Store, locks: list[str]) -> None:
        self._store = store
        found = scripts.read_inventory(store, locks=locks, front=FRONT_OF_QUEUE)
        self.keys, self.keys_held = list(map(HeldKey.model_validate, found.get("keys", ()))), found["keys_held"]
        self._holders: dict[str, list[Row]] = defaultdict(list)
        self._lines: dict[str, list[Row]] = defaultdict(list)
        for row in found.get("rows", ()):
            if "lock" in row:
                self._holders[row["lock"]].append(row)
            else:
                self._lines[row["lane"].partition("|")[0]].append(row)
        with store.redis() as client:
            capacities = client.hmget(store.key("locks"), [f"{lock}|capacity" for lock in locks]) if locks else []
        self._set = {lock: int(n) for lock, n in zip(locks, capacities, strict=True) if n is not None}
        self._day = LastDay(store, found["now"])

    def tool(self, tool: ToolInfo) -> ToolUse:
        lock = tool_lock(tool.name)
        # A call inside a hold has only its group's lock.
        rows = self._holders[group_lock(tool.group) if tool.group else lock]
        holders = [_holder(row, tool.group) for row in rows if row["holder"]["tool"] == tool.name]
        capacity = self._set.get(lock, tool.capacity)
        day = self._day.of(lock, capacity, [(row["holder"]["since"], 1) for row in self._holders[lock]])
        facts = {"capacity": capacity, "capacity_set": lock in self._set, "last_day": day, "in_use": len(holders)}
        return ToolUse(**dict(tool) | facts, holders=holders, **self._line([lock]))

    def group(self, group: GroupInfo, tools: list[ToolInfo]) -> GroupUse:
        lock = group_lock(group.name)
        holders = [_holder(row, group.name) for row in self._holders[lock]]
        held = {slot_label((group.per_host and h.get("host")) or "", slot): h for h in holders for slot in h["slots"]}
        slots = []
        for slot in read_slots(self._store, group):
            holder = held.get(label := slot_label(slot.host, slot.name))
            day = self._day.of(f"{lock}|{label}", 1, [(holder["since"], 1)] if holder else [])
            slots.append(slot.model_copy(update={"job_id": holder and holder["job_id"], "last_day": day}))
        enabled = sum(not slot.disabled for slot in slots)
        capacity = self._set.get(lock, enabled if group.per_host else group.capacity)
        capacity = min(capacity, enabled) if group.slots or group.per_host else capacity
        facts = {
            "capacity": capacity,
            "capacity_set": lock in self._set,
            "in_use": sum(holder["size"] for holder in holders),
            "last_day": self._day.of(lock, capacity, [(holder["since"], holder["size"]) for holder in holders]),
        }
        lanes = [lock, *(tool_lock(tool.name) for tool in tools if group.name in (tool.group, *tool.groups))]
        return GroupUse(**dict(group) | facts, holders=holders, slot_use=slots, **self._line(lanes))

    def _line(self, lanes: list[str]) -> dict[str, Any]:
        lines = [line for lane in lanes for line in self._lines[lane]]
        waiters = sorted((waiter for line in lines for waiter in line["waiters"]), key=lambda w: int(w["place"]))
        return {"waiters": waiters[:FRONT_OF_QUEUE], "waiting": sum(line["waiting"] for line in lines)}


def _holder(row: Row, group: str | None) -> Row:
    """With its slots of this group. A request of format 1 has one slot, and no more is recorded."""
    holder = row["holder"]
    slots = json.loads(row["slots"]).get(group, []) if "slots" in row else [holder["slot"]] if "slot" in holder else []
    sized = any(need.get("sized") and need["name"] == row["lock"] for need in json.loads(row["needs"]))
    return dict(holder, slot=next(iter(slots), None), slots=slots, size=holder.get("size", 1) if sized else 1)
