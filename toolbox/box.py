"""The tools and groups of one app, and the locks that each needs."""

import threading
from collections.abc import Callable, Collection, Sequence
from typing import Any, Unpack

from workyard.schemas.catalog import GroupInfo
from workyard.schemas.errors import DefinitionError, ToolError, TransientError
from workyard.schemas.middleware import Middleware
from workyard.schemas.values import dump, shorten
from workyard.toolbox import fibers
from workyard.toolbox.locks.definitions import (
    GroupOptions,
    Lane,
    define_group,
    group_entry,
    group_lock,
    lock_entry,
    tool_lock,
)
from workyard.toolbox.spec import ToolSpec


class ToolBox:
    def __init__(self) -> None:
        self.tools: dict[str, ToolSpec] = {}
        self.groups: dict[str, GroupInfo] = {}
        self.unlisted: dict[str, Callable[[], list[ToolSpec]]] = {}
        """Servers that were down when the app was imported, each with the way to ask for its tools."""
        self.middleware: list[Middleware] = []
        self.queues: Collection[str] | None = None
        """Those that this process serves, if it is a worker."""
        self._lanes: dict[str, Lane] = {}
        self._discovering = threading.Lock()

    def add_group(
        self, name: str, capacity: int | None, slots: Sequence[str] | None, **options: Unpack[GroupOptions]
    ) -> None:
        group = define_group(name, capacity, slots, options)
        if name in self.groups:
            raise DefinitionError(f'The group "{name}" is defined twice.')
        self.groups[name] = group

    def add(self, tool: ToolSpec) -> None:
        if tool.name in self.tools:
            raise DefinitionError(f'The tool "{tool.name}" is defined twice.')
        for group in tool.groups:
            self.check_group(group, f'Tool "{tool.name}"')
        orders = {tool.order, *(self.groups[group].order for group in tool.groups)} - {"fifo"}
        if len(orders) > 1:
            raise DefinitionError(f'Tool "{tool.name}" cannot wait both by priority and in turn. Use one order.')
        self.tools = self.tools | {tool.name: tool}  # a new dict, as another thread may be reading the old

    def check_group(self, group: str | None, user: str) -> None:
        if group is not None and group not in self.groups:
            raise DefinitionError(f'{user} names the unknown group "{group}". Define it first, with `app.group`.')

    def discover(self) -> list[TransientError]:
        """Add the tools of unlisted servers that have come up, and return why the others have not."""
        return fibers.in_thread(self._discover) if self.unlisted else []

    def _discover(self) -> list[TransientError]:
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

    def runs_here(self, tool: ToolSpec) -> bool:
        return tool.queue is None or self.queues is None or tool.queue in self.queues

    def is_exclusive(self, tool: ToolSpec) -> bool:
        return any(self.groups[group].exclusive for group in tool.groups)

    def with_function(self, function: object) -> ToolSpec | None:
        return next((spec for spec in self.tools.values() if spec.function and spec.function == function), None)

    def name_of(self, tool: str | Callable[..., object]) -> str:
        """A function's own name may be that of another tool, or of none."""
        spec = None if isinstance(tool, str) else self.with_function(tool)
        return spec.name if spec else getattr(tool, "__name__", str(tool))

    def check_inside_hold(self, tool: ToolSpec, group: str, size: int) -> None:
        """Refuse a call that could wait for a lock while its job holds `group`."""
        if not tool.locked:
            return
        if [name for name in tool.groups if name != tool.server_group] != [group]:
            why = "it needs another lock"
        elif size > 1:
            why = "a hold has one slot"
        elif tool.lock_key:
            why = "it could wait for its lock_key"
        elif tool.capacity and (self.groups[group].per_host or tool.capacity < self.groups[group].capacity):
            why = "its own capacity is below the group's, so it could wait"
        else:
            return
        raise ToolError(f'Tool "{tool.name}" cannot be called while holding "{group}": {why}.', code="LOCK_INSIDE_HOLD")

    def check_size(self, tool: ToolSpec, size: int) -> None:
        """A capacity may be raised and a host may come, but a group's list of slots is fixed."""
        if size > 1 and (slots := self.groups[tool.groups[0]].slots) and size > len(slots):
            message = f'Tool "{tool.name}" asks for {size} slots, and group "{tool.groups[0]}" has {len(slots)}.'
            raise ToolError(message, code="TOO_MANY_SLOTS")

    def locks(self) -> dict[str, dict[str, Any]]:
        """The definition of every lock but the keys, by its name."""
        entries = [*map(_tool_entry, self.tools.values()), *map(group_entry, self.groups.values())]
        return {entry["name"]: entry for entry in entries}

    def lanes(self) -> list[Lane]:
        return [*filter(None, map(self.lane_for_tool, self.tools.values())), *map(self.lane_for_hold, self.groups)]

    def lane_for_tool(self, tool: ToolSpec) -> Lane | None:
        if not tool.locked:
            return None
        if tool.name not in self._lanes:
            groups = [group_entry(self.groups[group]) for group in tool.groups]
            needs = [_tool_entry(tool), *(entry | {"sized": True} for entry in groups[:1]), *groups[1:]]
            self._lanes[tool.name] = Lane(tool_lock(tool.name), dump(needs))
        return self._lanes[tool.name]

    def lane_for_hold(self, group: str) -> Lane:
        if group not in self.groups:
            known = ", ".join(self.groups) or "none"
            raise ToolError(f"There is no group {group!r}. The groups are: {known}.", code="UNKNOWN_GROUP")
        return Lane(group_lock(group), dump([group_entry(self.groups[group])]))


def _tool_entry(tool: ToolSpec) -> dict[str, Any]:
    return lock_entry(tool_lock(tool.name), tool.capacity, tool.order, tool.ageing)


def unknown_tool(name: str, known: list[str]) -> str:
    return f"There is no tool {shorten(repr(name), 80)}. The tools are: {', '.join(sorted(known)) or 'none'}."
