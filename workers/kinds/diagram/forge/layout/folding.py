"""Folding a long, thin layout into several rows, as a line of text is wrapped. Here the flow runs down."""

from bisect import bisect
from collections import defaultdict
from itertools import pairwise
from math import ceil, sqrt

from workyard.workers.kinds.diagram.forge.layout.problem import TRACK_GAP, Placement
from workyard.workers.kinds.diagram.review.geometry import Box, Point

_MOST_LINKS_CUT = 3
_MARGIN = 24
# Pages scroll downwards, so a column may be much longer than a row: its length, and its length over its breadth.
_LONGEST = {True: (1600, 4.5), False: (2400, 6)}


def folded(placement: Placement, cuts: list[tuple[float, int]], spare: float, *, horizontal: bool) -> Placement:
    """`cuts` are the heights at which only links cross, each with their number. `spare` is kept free on the right."""
    extent = placement.extent
    longest, ratio = _LONGEST[horizontal]
    if extent.height < max(longest, ratio * extent.width):
        return placement
    goal = max(0.8 * longest, sqrt(extent.height * (extent.width + 3 * _MARGIN) * (2 if horizontal else 1)))
    piece = extent.height / max(2, ceil(extent.height / goal - 0.25))
    # Several links carried back together are hard to follow, which only a very long row makes worthwhile.
    most = _MOST_LINKS_CUT if extent.height > 1.6 * longest else 1
    usable = [cut for cut in cuts if cut[1] <= most]
    starts = [extent.y]
    while extent.bottom - starts[-1] > 1.4 * piece:
        ideal = starts[-1] + piece
        near = usable[bisect(usable, (ideal - piece / 2,)) : bisect(usable, (extent.bottom - piece / 3,))][:200]
        if not near:
            break
        starts.append(min(near, key=lambda cut: abs(cut[0] - ideal) + cut[1] * piece / 6)[0])

    def row_of(y: float) -> int:
        return max(0, bisect(starts, y) - 1)

    held: list[list[float]] = [[] for _ in starts]
    for box in (*placement.boxes.values(), *placement.labels.values()):
        held[row_of(box.center[1])] += box.x, box.right + spare
    for start, end in (pair for route in placement.routes.values() for pair in pairwise(route)):
        for row in range(row_of(start[1]), row_of(end[1]) + 1):
            held[row] += start[0], end[0]
    shifts = [0.0]
    for this, following in pairwise(held):
        shifts.append(shifts[-1] + round(max(this) - min(following)) + 2 * _MARGIN + (most - 1) * TRACK_GAP)

    def moved(point: Point, row: int) -> Point:
        return point[0] + shifts[row], point[1] - starts[row]

    def moved_boxes(boxes: dict[str, Box]) -> dict[str, Box]:
        return {key: Box(*moved(box[:2], row_of(box.center[1])), *box[2:]) for key, box in boxes.items()}

    crossers: defaultdict[int, list[tuple[float, str]]] = defaultdict(list)
    for key, route in placement.routes.items():
        for start, end in pairwise(route):
            for row in range(row_of(start[1]), row_of(end[1])):
                crossers[row].append((start[0], key))
    result = Placement(moved_boxes(placement.boxes), {}, moved_boxes(placement.labels))
    for key, route in placement.routes.items():
        points = result.routes[key] = [moved(route[0], row_of(route[0][1]))]
        for start, end in pairwise(route):
            for row in range(row_of(start[1]), row_of(end[1])):
                # Links keep their order round the four bends, so they do not cross.
                inner = sorted(crossers[row]).index((start[0], key)) * TRACK_GAP
                outer = (len(crossers[row]) - 1) * TRACK_GAP - inner
                x, lane = start[0] + shifts[row], max(held[row]) + shifts[row] + _MARGIN + outer
                low = starts[row + 1] - starts[row] + _MARGIN + outer
                points += (x, low), (lane, low), (lane, -inner - 8), (start[0] + shifts[row + 1], -inner - 8)
            points.append(moved(end, row_of(end[1])))
    return result
