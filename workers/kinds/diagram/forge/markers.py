"""The marks at the ends of edges: each one's draw.io style, and the same mark as strokes."""

import math
from typing import NamedTuple

from workyard.workers.kinds.diagram.manifests.manifest import Arrow
from workyard.workers.kinds.diagram.review.geometry import Point

USUAL_SIZE = 6


class Marker(NamedTuple):
    """`strokes` go back from the tip and across the line, in units of about `size`. The line stops at `stop`.

    A stroke of more than three points is closed, and is filled with the line's color unless the mark is `hollow`.
    """

    name: str
    strokes: list[list[Point]]
    stop: float = 0
    size: int = USUAL_SIZE
    hollow: bool = False

    def style(self, end: str) -> str:
        # draw.io fills the ring of a crow's foot with white.
        filled = not self.hollow or self.name.startswith("ER")
        size = "" if self.size == USUAL_SIZE else f";{end}Size={self.size}"
        return f"{end}Arrow={self.name};{end}Fill={filled:d}{size}"


def _ring(back: float, radius: float) -> list[Point]:
    return [(back - radius * math.cos(n * math.tau / 16), radius * math.sin(n * math.tau / 16)) for n in range(17)]


def _tick(back: float) -> list[Point]:
    return [(back, 0.5), (back, -0.5)]


_FOOT: list[Point] = [(0, 0.5), (1, 0), (0, -0.5)]
_DIAMOND: list[Point] = [(0.05, 0), (0.5, 0.28), (0.95, 0), (0.5, -0.28), (0.05, 0)]

MARKERS: dict[Arrow, Marker] = {
    "none": Marker("none", []),
    "arrow": Marker("block", [[(0.1, 0), (1, 0.4), (1, -0.4), (0.1, 0)]], 0.9),
    "open": Marker("open", [[(1, 0.5), (0.1, 0), (1, -0.5)]], 0.1),
    "cross": Marker("cross", [[(0.3, 0.5), (1.3, -0.5)], [(0.3, -0.5), (1.3, 0.5)]]),
    "circle": Marker("oval", [_ring(0.5, 0.42)], 0.8),
    "ring": Marker("circle", [_ring(0.85, 0.8)], 1.6, 5, hollow=True),
    "triangle": Marker("block", [[(0.08, 0), (0.95, 0.44), (0.95, -0.44), (0.08, 0)]], 0.9, 12, hollow=True),
    "diamond": Marker("diamondThin", [_DIAMOND], 0.85, 15),
    "hollow_diamond": Marker("diamondThin", [_DIAMOND], 0.85, 15, hollow=True),
    "one": Marker("ERone", [_tick(0.5)], size=8),
    "many": Marker("ERmany", [_FOOT], size=8),
    "exactly_one": Marker("ERmandOne", [_tick(0.5), _tick(1)], size=8),
    "one_or_more": Marker("ERoneToMany", [_FOOT, _tick(1)], size=8),
    "zero_or_one": Marker("ERzeroToOne", [_tick(0.5), _ring(1.45, 0.37)], size=8, hollow=True),
    "zero_or_more": Marker("ERzeroToMany", [_FOOT, _ring(1.45, 0.37)], size=8, hollow=True),
}
