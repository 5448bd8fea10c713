"""The grid engine, for graphs too tangled for layers: boxes in rows, and links in the gutters between them.

It needs no Graphviz, takes time in step with the size of the graph, and never runs a link through a box.
"""

import heapq
from collections import defaultdict
from itertools import pairwise
from math import ceil, sqrt

from workyard.workers.kinds.diagram.forge.layout.problem import (
    GROUP_PADDING,
    TITLE_INSET,
    Item,
    Placement,
    Problem,
    title_band,
)
from workyard.workers.kinds.diagram.review.geometry import Box, Point

_LANE, _GUTTER = 5, 20

# A gutter is ("row", r), which lies above row r, or ("column", c), which lies left of column c.
Gutter = tuple[str, int]
Leg = tuple[str, str]


def grid(problem: Problem) -> Placement:
    items, legs = {item.key: item for item in problem.items}, []
    for link in problem.links:
        if link.label:
            items[link.key] = Item(link.key, link.parent, link.label, link.label, reach=0)
        legs.append(list(pairwise([link.tail, link.key, link.head] if link.label else [link.tail, link.head])))
    columns = ceil(sqrt(len(items)))
    rows, opens, closes = _rows(problem, _walk(items, [leg for path in legs for leg in path]), columns)
    cells = {item.key: (row, column) for row, members in enumerate(rows) for column, item in enumerate(members)}
    runs: defaultdict[Gutter, list[tuple[int, int, tuple[int, Leg]]]] = defaultdict(list)
    gutters: dict[tuple[int, Leg], list[Gutter]] = {}
    for index, path in enumerate(legs):
        for leg in path:
            (row, column), (to_row, to_column) = cells[leg[0]], cells[leg[1]]
            side = to_column + (column > to_column)
            # Odd positions are boxes and even ones gutters.
            way = [(("row", row + 1), 2 * column + 1, 2 * to_column + 1)]
            if to_row != row + 1:
                way = [
                    (("row", row + 1), 2 * column + 1, 2 * side),
                    (("column", side), 2 * row + 2, 2 * to_row),
                    (("row", to_row), 2 * side, 2 * to_column + 1),
                ]
            gutters[index, leg] = [gutter for gutter, _, _ in way]
            for gutter, start, end in way:
                runs[gutter].append((min(start, end), max(start, end), (index, leg)))
    lanes = {gutter: _lanes(found) for gutter, found in runs.items()}
    starts: dict[Gutter, float] = {}

    def after(gutter: Gutter, at: float) -> float:
        starts[gutter] = at + _GUTTER * problem.spacing
        return starts[gutter] + max(lanes.get(gutter, {}).values(), default=0) * _LANE + _GUTTER * problem.spacing

    xs, x = [], 0.0
    for column in range(columns):
        width = max((members[column].room[0] for members in rows if column < len(members)), default=0)
        x = after(("column", column), x) + width
        xs.append(x - width / 2)
    right = after(("column", columns), x)
    clusters = {cluster.key: cluster for cluster in problem.clusters}
    depths: dict[str | None, int] = {None: 0}
    for cluster in problem.clusters:
        depths[cluster.key] = depths[cluster.parent] + 1
    # Titles sit in a margin of their own, left of every gutter.
    left = -max((cluster.title[0] + 2 * TITLE_INSET for cluster in problem.clusters), default=0)
    placement, tops, y, deepest = Placement(), {}, 0.0, max(depths.values())
    for row, members in enumerate(rows):
        y = after(("row", row), y)
        for key in opens[row]:
            tops[key], y = y, y + GROUP_PADDING + title_band(clusters[key].title)
        height = max(item.room[1] for item in members)
        for column, item in enumerate(members):
            placement.boxes[item.key] = Box.centered((xs[column], y + height / 2), item.size)
        y += height
        for key in closes[row]:
            y, outset = y + GROUP_PADDING, (deepest - depths[key]) * GROUP_PADDING
            placement.boxes[key] = Box.around([(left - outset, tops[key]), (right + outset, y)])
    after(("row", len(rows)), y)
    for index, (link, path) in enumerate(zip(problem.links, legs, strict=True)):
        route: list[Point] = []
        for leg in path:
            tail, head = placement.boxes[leg[0]], placement.boxes[leg[1]]
            # Links leave left of the middle and arrive right of it, so that the two never share a line.
            route.append((tail.center[0] - items[leg[0]].reach * tail.width / 6, tail.bottom))
            for gutter in gutters[index, leg]:
                at = starts[gutter] + lanes[gutter][index, leg] * _LANE
                route.append((route[-1][0], at) if gutter[0] == "row" else (at, route[-1][1]))
            x = head.center[0] + items[leg[1]].reach * head.width / 6
            route += (x, route[-1][1]), (x, head.y)
        placement.routes[link.key] = route
        if link.label:
            placement.labels[link.key] = placement.boxes.pop(link.key)
    return placement


def _walk(items: dict[str, Item], legs: list[Leg]) -> list[Item]:
    """Breadth first, which puts neighbours in nearby rows."""
    neighbours = defaultdict(list)
    for tail, head in legs:
        neighbours[tail].append(head)
        neighbours[head].append(tail)
    seen: dict[str, Item] = {}
    for start in items:
        queue = [start]
        for key in queue:
            if key not in seen:
                seen[key] = items[key]
                queue += neighbours[key]
    return sorted(seen.values(), key=lambda item: not item.on_border)


def _rows(
    problem: Problem, items: list[Item], columns: int
) -> tuple[list[list[Item]], dict[int, list[str]], dict[int, list[str]]]:
    """Each cluster takes whole rows. Also returns which clusters open before each row, and which close after it."""
    members, inner = defaultdict(list), defaultdict(list)
    for item in items:
        members[item.parent].append(item)
    for cluster in problem.clusters:
        inner[cluster.parent].append(cluster.key)
    rows: list[list[Item]] = []
    opens, closes = defaultdict(list), defaultdict(list)

    def fill(parent: str | None) -> None:
        rows.extend(members[parent][at : at + columns] for at in range(0, len(members[parent]), columns))
        for key in inner[parent]:
            opens[len(rows)].append(key)
            fill(key)
            closes[len(rows) - 1].append(key)

    fill(None)
    return rows, opens, closes


def _lanes(runs: list[tuple[int, int, tuple[int, Leg]]]) -> dict[tuple[int, Leg], int]:
    lanes: dict[tuple[int, Leg], int] = {}
    busy: list[tuple[int, int]] = []
    for start, end, run in sorted(runs):
        lanes[run] = heapq.heappop(busy)[1] if busy and busy[0][0] < start else len(busy)
        heapq.heappush(busy, (end, lanes[run]))
    return lanes
