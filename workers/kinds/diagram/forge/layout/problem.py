"""The interface of a layout engine: a connected graph with no cycles goes in, and boxes and routes come out."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from workyard.workers.kinds.diagram.manifests.manifest import Direction
from workyard.workers.kinds.diagram.review.geometry import Box, Point, Size

GROUP_PADDING = 18
TITLE_INSET, TITLE_TOP = 12, 8
TRACK_GAP = 10


@dataclass
class Item:
    """`room` is kept free around the middle of the box. `reach` is the share of a side that links may end on.

    A `pointed` item may send links from its side corners. One `on_border` stays at the start of its cluster.
    A `bar` lies across the flow.
    """

    key: str
    parent: str | None
    size: Size
    room: Size
    reach: float = 0.8
    pointed: bool = False
    on_border: bool = False
    bar: bool = False


@dataclass
class Cluster:
    key: str
    parent: str | None
    title: Size


@dataclass
class Link:
    """Links of the same `look` may share a trunk. A link that is `backward` stands for an edge from head to tail.

    `borders` names the clusters, if any, at which the tail and the head will be cut off.
    """

    key: str
    tail: str
    head: str
    parent: str | None
    label: Size | None
    look: Hashable
    backward: bool = False
    borders: tuple[str | None, str | None] = (None, None)


@dataclass
class Problem:
    """A cluster comes after its parent. `stub` is the straight piece at each end of a link, for a bend and a marker."""

    direction: Direction
    spacing: float
    stub: float = 20
    items: list[Item] = field(default_factory=list)
    clusters: list[Cluster] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)

    @property
    def horizontal(self) -> bool:
        return self.direction in ("LR", "RL")


@dataclass
class Placement:
    boxes: dict[str, Box] = field(default_factory=dict)
    routes: dict[str, list[Point]] = field(default_factory=dict)
    labels: dict[str, Box] = field(default_factory=dict)

    @property
    def extent(self) -> Box:
        points = [point for route in self.routes.values() for point in route]
        for box in (*self.boxes.values(), *self.labels.values()):
            points += box[:2], (box.right, box.bottom)
        return Box.around(points or [(0, 0)])

    def include(self, other: "Placement", dx: float, dy: float) -> None:
        self.boxes |= {key: box.moved(dx, dy) for key, box in other.boxes.items()}
        self.labels |= {key: box.moved(dx, dy) for key, box in other.labels.items()}
        self.routes |= {key: [(x + dx, y + dy) for x, y in route] for key, route in other.routes.items()}

    def mapped(self, move: Callable[[Point], Point]) -> "Placement":
        def moved(boxes: dict[str, Box]) -> dict[str, Box]:
            return {key: Box.around([move(box[:2]), move((box.right, box.bottom))]) for key, box in boxes.items()}

        routes = {key: [move(point) for point in route] for key, route in self.routes.items()}
        return Placement(moved(self.boxes), routes, moved(self.labels))


def title_band(title: Size) -> float:
    """How much higher a group is for having this title."""
    return title[1] + 4 if title[1] else 0
