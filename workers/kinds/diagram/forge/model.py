"""The draw.io model of a scene: the `<mxfile>` that makes the picture editable."""

import html
import math
from collections.abc import Callable
from itertools import pairwise

from lxml import etree

from workyard.workers.kinds.diagram.forge.markers import MARKERS
from workyard.workers.kinds.diagram.forge.palette import PAGE, Paint
from workyard.workers.kinds.diagram.forge.picture import BEND_RADIUS
from workyard.workers.kinds.diagram.forge.scene import Connector, EndLabel, Figure, Scene, number
from workyard.workers.kinds.diagram.forge.text import Text
from workyard.workers.kinds.diagram.review.geometry import Box, Point, between, length

_LAYER = "1"
_UNTURN: dict[str, Callable[[float, float], Point]] = {
    "flipH=1": lambda x, y: (1 - x, y),
    "flipV=1": lambda x, y: (x, 1 - y),
    "direction=south": lambda x, y: (y, 1 - x),
    "direction=north": lambda x, y: (1 - y, x),
}
# Lets a browser whose font is a little wider than ours still break lines where we did.
_WRAP_SLACK = 6


def model(scene: Scene, title: str) -> str:
    file = etree.Element("mxfile", host="workyard")
    page = etree.SubElement(file, "diagram", id="page", name=title or "Page-1")
    graph = etree.SubElement(page, "mxGraphModel", grid="1", gridSize="10", page="0", background=PAGE)
    root = etree.SubElement(graph, "root")
    etree.SubElement(root, "mxCell", id="0")
    etree.SubElement(root, "mxCell", id=_LAYER, parent="0")
    figures = {figure.id: figure for figure in scene.figures}
    origins: dict[str | None, Point] = {None: (0, 0)} | {key: figure.box[:2] for key, figure in figures.items()}
    for figure in scene.figures:
        _vertex(root, figure, origins[figure.parent])
    for connector in scene.connectors:
        _edge(root, connector, figures, origins[connector.parent])
        for label in connector.end_labels:
            _end_label(root, label, connector)
    return etree.tostring(file, encoding="unicode")


def _looks(paint: Paint, text: Text) -> list[str]:
    style = ["html=1", f"strokeColor={paint.stroke}", f"strokeWidth={paint.width:g}"]
    style += [f"fontColor={paint.ink}", f"fontSize={text.font_size:g}"]
    if font := text.bold + 2 * text.italic + 4 * text.underlined:
        style.append(f"fontStyle={font}")
    if paint.dashes:
        style.append(f"dashed=1;fixDash=1;dashPattern={paint.dashes[0]} {paint.dashes[1]}")
    return style


def _text_place(figure: Figure) -> list[str]:
    """draw.io adds 2 on every side, and 5 more above a label at the top."""
    text, box, width = figure.text, figure.text_box, figure.box.width
    if figure.text_at is None:
        drop = 0 if figure.form.drops_by_itself or figure.head else 2 * box.center[1] - figure.box.height
        style = [f"spacing{'Top' if drop > 0 else 'Bottom'}={number(abs(drop))}"] if abs(drop) > 0.5 else []
    else:
        style = ["verticalAlign=top", f"spacingTop={number(box.y - 7)}"]
    if figure.align == "left":
        style += ["align=left", f"spacingLeft={number(box.x - 2)}"]
        if text.columns:  # they must never wrap under one another
            style.append("spacingRight=-6")
        elif text.wrapped:
            style.append(f"spacingRight={number(max(0, width - box.right - _WRAP_SLACK))}")
    else:
        style.append("align=center")
        if text.wrapped:
            style.append(f"labelWidth={number(text.width + _WRAP_SLACK)}")
    return style if figure.text_at else [*style, "verticalAlign=middle"]


def _vertex(root: etree._Element, figure: Figure, origin: Point) -> None:
    style = [figure.form.style, figure.style, "whiteSpace=wrap", f"fillColor={figure.paint.fill}"]
    style += _looks(figure.paint, figure.text) + _text_place(figure)
    if figure.opacity < 1:
        style.append(f"opacity={100 * figure.opacity:g}")
    if figure.plate:
        style.append(f"labelBackgroundColor={figure.plate}")
    if figure.image and figure.image_box:
        # A semicolon would end the style entry, so draw.io leaves ";base64" out of its data addresses.
        style.append(f"image={figure.image.replace(';base64', '')};imageAlign=center;imageVerticalAlign=top")
        style.append(f"imageWidth={number(figure.image_box.width)};imageHeight={number(figure.image_box.height)}")
    cell = _cell(root, figure.id, figure.parent, figure.text.html("<hr>" if figure.fields else "<br>"), style)
    cell.set("vertex", "1")
    box = figure.box.moved(-origin[0], -origin[1])
    sizes = {name: number(value) for name, value in zip(Box._fields, box, strict=True)}
    etree.SubElement(cell, "mxGeometry", sizes | {"as": "geometry"})


