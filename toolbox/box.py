"""The tools and groups of one app, and the locks that each needs."""

from collections.abc import Sequence
from dataclasses import dataclass

from workyard.schemas.catalog import GroupInfo
from workyard.schemas.errors import DefinitionError, ToolError
from workyard.schemas.values import check_defined_name, dump, shorten
from workyard.toolbox.inventory import group_lock, tool_lock
from workyard.toolbox.spec import ToolSpec, check_capacity


@dataclass(frozen=True)
class Lane:
    """Waiters who need the same locks, apart from a key, stand in one line."""

    name: str
    needs: str
    """The locks as JSON, narrowest first."""


class ToolBox:
    def __init__(self) -> None:
        self.tools: dict[str, ToolSpec] = {}
        self.groups: dict[str, GroupInfo] = {}

    def add_group(self, name: str, capacity: int | None, slots: Sequence[str] | None) -> None:
        check_defined_name(name, "group")
        check_capacity(capacity, f'group "{name}"')
        if name in self.groups:
            raise DefinitionError(f'The group "{name}" is defined twice.')
        if slots is not None:
            named = not isinstance(slots, str) and all(isinstance(slot, str) and slot for slot in slots)
            if not (named and slots and len(set(slots)) == len(slots)):
                raise DefinitionError(f'The slots of group "{name}" must be a list of distinct names.')
            if capacity not in (None, len(slots)):
                raise DefinitionError(f'Group "{name}" has {len(slots)} slots but a capacity of {capacity}.')
        size = len(slots) if slots else capacity or 1
        self.groups[name] = GroupInfo(name=name, capacity=size, slots=list(slots) if slots else None)

    def add(self, tool: ToolSpec) -> None:
        if tool.name in self.tools:
            raise DefinitionError(f'The tool "{tool.name}" is defined twice.')
        if tool.group is not None and tool.group not in self.groups:
            message = f'Tool "{tool.name}" names the unknown group "{tool.group}". Define it first, with `app.group`.'
            raise DefinitionError(message)
        self.tools[tool.name] = tool

    def get(self, name: str) -> ToolSpec:
        if name not in self.tools:
            raise ToolError(unknown_tool(name, list(self.tools)), code="UNKNOWN_TOOL")
        return self.tools[name]

    def lane_for_tool(self, tool: ToolSpec) -> Lane | None:
        if tool.capacity is None and tool.group is None and tool.lock_key is None:
            return None
        needs: list[dict[str, object]] = [{"name": tool_lock(tool.name), "capacity": tool.capacity or 2**40}]
        return Lane(tool_lock(tool.name), dump(needs + ([self._group_need(tool.group)] if tool.group else [])))

    def lane_for_hold(self, group: str) -> Lane:
        if group not in self.groups:
            known = ", ".join(self.groups) or "none"
            raise ToolError(f"There is no group {group!r}. The groups are: {known}.", code="UNKNOWN_GROUP")
        return Lane(group_lock(group), dump([self._group_need(group)]))

    def _group_need(self, name: str) -> dict[str, object]:
        return self.groups[name].model_dump(exclude_none=True) | {"name": group_lock(name)}


def unknown_tool(name: str, known: list[str]) -> str:
    return f"There is no tool {shorten(repr(name), 80)}. The tools are: {', '.join(sorted(known)) or 'none'}."
