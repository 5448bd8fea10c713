"""The cells of the first page of a draw.io file, read with entities and the network off."""

import base64
import binascii
import math
import re
import zlib
from dataclasses import dataclass, field
from urllib.parse import unquote

from lxml import etree

from workyard.workers.kinds.diagram.readers import labels
from workyard.workers.kinds.diagram.readers.files import inflate
from workyard.workers.kinds.diagram.readers.origin import excerpt
from workyard.workers.kinds.diagram.readers.reading import Draft

Point = tuple[float, float]

_DECLARATION = re.compile(r"<\?xml[^>]*>")
# Labels, bends and decorations are cells too, so a diagram within the limits has a few for each node and edge.
_CELLS_PER_PART = 5


@dataclass
class Cell:
    """`style` maps a bare word, such as "ellipse", to "". Coordinates are relative to the parent."""

    id: str
    parent: str
    label: str
    style: dict[str, str]
    is_vertex: bool
    is_edge: bool
    visible: bool
    has_fields: bool
    source: str
    target: str
    x: float = 0
    y: float = 0
    width: float = 0
    height: float = 0
    relative: bool = False
    ends: dict[str, Point] = field(default_factory=dict)
    waypoints: list[Point] = field(default_factory=list)
    source_label: str = ""
    target_label: str = ""


def first_page(text: str, draft: Draft) -> tuple[str, dict[str, Cell]]:
    """The name of the page, and its cells by id."""
    root, name = _parse(text, draft), ""
    if etree.QName(root).localname == "svg":
        if not (content := root.get("content", "").strip()):
            raise draft.origin.unsupported("this is an SVG image with no draw.io diagram embedded in it.")
        root = _parse(_unpack(content, draft), draft, embedded=True)
    if root.tag == "mxfile":
        pages = root.findall("diagram")
        if not pages:
            raise draft.origin.syntax_error(None, "the draw.io file has no page.")
        if others := [f'"{excerpt(page.get("name", "untitled"))}"' for page in pages[1:]]:
            draft.note(f"Only the first page was read. The other pages are {', '.join(others)}.")
        model, packed = pages[0].find("mxGraphModel"), (pages[0].text or "").strip()
        name = pages[0].get("name", "")
        if model is None and not packed:
            return name, {}
        root = _parse(_unpack(packed, draft), draft, embedded=True) if model is None else model
    if root.tag != "mxGraphModel":
        raise draft.origin.unsupported(
            f"this is XML (<{excerpt(etree.QName(root).localname)}>), but not a draw.io file."
        )
    return name, _cells(root, draft)


def _parse(text: str, draft: Draft, *, embedded: bool = False) -> etree._Element:
    # libxml2 expands entities inside attributes whatever it is told.
    if "<!ENTITY" in text:
        raise draft.origin.unsupported("XML that declares entities is not supported. Save it again from draw.io.")
    if re.match(r"\s*<(?:!DOCTYPE )?html", text, re.I):
        raise draft.origin.unsupported("HTML is not supported. Save the diagram as a .drawio file.")
    # huge_tree lets an attribute hold a large embedded image. The size of the input is bounded before this.
    parser = etree.XMLParser(resolve_entities=False, no_network=True, load_dtd=False, huge_tree=True)
    try:
        return etree.fromstring(_DECLARATION.sub("", text, count=1).encode(), parser)
    except etree.XMLSyntaxError as error:
        cause = excerpt(re.sub(r", line \d+, column \d+$", "", error.msg or ""))
        if embedded:
            raise draft.origin.syntax_error(None, f"the draw.io model inside is damaged: {cause}.") from None
        raise draft.origin.syntax_error(error.lineno, f"the XML is not well formed: {cause}.") from None


def _unpack(packed: str, draft: Draft) -> str:
    """draw.io has stored XML plain, URL-encoded, in base64, and deflated in base64."""
    if not packed.startswith(("<", "%")):
        try:
            data = base64.b64decode(packed.encode() + b"==")
            if not data.startswith((b"<mx", b"%3C")):
                data = inflate(data, draft.origin, raw=True)
        except (binascii.Error, zlib.error):
            raise draft.origin.syntax_error(None, "the compressed draw.io page is damaged.") from None
        packed = data.decode(errors="replace")
    return unquote(packed) if packed.startswith("%") else packed


def _cells(model: etree._Element, draft: Draft) -> dict[str, Cell]:
    cells: dict[str, Cell] = {}
    most = _CELLS_PER_PART * (draft.limits.nodes + draft.limits.edges) + 2
    for position, element in enumerate(model.iter("mxCell")):
        draft.check_count(position, most, "cells")
        wrapper = element.getparent()
        owner = element if wrapper is None or wrapper.tag in ("root", "mxGraphModel") else wrapper
        style = dict(part.strip().partition("=")[::2] for part in element.get("style", "").split(";") if part)
        cell = Cell(
            id=owner.get("id") or element.get("id") or f"cell {position}",
            parent=element.get("parent", ""),
            label=_label(owner, style),
            style=style,
            is_vertex=element.get("vertex") == "1" and element.get("edge") != "1",
            is_edge=element.get("edge") == "1",
            visible=element.get("visible") != "0",
            has_fields="<hr" in element.get("value", "") and style.get("html") == "1",
            source=element.get("source", ""),
            target=element.get("target", ""),
        )
        if cell.id in cells:
            raise draft.origin.syntax_error(None, f'two cells have the id "{excerpt(cell.id)}".')
        if (geometry := element.find("mxGeometry")) is not None:
            _measure(cell, geometry)
        cells[cell.id] = cell
    return cells


def _label(owner: etree._Element, style: dict[str, str]) -> str:
    label = owner.get("value") or owner.get("label") or ""
    if owner.get("placeholders") == "1":
        label = re.sub(r"%([\w-]+)%", lambda name: dict(owner.items()).get(name[1], name[0]), label, count=100)
    return labels.from_html(label) if style.get("html") == "1" else labels.tidy(label)


def _measure(cell: Cell, geometry: etree._Element) -> None:
    cell.x, cell.y, cell.width, cell.height = (_number(geometry, name) for name in ("x", "y", "width", "height"))
    cell.relative = geometry.get("relative") == "1"
    cell.ends = {
        point.get("as", ""): (_number(point, "x"), _number(point, "y")) for point in geometry.findall("mxPoint")
    }
    cell.waypoints = [(_number(point, "x"), _number(point, "y")) for point in geometry.findall("Array/mxPoint")]


def _number(element: etree._Element, name: str) -> float:
    try:
        value = float(element.get(name, "0"))
    except ValueError:
        return 0
    return value if math.isfinite(value) else 0