def _cell(root: etree._Element, cell_id: str, parent: str | None, label: str, style: list[str]) -> etree._Element:
    entries = ";".join(filter(None, style)) + ";"
    return etree.SubElement(root, "mxCell", id=cell_id, value=label, style=entries, parent=parent or _LAYER)


def _pin(side: str, point: Point, figure: Figure) -> str:
    across, down = (point[0] - figure.box.x) / figure.box.width, (point[1] - figure.box.y) / figure.box.height
    # draw.io mirrors and turns the connection points along with their shape.
    across, down = next(
        (undo(across, down) for entry, undo in _UNTURN.items() if entry in figure.form.style), (across, down)
    )
    return f"{side}X={round(across, 4):g};{side}Y={round(down, 4):g};{side}Perimeter=0"


def _edge(root: etree._Element, connector: Connector, figures: dict[str, Figure], origin: Point) -> None:
    route, text = connector.route, connector.text
    routing = "orthogonalEdgeStyle" if connector.orthogonal else "none"
    style = [f"edgeStyle={routing};rounded=1;arcSize={2 * BEND_RADIUS}", *_looks(connector.paint, text)]
    style += [MARKERS[connector.head].style("end"), MARKERS[connector.tail].style("start")]
    style += [f"labelBackgroundColor={connector.paint.fill}"]
    if text.wrapped:
        style.append(f"whiteSpace=wrap;labelWidth={number(text.width + _WRAP_SLACK)}")
    attached = connector.attached
    if any(attached) and connector.pinned[0]:
        style.append(_pin("exit", route[0], figures[connector.source]))
    if any(attached) and connector.pinned[1]:
        style.append(_pin("entry", route[-1], figures[connector.target]))
    if not all(attached):
        style.append(f"guideSource={connector.source};guideTarget={connector.target}")
    cell = _cell(root, connector.id, connector.parent, text.html(), style)
    cell.set("edge", "1")
    geometry = etree.SubElement(cell, "mxGeometry", {"relative": "1", "as": "geometry"})
    for side, end, (x, y) in (("source", connector.source, route[0]), ("target", connector.target, route[-1])):
        if attached[side == "target"]:
            cell.set(side, end)
        else:
            place = {"x": number(x - origin[0]), "y": number(y - origin[1])}
            etree.SubElement(geometry, "mxPoint", place | {"as": f"{side}Point"})
    if waypoints := route[1:-1]:
        array = etree.SubElement(geometry, "Array", {"as": "points"})
        for x, y in waypoints:
            etree.SubElement(array, "mxPoint", x=number(x - origin[0]), y=number(y - origin[1]))
    if text:
        share, (x, y) = _nearest(route, connector.text_center)
        geometry.set("x", f"{2 * share - 1:.4f}")
        offset = {"x": number(connector.text_center[0] - x), "y": number(connector.text_center[1] - y)}
        etree.SubElement(geometry, "mxPoint", offset | {"as": "offset"})


def _end_label(root: etree._Element, label: EndLabel, connector: Connector) -> None:
    """A child of its edge, so that it follows that end when a box is moved."""
    style = [
        "text",
        *_looks(Paint("none", "none", connector.paint.ink), label.text),
        "align=center;verticalAlign=middle",
    ]
    cell = _cell(root, label.id, connector.id, "<br>".join(map(html.escape, label.text.lines)), style)
    cell.attrib.update({"vertex": "1", "connectable": "0"})
    x, y = connector.route[-1 if label.at_target else 0]
    geometry = etree.SubElement(
        cell, "mxGeometry", {"x": "1" if label.at_target else "-1", "relative": "1", "as": "geometry"}
    )
    etree.SubElement(
        geometry, "mxPoint", {"x": number(label.center[0] - x), "y": number(label.center[1] - y), "as": "offset"}
    )


def _nearest(route: list[Point], point: Point) -> tuple[float, Point]:
    """The spot on a route nearest to a point, and its share of the way: a label tied there follows its edge."""
    spots, travelled = [], 0.0
    for start, end in pairwise(route):
        span = math.dist(start, end)
        reach = (point[0] - start[0]) * (end[0] - start[0]) + (point[1] - start[1]) * (end[1] - start[1])
        share = min(1, max(0, reach / span**2)) if span else 0
        spots.append((travelled + share * span, between(start, end, share)))
        travelled += span
    way, spot = min(spots, key=lambda found: math.dist(found[1], point))
    return way / (length(route) or 1), spot
