"""The tools and groups of one app, and the locks that each needs."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from workyard.schemas.catalog import GroupInfo
from workyard.schemas.errors import DefinitionError, ToolError, TransientError
from workyard.schemas.middleware import Middleware
from workyard.schemas.values import check_defined_name, dump, shorten
from workyard.toolbox.locks.inventory import group_lock, tool_lock
from workyard.toolbox.spec import ToolSpec, check_capacity


@dataclass(frozen=True)
class Lane:
    """Waiters who need the same locks, apart from a key, share one wait queue."""

    name: str
    needs: str
    """The locks as JSON, narrowest first."""


class ToolBox:
    def __init__(self) -> None:
        self.tools: dict[str, ToolSpec] = {}
        self.groups: dict[str, GroupInfo] = {}
        self.unlisted: dict[str, Callable[[], list[ToolSpec]]] = {}
        """Servers that were down when the app was imported, each with the way to ask for its tools."""
        self.middleware: list[Middleware] = []
        self._discovering = threading.Lock()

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
        self.check_group(tool.group, f'Tool "{tool.name}"')
        self.tools = self.tools | {tool.name: tool}  # a new dict, as another thread may be reading the old

    def check_group(self, group: str | None, user: str) -> None:
        if group is not None and group not in self.groups:
            raise DefinitionError(f'{user} names the unknown group "{group}". Define it first, with `app.group`.')

    def discover(self) -> list[TransientError]:
        """Add the tools of unlisted servers that have come up, and return why the others have not."""
        outages = []
        with self._discovering:
            for server, list_tools in list(self.unlisted.items()):
                try:
                    tools = list_tools()
                except TransientError as outage:
                    outages.append(outage)
                    continue
                for tool in tools:
                    self.add(tool)
                del self.unlisted[server]
        return outages

    def get(self, name: str) -> ToolSpec:
        outages = [] if name in self.tools else self.discover()
        if name in self.tools:
            return self.tools[name]
        if outages:
            raise TransientError(f'The tool "{name}" is not known yet. {outages[0]}', code=outages[0].code)
        raise ToolError(unknown_tool(name, list(self.tools)), code="UNKNOWN_TOOL")

    def with_function(self, function: object) -> ToolSpec | None:
        return next((spec for spec in self.tools.values() if spec.function and spec.function == function), None)

    def name_of(self, tool: str | Callable[..., object]) -> str:
        """A function's own name may be that of another tool, or of none."""
        spec = None if isinstance(tool, str) else self.with_function(tool)
        return spec.name if spec else getattr(tool, "__name__", str(tool))

    def check_inside_hold(self, tool: ToolSpec, group: str) -> None:
        """Refuse a call that could wait for a lock while its job holds `group`."""
        if self.lane_for_tool(tool) is None:
            return
        if tool.group != group:
            why = "it needs another lock"
        elif tool.lock_key:
            why = "it could wait for its lock_key"
        elif tool.capacity and tool.capacity < self.groups[group].capacity:
            why = "its own capacity is below the group's, so it could wait"
        else:
            return
        raise ToolError(f'Tool "{tool.name}" cannot be called while holding "{group}": {why}.', code="LOCK_INSIDE_HOLD")

    def locks(self) -> dict[str, dict[str, object]]:
        """The capacity and slots of every lock but the keys, by its name."""
        needs = [*map(_tool_need, self.tools.values()), *map(self._group_need, self.groups)]
        return {str(need["name"]): need for need in needs}

    def lanes(self) -> list[Lane]:
        return [*filter(None, map(self.lane_for_tool, self.tools.values())), *map(self.lane_for_hold, self.groups)]

    def lane_for_tool(self, tool: ToolSpec) -> Lane | None:
        if tool.capacity is None and tool.group is None and tool.lock_key is None:
            return None
        needs = [_tool_need(tool), *(self._group_need(group) for group in (tool.server_group, tool.group) if group)]
        return Lane(tool_lock(tool.name), dump(needs))

    def lane_for_hold(self, group: str) -> Lane:
        if group not in self.groups:
            known = ", ".join(self.groups) or "none"
            raise ToolError(f"There is no group {group!r}. The groups are: {known}.", code="UNKNOWN_GROUP")
        return Lane(group_lock(group), dump([self._group_need(group)]))

    def _group_need(self, name: str) -> dict[str, object]:
        return self.groups[name].model_dump(exclude_none=True) | {"name": group_lock(name)}


def _tool_need(tool: ToolSpec) -> dict[str, object]:
    return {"name": tool_lock(tool.name), "capacity": tool.capacity or 2**40}


def unknown_tool(name: str, known: list[str]) -> str:
    return f"There is no tool {shorten(repr(name), 80)}. The tools are: {', '.join(sorted(known)) or 'none'}."
