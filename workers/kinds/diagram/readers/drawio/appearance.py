"""draw.io's styles as our shapes, arrowheads and colours."""

import re

from workyard.workers.kinds.diagram.manifests.manifest import Arrow, Edge, Line, Row, RowKind, Shape, Style
from workyard.workers.kinds.diagram.readers import styles
from workyard.workers.kinds.diagram.readers.drawio.cells import Cell

# The first pattern found in the name of a shape decides. Libraries name theirs like "mxgraph.flowchart.decision".
_SHAPES: dict[str, Shape] = {
    "direct_data|queue|sqs": "queue",
    "cylinder|database|datastore|stored_data|rds|dynamo": "database",
    "rhombus|decision|gateway2?$(?<!_gateway)": "decision",
    "startstate": "start",
    "endstate": "end",
    "doubleellipse": "double_circle",
    r"ellipse|start_?\d|bpmn\.event|on-page": "ellipse",
    "terminator": "stadium",
    "^process$|predefined": "subroutine",
    "hexagon|preparation": "hexagon",
    r"parallelogram|flowchart\.data": "parallelogram",
    "trapezoid|manual_operation": "trapezoid",
    "triangle": "triangle",
    "document": "document",
    r"^note|bpmn\.data": "note",
    "folder": "folder",
    r"actor|person|\.users?$": "person",
    "^cloud$": "cloud",
    "^step$": "flag",
    "^text$": "text",
    "waypoint": "point",
}
_ARROWS: dict[str, Arrow] = {
    "none": "none",
    "open": "open",
    "oval": "circle",
    "circle": "circle",
    "cross": "cross",
    "diamond": "diamond",
    "ERoneToMany": "one_or_more",
    "ERzeroToMany": "zero_or_more",
    "ERzeroToOne": "zero_or_one",
    "ERmandOne": "exactly_one",
    "ERone": "one",
    "ERmany": "many",
}
_HOLLOW: dict[str, Arrow] = {"block": "triangle", "diamond": "hollow_diamond", "oval": "ring", "circle": "ring"}


def shape(cell: Cell) -> Shape:
    style = cell.style
    if cell.rows is not None:
        return "rounded" if cell.rows and style.get("rounded") == "1" else "table"
    if not cell.label and style.get("perimeter") == "orthogonalPerimeter":
        return "bar"
    bare_word = next((key for key, value in style.items() if not value), "")
    name = (style.get("participant") or style.get("resIcon") or style.get("shape") or bare_word).lower()
    found = next((shape for pattern, shape in _SHAPES.items() if re.search(pattern, name)), None)
    if found == "ellipse" and cell.width == cell.height:
        return "circle"
    if found == "database" and style.get("direction") in ("north", "south"):
        return "queue"
    if found == "parallelogram" and style.get("flipH") == "1":
        return "parallelogram_alt"
    if found == "trapezoid" and style.get("flipV") == "1":
        return "trapezoid_alt"
    if found is None and cell.has_fields:
        return "record"
    if found is None and style.get("rounded") == "1":
        return "stadium" if style.get("arcSize") == "50" and style.get("absoluteArcSize") != "1" else "rounded"
    return found or "box"


def photo(cell: Cell) -> str | None:
    """The picture on a card. Any other image is an icon, which is drawn as a box."""
    found = re.fullmatch(r"(data:image/(?:png|jpeg)),([A-Za-z0-9+/=]+)", cell.style.get("image", ""))
    return f"{found[1]};base64,{found[2]}" if found and cell.style.get("shape") == "label" else None


def row(cell: Cell) -> Row:
    bits = _font_bits(cell)
    kind: RowKind = "static" if bits & 4 else "abstract" if bits & 2 else "plain"
    if "line" in cell.style and not cell.label:
        kind = "divider"
    elif re.fullmatch("«.*»|<<.*>>", cell.label):
        kind = "annotation"
    return Row(**(cell.columns or {"text": cell.label}), kind=kind)


def _font_bits(cell: Cell) -> int:
    font = cell.style.get("fontStyle", "")
    return int(font) if re.fullmatch(r"[0-9]{1,2}", font) else 0


def style(cell: Cell) -> Style:
    bits = _font_bits(cell)
    # An icon's colours suit its picture, and its label is outside. On a plain box they would hide the label.
    icon = cell.style.get("verticalLabelPosition") in ("top", "bottom") and shape(cell) != "person"
    if "group" in cell.style:
        return Style(fill="none", stroke="none")
    return Style(
        fill=None if icon or cell.is_edge else _color(cell, "fillColor"),
        stroke=_color(cell, "fillColor" if icon else "strokeColor"),
        text=_color(cell, "fontColor"),
        stroke_width=styles.stroke_width(cell.style.get("strokeWidth", "")),
        dashed=cell.is_vertex and cell.style.get("dashed") == "1",
        bold=bool(bits & 1),
        italic=bool(bits & 2),
    )


def edge(arrow: Cell, source: str, target: str) -> Edge:
    line: Line = "thick" if arrow.style.get("strokeWidth") == "3" else "solid"
    if arrow.style.get("dashed") == "1":
        line = "dotted" if re.match(r"[12] ", arrow.style.get("dashPattern", "")) else "dashed"
    if arrow.style.get("strokeColor") == "none" and not (arrow.source and arrow.target):
        line = "invisible"
    elif "guideSource" in arrow.style and not (arrow.source and arrow.target):
        line = "anchor"
    return Edge(
        source=source,
        target=target,
        label=arrow.label,
        source_label=arrow.source_label,
        target_label=arrow.target_label,
        line=line,
        head=_arrow(arrow.style.get("endArrow", "classic"), arrow.style.get("endFill")),
        tail=_arrow(arrow.style.get("startArrow", "none"), arrow.style.get("startFill")),
        style=style(arrow),
    )


def _arrow(name: str, fill: str | None) -> Arrow:
    known = [*(_HOLLOW.items() if fill == "0" else ()), *_ARROWS.items()]
    return next((arrow for word, arrow in known if (name or "none").startswith(word)), "arrow")


def _color(cell: Cell, key: str) -> str | None:
    value = cell.style.get(key, "")
    light = re.match(r"light-dark\((\w+\([^()]*\)|[^,]*),", value)
    return styles.color(light[1] if light else value)
