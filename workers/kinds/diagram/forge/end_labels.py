"""Placing the labels at the ends of edges, once the layout is settled, where they cover the least."""

import math
from collections.abc import Iterator
from itertools import pairwise, product

from workyard.workers.kinds.diagram.forge.scene import EDGE_FONT, Connector, EndLabel, Scene
from workyard.workers.kinds.diagram.forge.shapes import PANEL
from workyard.workers.kinds.diagram.forge.text import Text, typeset
from workyard.workers.kinds.diagram.manifests.manifest import Edge
from workyard.workers.kinds.diagram.review.geometry import Box, Nearby, Point, Size

_WRAP = 110
_CLEARANCE = 5
_SETBACKS = (0, 8, 16, 28, 44)


def add_end_labels(scene: Scene, edges: list[Edge]) -> None:
    """`edges` are those of the scene's connectors, in the same order."""
    wanted = [
        (connector, at_target, text)
        for connector, edge in zip(scene.connectors, edges, strict=True)
        for at_target, label in ((False, edge.source_label), (True, edge.target_label))
        if label and (text := typeset(label, EDGE_FONT - 1, _WRAP, edge.style))
    ]
    if not wanted:
        return
    obstacles = Nearby(_obstacles(scene))
    placed: list[Box] = []

    def covered(box: Box) -> int:
        return sum(weight for _, weight in obstacles.overlapping(box)) + 10 * sum(map(box.overlaps, placed))

    for connector, at_target, text in wanted:
        placed.append(min(_places(connector, at_target, text), key=covered))
        connector.end_labels.append(EndLabel(f"{connector.id}-end{int(at_target)}", at_target, text, placed[-1].center))


def _size(text: Text) -> Size:
    return text.padded(2, 0)


def _obstacles(scene: Scene) -> Iterator[tuple[Box, int]]:
    """Each with how bad it is to cover it."""
    for figure in scene.figures:
        yield figure.text_box.moved(*figure.box[:2]) if figure.form is PANEL else figure.box, 10
    for connector in scene.connectors:
        yield from ((Box.around(segment).grown(1), 1) for segment in pairwise(connector.route))
        if connector.text:
            yield Box.centered(connector.text_center, _size(connector.text)), 10


def _places(connector: Connector, at_target: bool, text: Text) -> Iterator[Box]:
    """On either side of the line, nearest to the end first."""
    route = connector.route[::-1] if at_target else connector.route
    (x, y), (width, height) = route[0], _size(text)
    dx, dy = _heading(route[0], route[1])
    along, across = (abs(dx) * width + abs(dy) * height) / 2, (abs(dy) * width + abs(dx) * height) / 2 + _CLEARANCE
    for setback, side in product(_SETBACKS, (1, -1)):
        reach = along + setback + 2
        yield Box.centered((x + dx * reach + dy * across * side, y + dy * reach - dx * across * side), (width, height))


def _heading(start: Point, end: Point) -> Point:
    span = math.dist(start, end) or 1
    return (end[0] - start[0]) / span, (end[1] - start[1]) / span
