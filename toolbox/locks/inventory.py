"""Who holds each tool and group, and who waits."""

from typing import Any

from workyard.schemas.catalog import GroupInfo, GroupUse, Inventory, ToolInfo, ToolUse
from workyard.store.scripts import locks as scripts
from workyard.store.store import Store

FRONT_OF_QUEUE = 50


def tool_lock(name: str) -> str:
    return f"tool:{name}"


def group_lock(name: str) -> str:
    return f"group:{name}"


def read_inventory(store: Store, tools: list[ToolInfo], groups: list[GroupInfo]) -> Inventory:
    locks = [tool_lock(tool.name) for tool in tools] + [group_lock(group.name) for group in groups]
    rows = scripts.read_inventory(store, locks=locks, front=FRONT_OF_QUEUE) or []
    holders = [(row["lock"], row["holder"]) for row in rows if "lock" in row]
    lines = {row["lane"]: row for row in rows if "lane" in row}

    def use(holding: list[dict[str, Any]], lanes: list[str]) -> dict[str, Any]:
        found = [lines[lane] for lane in lanes if lane in lines]
        waiters = sorted((waiter for line in found for waiter in line["waiters"]), key=lambda w: int(w["place"]))
        return {
            "holders": holding,
            "waiters": waiters[:FRONT_OF_QUEUE],
            "waiting": sum(line["waiting"] for line in found),
        }

    def tool_use(tool: ToolInfo) -> ToolUse:
        # A call inside a hold has only its group's lock.
        lock = group_lock(tool.group) if tool.group else tool_lock(tool.name)
        holding = [holder for name, holder in holders if name == lock and holder["tool"] == tool.name]
        return ToolUse(**dict(tool), **use(holding, [tool_lock(tool.name)]))

    def group_use(group: GroupInfo) -> GroupUse:
        lanes = [group_lock(group.name), *(tool_lock(tool.name) for tool in tools if tool.group == group.name)]
        return GroupUse(**dict(group), **use([holder for name, holder in holders if name == lanes[0]], lanes))

    return Inventory(tools=[tool_use(tool) for tool in tools], groups=[group_use(group) for group in groups])
