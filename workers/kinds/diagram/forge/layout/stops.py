"""A graph cut into ranks, as the steps of the layered engine hand it on. Here the flow always runs down."""

from dataclasses import dataclass, field

from workyard.workers.kinds.diagram.forge.layout.problem import Link
from workyard.workers.kinds.diagram.review.geometry import Size


@dataclass(eq=False)
class Stop:
    """An item, or a point of a link.

    `reach` is how far from `x` a link may end, `place` is its turn in the written order, and `slot` a least width.
    """

    key: str
    parent: str | None
    rank: int
    size: Size = (0, 0)
    room: Size = (0, 0)
    reach: float = 0
    is_item: bool = False
    pointed: bool = False
    on_border: bool = False
    place: int = 0
    slot: float = 0
    x: float = 0


@dataclass(eq=False)
class Hop:
    """A link between two adjacent ranks. Each of its `turns` is a track, and the x at which it leaves that track.

    `sideways` is the end, if any, that meets its item at a side corner.
    """

    link: Link
    stops: tuple[Stop, Stop]
    weight: int
    xs: list[float] = field(default_factory=lambda: [0, 0])
    trunk: object = None
    sideways: int | None = None
    turns: list[tuple[int, float]] = field(default_factory=list)


@dataclass(eq=False)
class Span:
    """A cluster. Its `title` is as on the page, whatever the direction."""

    key: str
    parent: str | None
    title: Size
    first: int = 1 << 30
    last: int = -1
    left: float = 0
    right: float = 0


@dataclass
class Layers:
    """`channels[r]` holds the hops from rank r to the next."""

    stops: dict[str, Stop]
    spans: dict[str, Span]
    ranks: list[list[Stop]]
    channels: list[list[Hop]]
    chains: dict[str, list[Hop]]
    labels: dict[str, Stop]
