"""A diagram with every position settled. The picture and the draw.io model are both written from this."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from workyard.workers.kinds.diagram.forge.palette import LINE, SOFT_INK, Paint, clearest, legible
from workyard.workers.kinds.diagram.forge.shapes import Form
from workyard.workers.kinds.diagram.forge.text import Text
from workyard.workers.kinds.diagram.manifests.manifest import Arrow, Edge, Line
from workyard.workers.kinds.diagram.review.geometry import Box, Point

NODE_FONT, EDGE_FONT, GROUP_FONT, TITLE_FONT = 14, 12, 13, 20
FIELD_GAP = 13
_DASHES: dict[Line, tuple[int, int]] = {"dashed": (7, 4), "dotted": (2, 3), "anchor": (3, 3)}


@dataclass
class Figure:
    """A vertex. `box` is on the page, while `text_at` (the top left of the text) and `image_box` are within `box`.

    Text is centered unless `text_at` is given. `plate` is a color to put behind it.
    A table has its text in a `head` of that height, and its `rows` under that.
    """

    id: str
    parent: str | None
    box: Box
    form: Form
    paint: Paint
    text: Text
    text_at: Point | None = None
    align: Literal["left", "center"] = "center"
    plate: str | None = None
    fields: bool = False
    image: str | None = None
    image_box: Box | None = None
    style: str = ""
    opacity: float = 1
    head: float = 0
    rows: list["Figure"] = field(default_factory=list)

    @property
    def text_box(self) -> Box:
        size = self.text.width, self.text.height + FIELD_GAP * self.fields * (len(self.text.paragraphs) - 1)
        if self.text_at is not None:
            return Box(*self.text_at, *size)
        _, _, width, height = self.box
        return Box.centered((width / 2, (self.head or height) / 2 + self.form.drop(width, height)), size)


@dataclass
class EndLabel:
    id: str
    at_target: bool
    text: Text
    center: Point


@dataclass
class Connector:
    """An edge. An end that is not `pinned` slides along its lifeline to the height of the nearest waypoint.

    An end that is not `attached` is only a point, which moves with the edge's parent.
    """

    id: str
    parent: str | None
    source: str
    target: str
    route: list[Point]
    head: Arrow
    tail: Arrow
    paint: Paint
    text: Text
    text_center: Point
    pinned: tuple[bool, bool] = (True, True)
    orthogonal: bool = True
    attached: tuple[bool, bool] = (True, True)
    end_labels: list[EndLabel] = field(default_factory=list)


@dataclass
class Scene:
    """A figure comes after its parent."""

    figures: list[Figure] = field(default_factory=list)
    connectors: list[Connector] = field(default_factory=list)

    @property
    def extent(self) -> Box:
        points = [corner for figure in self.figures for corner in figure.box.corners[::2]]
        for connector in self.connectors:
            points += connector.route
            points += Box.centered(connector.text_center, connector.text.padded(2, 0)).corners
            for label in connector.end_labels:
                points += Box.centered(label.center, label.text.padded(2, 0)).corners
        return Box.around(points or [(0, 0)])

    def move(self, dx: float, dy: float) -> None:
        for figure in self.figures:
            figure.box = figure.box.moved(dx, dy)
        for connector in self.connectors:
            connector.route = [(x + dx, y + dy) for x, y in connector.route]
            connector.text_center = connector.text_center[0] + dx, connector.text_center[1] + dy
            for label in connector.end_labels:
                label.center = label.center[0] + dx, label.center[1] + dy


def edge_paint(edge: Edge, backdrop: str, crossed: Iterable[str]) -> Paint:
    """`backdrop` is the color behind the label, which becomes the fill, and `crossed` are those under the line."""
    style = edge.style
    return Paint(
        fill=backdrop,
        stroke="none" if edge.line == "invisible" else style.stroke or clearest(LINE, crossed, 2.5),
        ink=legible(style.text, backdrop) if style.text else clearest(SOFT_INK, [backdrop], 4.5),
        width=style.stroke_width or (3 if edge.line == "thick" else 1.25),
        dashes=_DASHES.get(edge.line) or (_DASHES["dashed"] if style.dashed else None),
    )


def number(value: float) -> str:
    return f"{value + 0.0:.1f}".removesuffix(".0")
