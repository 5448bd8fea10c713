"""Plane geometry, with y growing downwards. The Forge draws by the same measures that it is judged by."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Generic, NamedTuple, TypeVar

Point = tuple[float, float]
Size = tuple[float, float]
T = TypeVar("T")


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float

    @classmethod
    def around(cls, points: Iterable[Point]) -> "Box":
        xs, ys = zip(*points, strict=True)
        return cls(min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys))

    @classmethod
    def centered(cls, center: Point, size: Size) -> "Box":
        return cls(center[0] - size[0] / 2, center[1] - size[1] / 2, *size)

    @property
    def right(self) -> float:
        return self.x + self.width

    @property
    def bottom(self) -> float:
        return self.y + self.height

    @property
    def center(self) -> Point:
        return self.x + self.width / 2, self.y + self.height / 2

    @property
    def corners(self) -> list[Point]:
        return [(self.x, self.y), (self.right, self.y), (self.right, self.bottom), (self.x, self.bottom)]

    def moved(self, dx: float, dy: float) -> "Box":
        return Box(self.x + dx, self.y + dy, self.width, self.height)

    def grown(self, margin: float) -> "Box":
        return Box(self.x - margin, self.y - margin, self.width + 2 * margin, self.height + 2 * margin)

    def holds(self, point: Point) -> bool:
        return self.x <= point[0] <= self.right and self.y <= point[1] <= self.bottom

    def encloses(self, other: "Box") -> bool:
        return self.holds((other.x, other.y)) and self.holds((other.right, other.bottom))

    def overlaps(self, other: "Box") -> bool:
        return self.x < other.right and other.x < self.right and self.y < other.bottom and other.y < self.bottom

    def cut(self, start: Point, end: Point) -> tuple[Point, Point] | None:
        """The part of a segment that lies inside, if any does."""
        enter, leave = 0.0, 1.0
        for axis in (0, 1):
            low, step = self[axis] - start[axis], end[axis] - start[axis]
            high = low + self[axis + 2]
            if step:
                near, far = (low / step, high / step) if step > 0 else (high / step, low / step)
                enter, leave = max(enter, near), min(leave, far)
            if enter >= leave or (not step and not low <= 0 <= high):
                return None
        return between(start, end, enter), between(start, end, leave)


def between(start: Point, end: Point, share: float) -> Point:
    return start[0] + (end[0] - start[0]) * share, start[1] + (end[1] - start[1]) * share


def toward(start: Point, end: Point, distance: float) -> Point:
    return between(start, end, distance / (math.dist(start, end) or 1))


def length(route: Sequence[Point]) -> float:
    return sum(math.dist(start, end) for start, end in pairwise(route))


def crossing(a: Point, b: Point, c: Point, d: Point) -> float | None:
    """How far along a-b the segment c-d crosses it, from 0 to 1."""
    abx, aby, cdx, cdy = b[0] - a[0], b[1] - a[1], d[0] - c[0], d[1] - c[1]
    turn = abx * cdy - aby * cdx
    if not turn:
        return None
    acx, acy = c[0] - a[0], c[1] - a[1]
    along, across = (acx * cdy - acy * cdx) / turn, (acx * aby - acy * abx) / turn
    return along if 0 <= along <= 1 and 0 <= across <= 1 else None


class Nearby(Generic[T]):
    """Boxes filed by the squares they touch, so that finding neighbours is not a scan of them all."""

    def __init__(self, entries: Iterable[tuple[Box, T]]) -> None:
        self._entries = list(entries)
        self._squares: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
        self._extent = Box.around([c for box, _ in self._entries for c in box.corners] or [(0, 0)])
        self._side = max(200.0, self._extent.width / 100, self._extent.height / 100)
        for index, (box, _) in enumerate(self._entries):
            for square in self._touched(box):
                self._squares[square].append(index)

    def _touched(self, box: Box) -> Iterator[tuple[int, int]]:
        extent, side = self._extent, self._side
        rows = range(int(max(box.y, extent.y) // side), int(min(box.bottom, extent.bottom) // side) + 1)
        for column in range(int(max(box.x, extent.x) // side), int(min(box.right, extent.right) // side) + 1):
            for row in rows:
                yield column, row

    def overlapping(self, box: Box) -> list[tuple[Box, T]]:
        found = {index for square in self._touched(box) for index in self._squares.get(square, ())}
        return [self._entries[index] for index in sorted(found) if self._entries[index][0].overlaps(box)]

    def along(self, start: Point, end: Point) -> list[tuple[Box, T]]:
        span = Box(min(start[0], end[0]), min(start[1], end[1]), abs(end[0] - start[0]), abs(end[1] - start[1]))
        return [entry for entry in self.overlapping(span) if entry[0].cut(start, end)]
