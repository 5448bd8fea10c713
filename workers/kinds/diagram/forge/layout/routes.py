"""Finishing routes: loops, ends at the borders of groups, and a place for each title that no route crosses."""

from itertools import pairwise

from workyard.workers.kinds.diagram.forge.layout.problem import TITLE_INSET, TITLE_TOP, Placement, Problem
from workyard.workers.kinds.diagram.forge.layout.title_room import free_start
from workyard.workers.kinds.diagram.review.geometry import Box, Nearby, Point, Size, toward

_LOOP_BEND = 6


def _slots(labels: list[Size], problem: Problem) -> list[float]:
    return [max(problem.stub + _LOOP_BEND, label[not problem.horizontal] + 6) for label in labels]


def size_with_loops(size: Size, labels: list[Size], problem: Problem) -> tuple[Size, Size]:
    """The size of a box that has a loop for each label, side by side, and the room that it needs with them."""
    horizontal, reach = problem.horizontal, problem.stub + _LOOP_BEND
    across, along = (size[1], size[0]) if horizontal else size
    needed = sum(_slots(labels, problem))
    if len(labels) > 1 and needed > along:
        across, along = needed if across == along else across, needed
    room = across + 2 * (reach + max(label[horizontal] for label in labels)) + 4, max(along, needed)
    return ((along, across), (room[1], room[0])) if horizontal else ((across, along), room)


def add_loops(placement: Placement, key: str, labels: dict[str, Size], problem: Problem) -> None:
    """Loops go to the right of a box, or under it when the flow is horizontal."""
    horizontal, reach = problem.horizontal, problem.stub + _LOOP_BEND

    def on_page(across: float, along: float) -> Point:
        return (along, across) if horizontal else (across, along)

    box, slots = placement.boxes[key], _slots(list(labels.values()), problem)
    side, at = (box.bottom, box.center[0]) if horizontal else (box.right, box.center[1])
    at -= sum(slots) / 2
    half = min(9, box[3 - horizontal] / 4)
    for (edge, label), slot in zip(labels.items(), slots, strict=True):
        middle, far, at = at + slot / 2, side + reach, at + slot
        corners = [(side, middle - half), (far, middle - half), (far, middle + half), (side, middle + half)]
        placement.routes[edge] = [on_page(*corner) for corner in corners]
        placement.labels[edge] = Box.centered(on_page(far + 2 + label[horizontal] / 2, middle), label)


def from_border(route: list[Point], box: Box) -> list[Point]:
    """Drop the start of a route that lies inside a box."""
    for index, (start, end) in enumerate(pairwise(route)):
        if not box.holds(end):
            inside = box.cut(start, end)
            return [inside[1] if inside else start, *route[index + 1 :]]
    return route


def back_to_border(route: list[Point], box: Box) -> list[Point]:
    """Lengthen a route backwards until it starts on the border of the box that it is in."""
    inside = box.cut(route[0], toward(route[0], route[1], -box.width - box.height))
    return [inside[1] if inside else route[0], *route[1:]]


def without_straight_bends(route: list[Point]) -> list[Point]:
    kept = route[:1]
    for point, after in pairwise(route[1:]):
        if not any(abs(kept[-1][axis] - point[axis]) + abs(point[axis] - after[axis]) < 0.01 for axis in (0, 1)):
            kept.append(point)
    return [*kept, route[-1]]


def title_places(placement: Placement, titles: dict[str, Size]) -> dict[str, Point]:
    """Each place is within its group."""
    bands = {key: Box(*placement.boxes[key][:3], TITLE_TOP + size[1]).grown(-1) for key, size in titles.items()}
    nearby = Nearby((band, key) for key, band in bands.items())
    blockers: dict[str, list[float]] = {key: [] for key in titles}
    for route in placement.routes.values() if titles else ():
        for start, end in pairwise(route):
            for _, key in nearby.along(start, end):
                blockers[key] += start[0], end[0]
    places: dict[str, Point] = {}
    for key, (width, _) in titles.items():
        box = placement.boxes[key]
        x = free_start(box.x, box.right, width, blockers[key])
        places[key] = (TITLE_INSET if x is None else x - box.x, TITLE_TOP)
    return places
