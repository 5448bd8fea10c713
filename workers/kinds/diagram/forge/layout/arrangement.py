"""Laying out a whole graph, from the inside out.

A group that no edge crosses is laid out alone, in its own direction, and is then one box to its surroundings. What is
left falls into connected parts: each goes to an engine, and the results are packed together.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from workyard.workers.kinds.diagram.forge.layout.grid import grid
from workyard.workers.kinds.diagram.forge.layout.hierarchy import Hierarchy, Tie
from workyard.workers.kinds.diagram.forge.layout.layered import layered
from workyard.workers.kinds.diagram.forge.layout.packing import packed
from workyard.workers.kinds.diagram.forge.layout.problem import (
    GROUP_PADDING,
    TITLE_INSET,
    Cluster,
    Item,
    Link,
    Placement,
    Problem,
    title_band,
)
from workyard.workers.kinds.diagram.forge.layout.routes import (
    add_loops,
    back_to_border,
    from_border,
    size_with_loops,
    without_straight_bends,
)
from workyard.workers.kinds.diagram.forge.markers import MARKERS, USUAL_SIZE
from workyard.workers.kinds.diagram.forge.variants import Variant
from workyard.workers.kinds.diagram.manifests.manifest import Direction
from workyard.workers.kinds.diagram.review.geometry import Box, Size

_TURNED: dict[Direction, Direction] = {"TB": "LR", "LR": "TB", "BT": "RL", "RL": "BT"}
_PART_GAP, _REGION_GAP = 24, 10
_LONG_STUB, _MARKER_ROOM = 32, 22


@dataclass
class Arrangement:
    """`items` has every node, and `texts` the size of every group's title and every edge's label."""

    tree: Hierarchy
    variant: Variant
    items: dict[str, Item]
    texts: dict[str, Size]
    _contents: dict[str, Placement] = field(default_factory=dict)

    def arrange(self, direction: Direction) -> Placement:
        return self._scope(None, _TURNED[direction] if self.variant.turned else direction)

    def _scope(self, home: str | None, direction: Direction) -> Placement:
        parts = [self._part(home, members, ties, direction) for members, ties in self._connected(home)]
        if not self.tree.has_regions(home):
            return self._packed(parts, direction)
        row, stacked, at = Placement(), direction in ("LR", "RL"), 0.0
        for part in parts:
            x, y, width, height = part.extent
            row.include(part, at * (not stacked) - x, at * stacked - y)
            at += (height if stacked else width) + _REGION_GAP
        return row

    def _packed(self, parts: list[Placement], direction: Direction) -> Placement:
        gap = _PART_GAP * self.variant.spacing * (1.5 if any(part.routes for part in parts) else 1)
        return packed(parts, round(gap), in_columns=direction in ("LR", "RL"))

    def _connected(self, home: str | None) -> list[tuple[list[str], list[Tie]]]:
        leaders = {member: member for member in self.tree.children[home]}

        def leader(member: str) -> str:
            while leaders[member] != member:
                leaders[member] = leaders[leaders[member]]
                member = leaders[member]
            return member

        for tie in self.tree.at_home[home]:
            leaders[leader(tie.branches[0])] = leader(tie.branches[1])
        parts: defaultdict[str, tuple[list[str], list[Tie]]] = defaultdict(lambda: ([], []))
        for member in leaders:
            parts[leader(member)][0].append(member)
        for tie in self.tree.at_home[home]:
            parts[leader(tie.branches[0])][1].append(tie)
        return list(parts.values())

    def _item(self, key: str, parent: str | None, direction: Direction) -> Item:
        if key in self.items:
            item = self.items[key]
            item.parent = parent
            if item.bar and direction in ("LR", "RL"):
                item.size = item.room = min(item.size), max(item.size)
            return item
        inside = self._scope(key, self.tree.groups[key].direction or direction)
        extent, title = inside.extent, self.texts[key]
        width = max(extent.width + 2 * GROUP_PADDING, title[0] + 2 * TITLE_INSET, 80)
        size = width, extent.height + 2 * GROUP_PADDING + title_band(title)
        content = Placement({key: Box(0, 0, *size)})
        content.include(inside, (width - extent.width) / 2, GROUP_PADDING + title_band(title))
        self._contents[key] = content
        return Item(key, parent, size, size)

    def _gather(self, problem: Problem, parent: str | None, members: list[str], ties: list[Tie]) -> None:
        """Add members to a problem, and the edges of the open groups among them to `ties`."""
        loose = [member for member in members if parent and member not in self.tree.linked]
        for member in members:
            if member in self.tree.open:
                problem.clusters.append(Cluster(member, parent, self.texts[member]))
                ties += self.tree.at_home[member]
                self._gather(problem, member, self.tree.children[member], ties)
            elif not parent or member in self.tree.linked:
                problem.items.append(self._item(member, parent, problem.direction))
        if loose:
            block = self._packed([self._part(parent, [key], [], problem.direction) for key in loose], problem.direction)
            self._contents[f"{parent}_loose"], size = block, block.extent[2:]
            problem.items.append(Item(f"{parent}_loose", parent, size, size))

    def _part(self, home: str | None, members: list[str], ties: list[Tie], direction: Direction) -> Placement:
        problem = Problem(direction, self.variant.spacing)
        self._gather(problem, None, members, ties)
        if any(MARKERS[end].size > USUAL_SIZE for tie in ties for end in (tie.edge.head, tie.edge.tail)):
            problem.stub = _LONG_STUB
        loops: defaultdict[str, dict[str, Size]] = defaultdict(dict)
        finishers = []
        for tie in ties:
            if tie.ends[0] == tie.ends[1] and tie.ends[0] not in self.tree.open:
                loops[tie.ends[0]][tie.key] = self.texts[tie.key]
            else:
                finishers.append(self._link(problem, tie, None if tie.home == home else tie.home))
        self._make_room_for_markers(problem)
        for item in problem.items:
            if labels := list(loops.get(item.key, {}).values()):
                item.size, item.room = size_with_loops(item.size, labels, problem)
                item.pointed = False
        if problem.links or problem.clusters:
            placement = (None if self.variant.grid else layered(problem)) or grid(problem)
        else:
            placement = Placement({item.key: Box(0, 0, *item.size) for item in problem.items})
        for finish in finishers:
            finish(placement)
        for key, sizes in loops.items():
            add_loops(placement, key, sizes, problem)
        for item in problem.items:
            if content := self._contents.pop(item.key, None):
                box = placement.boxes[item.key]
                placement.include(content, box.x, box.y)
                placement.boxes[item.key] = box
        return placement

    def _make_room_for_markers(self, problem: Problem) -> None:
        """Large markers must not overlap. Three or more links that look alike share one."""
        sides: defaultdict[tuple[str, bool], Counter[Hashable]] = defaultdict(Counter)
        for link in problem.links:
            for key, is_head in ((link.tail, False), (link.head, True)):
                if (item := self.items.get(key)) and (item.bar or problem.stub == _LONG_STUB):
                    sides[key, is_head][link.look, link.backward] += 1
        for (key, _), looks in sides.items():
            needed = _MARKER_ROOM * sum(1 if count > 2 else count for count in looks.values())
            item, (width, height) = self.items[key], self.items[key].size
            item.size = item.room = (width, max(height, needed)) if problem.horizontal else (max(width, needed), height)

    def _link(self, problem: Problem, tie: Tie, parent: str | None) -> Callable[[Placement], None]:
        """Add an edge to a problem, and return what turns the engine's answer into that edge's route."""
        if tie.ends[0] == tie.ends[1]:
            return self._loop_on_group(problem, tie, parent)
        inward = tie.home in tie.ends
        backward = tie.ends[1] == tie.home if inward else tie.backward
        start, end = tie.ends[::-1] if backward else tie.ends
        tail = f"{tie.key}_border" if inward else self.tree.stand_in(start, last=True)
        head = self.tree.stand_in(end, last=False)
        if inward:
            problem.items.append(Item(tail, start, (0, 0), (0, 0), on_border=True))
        borders = (None if inward or tail == start else start, None if head == end else end)
        label, edge = self.texts[tie.key], tie.edge
        look = (edge.line, edge.head, edge.tail, edge.style.stroke, edge.style.stroke_width, edge.style.dashed)
        # On a shared trunk, whose end label is whose? And a fork's bar does a trunk's job itself.
        barred = any(self.items[end].bar for end in tie.ends if end in self.items)
        own = tie.key if edge.source_label or edge.target_label or barred else look
        problem.links.append(Link(tie.key, tail, head, parent, label if label[0] else None, own, backward, borders))

        def finish(placement: Placement) -> None:
            route = without_straight_bends(placement.routes[tie.key])
            if inward:
                route = back_to_border(route, placement.boxes[start])
            if borders[0]:
                route = from_border(route, placement.boxes[start])
            if borders[1]:
                route = from_border(route[::-1], placement.boxes[end])[::-1]
            placement.routes[tie.key] = route[::-1] if backward else route

        return finish

    def _loop_on_group(self, problem: Problem, tie: Tie, parent: str | None) -> Callable[[Placement], None]:
        """The loop turns at an item of its own outside the group, which holds the label."""
        group, turn, label = tie.ends[0], f"{tie.key}_turn", self.texts[tie.key]
        size = max(label[0] + 8, 30), max(label[1], 30)
        problem.items.append(Item(turn, parent, size, size))
        for leg in ("out", "in"):
            tail = self.tree.stand_in(group, last=True)
            problem.links.append(Link(f"{tie.key}_{leg}", tail, turn, parent, None, leg, borders=(group, None)))

        def finish(placement: Placement) -> None:
            box = placement.boxes[group]
            out, back = (from_border(placement.routes.pop(f"{tie.key}_{leg}"), box) for leg in ("out", "in"))
            placement.routes[tie.key] = without_straight_bends(out + back[::-1])
            placement.labels[tie.key] = Box.centered(placement.boxes[turn].center, label)

        return finish
