"""A manifest as a tree of groups, with each edge filed under the lowest group that holds both its ends."""

import random
from collections import defaultdict
from dataclasses import dataclass

from workyard.workers.kinds.diagram.manifests.manifest import Edge, Group, Manifest, Node
from workyard.workers.kinds.diagram.review.manifest_review import groups_within_themselves


@dataclass
class Tie:
    """An edge. `branches` are the children of `home` that hold its ends, or `home` itself for an end at `home`."""

    key: str
    edge: Edge
    ends: tuple[str, str]
    home: str | None
    branches: tuple[str, str]
    backward: bool = False


def _reorder(parts: list[str] | list[Tie], order: int) -> None:
    if order == 1:
        parts.reverse()
    elif order:
        random.Random(order).shuffle(parts)


class Hierarchy:
    """Parts go by keys of ours, which are safe as ids in Graphviz and draw.io. Broken references are passed over.

    A group is `open` if an edge crosses its border, and otherwise can be laid out alone.
    """

    def __init__(self, manifest: Manifest, order: int = 0) -> None:
        self.nodes: dict[str, Node] = {f"n{index}": node for index, node in enumerate(manifest.nodes)}
        self.groups: dict[str, Group] = {f"g{index}": group for index, group in enumerate(manifest.groups)}
        group_keys = {group.id: key for key, group in reversed(self.groups.items())}
        self.keys = group_keys | {node.id: key for key, node in reversed(self.nodes.items())}
        looped = set(groups_within_themselves(manifest))
        homes = {key: node.group for key, node in self.nodes.items()}
        homes |= {key: None if group.id in looped else group.parent for key, group in self.groups.items()}
        self.parents = {key: None if home is None else group_keys.get(home) for key, home in homes.items()}
        self.children: defaultdict[str | None, list[str]] = defaultdict(list)
        for key in sorted(self.parents, key=self._first_mentions().__getitem__):
            self.children[self.parents[key]].append(key)
        self.open: set[str] = set()
        self.ties = [
            self._tie(f"e{index}", edge)
            for index, edge in enumerate(manifest.edges)
            if edge.source in self.keys and edge.target in self.keys
        ]
        self.linked = {end for tie in self.ties for end in tie.ends} | self.open
        self.at_home: defaultdict[str | None, list[Tie]] = defaultdict(list)
        for tie in self.ties:
            self.at_home[tie.home].append(tie)
        self._levels: dict[str, int] = {}
        for home, members in self.children.items():
            self._break_cycles(members, self.at_home[home])
        for members in self.children.values():
            _reorder(members, order)
        for ties in self.at_home.values():
            _reorder(ties, order)

    def descendants(self, key: str | None) -> list[str]:
        """Parents come before their children."""
        found = list(self.children.get(key, ()))
        for member in found:
            found += self.children.get(member, ())
        return found

    def stand_in(self, key: str, *, last: bool) -> str:
        """The part that an edge to an open group is aimed at: one at the start or the end of its flow."""
        while key in self.open:
            members = [member for member in self.children[key] if member in self.linked]
            level = (max if last else min)(self._levels[member] for member in members)
            outermost = [member for member in members if self._levels[member] == level]
            key = outermost[(len(outermost) - 1) // 2]
        return key

    def has_regions(self, key: str | None) -> bool:
        """Whether a group holds concurrent regions, which have no name and no edge, and nothing else."""
        members = [self.groups.get(member) for member in self.children.get(key, ())]
        if key is None or len(members) < 2 or not all(m and m.kind == "region" and not m.label for m in members):
            return False
        return not any(self.parents[end] == key for tie in self.ties for end in tie.ends)

    def lineage(self, key: str) -> list[str]:
        line = [key]
        while parent := self.parents[line[-1]]:
            line.append(parent)
        return line[::-1]

    def _first_mentions(self) -> dict[str, int]:
        """A group stands where its first node does, which is where the author wrote it."""
        places: dict[str, int] = {}
        for key in self.parents:
            for part in self.lineage(key):
                places.setdefault(part, len(places))
        return places

    def _drawn_end(self, end: str, border: str | None, other: str) -> str:
        """An edge stops at a group's border only if it would cross it."""
        key, group = self.keys[end], self.keys.get(border or end, "")
        return group if group in self.lineage(key) and group not in self.lineage(self.keys[other]) else key

    def _tie(self, key: str, edge: Edge) -> Tie:
        ends = (
            self._drawn_end(edge.source, edge.source_border, edge.target),
            self._drawn_end(edge.target, edge.target_border, edge.source),
        )
        source, target = map(self.lineage, ends)
        shared = sum(a == b for a, b in zip(source, target, strict=False)) - (ends[0] == ends[1])
        home = source[shared - 1] if shared else None
        self.open.update(source[shared:-1], target[shared:-1])
        if home is not None and home in ends:
            self.open.add(home)
        return Tie(key, edge, ends, home, (source[min(shared, len(source) - 1)], target[min(shared, len(target) - 1)]))

    def _break_cycles(self, members: list[str], ties: list[Tie]) -> None:
        """Mark the edges that close a cycle, walking from the author's starting points, and find each part's level."""
        leaving: dict[str, list[Tie]] = {member: [] for member in members}
        ties = [tie for tie in ties if tie.home not in tie.ends and tie.ends[0] != tie.ends[1]]
        for tie in ties:
            leaving[tie.branches[0]].append(tie)
        entered = {tie.branches[1] for tie in ties}
        finished: dict[str, None] = {}
        started: set[str] = set()
        for start in sorted(members, key=lambda member: member in entered and member != members[0]):
            stack = [] if start in started else [(start, iter(leaving[start]))]
            started.add(start)
            while stack:
                if (step := next(stack[-1][1], None)) is None:
                    finished[stack.pop()[0]] = None
                elif (ahead := step.branches[1]) in started:
                    step.backward = ahead not in finished
                else:
                    started.add(ahead)
                    stack.append((ahead, iter(leaving[ahead])))
        self._levels |= dict.fromkeys(members, 0)
        for member in reversed(finished):
            for tie in leaving[member]:
                if not tie.backward:
                    self._levels[tie.branches[1]] = max(self._levels[tie.branches[1]], self._levels[member] + 1)
