"""The SVG picture of a scene: paths and native text on an opaque page."""

import math

from lxml import etree

from workyard.workers.kinds.diagram.forge.markers import MARKERS
from workyard.workers.kinds.diagram.forge.palette import PAGE, Paint
from workyard.workers.kinds.diagram.forge.scene import FIELD_GAP, Connector, Figure, Scene, number
from workyard.workers.kinds.diagram.forge.text import Text
from workyard.workers.kinds.diagram.review.artifact import SVG
from workyard.workers.kinds.diagram.review.geometry import Box, Point, Size, toward

BEND_RADIUS = 10
_FONTS = "Helvetica, Arial, 'Liberation Sans', sans-serif"


def picture(scene: Scene, size: Size, title: str, content: str) -> bytes:
    width, height = map(number, size)
    root = etree.Element(f"{SVG}svg", nsmap={None: SVG[1:-1]})
    root.attrib.update({"width": width, "height": height, "viewBox": f"0 0 {width} {height}", "role": "img"})
    root.attrib.update({"font-family": _FONTS, "stroke-linejoin": "round", "content": content})
    if title:
        _add(root, "title", {}).text = title
    _add(root, "rect", {"width": width, "height": height, "fill": PAGE})
    for figure in scene.figures:
        _figure(root, figure)
    for connector in scene.connectors:
        _connector(root, connector)
    return etree.tostring(root, xml_declaration=True, encoding="UTF-8") + b"\n"


def _add(parent: etree._Element, tag: str, attributes: dict[str, str]) -> etree._Element:
    return etree.SubElement(parent, SVG + tag, attributes)


def _place(box: Box) -> dict[str, str]:
    return {name: number(value) for name, value in zip(Box._fields, box, strict=True)}


def _pair(point: Point) -> str:
    return f"{number(point[0])} {number(point[1])}"


def _path(parent: etree._Element, path: str, paint: Paint, fill: str, dashes: tuple[int, int] | None) -> None:
    element = _add(
        parent, "path", {"d": path, "fill": fill, "stroke": paint.stroke, "stroke-width": f"{paint.width:g}"}
    )
    if dashes:
        element.set("stroke-dasharray", _pair(dashes))


def _figure(root: etree._Element, figure: Figure) -> None:
    x, y, width, height = figure.box
    paint, text, text_box = figure.paint, figure.text, figure.text_box
    group = _add(root, "g", {"data-cell-id": figure.id, "transform": f"translate({_pair((x, y))})"})
    group.tail = "\n"
    if figure.opacity < 1:
        group.set("opacity", f"{figure.opacity:g}")
    if outline := figure.form.outline(width, height):
        _path(group, outline, paint, paint.fill, paint.dashes)
    if figure.form.overlay:
        overlay = figure.form.overlay(width, height)
        _path(
            group, overlay, paint, (figure.form.inlay or paint.fill) if overlay.endswith("Z") else "none", paint.dashes
        )
    if figure.form.tail:
        _path(group, figure.form.tail(width, height), paint, "none", (4, 4))
    if figure.image and figure.image_box:
        _add(group, "image", _place(figure.image_box) | {"href": figure.image})
    gap = FIELD_GAP if figure.fields else 0
    level = text_box.y - gap / 2
    for lines in text.paragraphs[:-1] if figure.fields else ():
        level += len(lines) * text.line_height + gap
        _path(group, f"M0 {number(level)}L{_pair((width, level))}", paint, "none", None)
    _text(group, text, text_box, paint.ink, figure.plate, centered=figure.align == "center", gap=gap)


def _text(
    group: etree._Element, text: Text, box: Box, ink: str, plate: str | None, *, centered: bool = True, gap: float = 0
) -> None:
    if not text:
        return
    if plate:
        _add(group, "rect", _place(Box(box.x - 3, box.y, box.width + 6, box.height)) | {"rx": "3", "fill": plate})
    element = _add(group, "text", {"font-size": number(text.font_size), "fill": ink})
    looks = [
        (centered, "text-anchor", "middle"),
        (text.bold, "font-weight", "bold"),
        (text.italic, "font-style", "italic"),
        (text.underlined, "text-decoration", "underline"),
    ]
    element.attrib.update({name: value for wanted, name, value in looks if wanted})
    x, baseline = number(box.center[0] if centered else box.x), box.y - 0.3 * text.font_size
    for index, lines in enumerate(text.paragraphs):
        if text.columns:
            x, baseline = number(box.x + text.columns[index].start), box.y - 0.3 * text.font_size
        for line in lines:
            baseline += text.line_height
            if line:
                _add(element, "tspan", {"x": x, "y": number(baseline)}).text = line
        baseline += gap


def _connector(root: etree._Element, connector: Connector) -> None:
    paint, route = connector.paint, list(connector.route)
    group = _add(root, "g", {"data-cell-id": connector.id})
    group.tail = "\n"
    markers = []
    for arrow, tip, before in ((connector.tail, 0, 1), (connector.head, -1, -2)):
        _, strokes, stop, size, hollow = MARKERS[arrow]
        (x, y), reach = connector.route[tip], min(size + 1 + 1.6 * paint.width, 20)
        back_x, back_y = toward((x, y), connector.route[before], reach)
        dx, dy = back_x - x, back_y - y
        for stroke in strokes:
            points = (_pair((x + back * dx - side * dy, y + back * dy + side * dx)) for back, side in stroke)
            fill = "none" if len(stroke) <= 3 else PAGE if hollow else paint.stroke
            markers.append(("M" + "L".join(points) + ("Z" if len(stroke) > 3 else ""), fill))
        route[tip] = toward((x, y), route[before], min(stop * reach, math.dist((x, y), route[before])))
    _path(group, _rounded_route(route), paint, "none", paint.dashes)
    for marker, fill in markers:
        _path(group, marker, paint, fill, None)
    text_box = Box.centered(connector.text_center, (connector.text.width, connector.text.height))
    _text(group, connector.text, text_box, paint.ink, paint.fill)
    for label in connector.end_labels:
        box = Box.centered(label.center, (label.text.width, label.text.height))
        _text(_add(root, "g", {"data-cell-id": label.id}), label.text, box, paint.ink, None)


def _rounded_route(route: list[Point]) -> str:
    path = [f"M{_pair(route[0])}"]
    for before, bend, after in zip(route, route[1:], route[2:], strict=False):
        enter, leave = (toward(bend, end, min(BEND_RADIUS, math.dist(bend, end) / 2)) for end in (before, after))
        path.append(f"L{_pair(enter)}Q{_pair(bend)} {_pair(leave)}")
    return "".join(path) + f"L{_pair(route[-1])}"
