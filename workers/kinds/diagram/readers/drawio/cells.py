"""The pages of a draw.io file and their cells, read with entities and the network off."""

import base64
import binascii
import json
import math
import re
import zlib
from dataclasses import dataclass, field
from urllib.parse import unquote

from lxml import etree

from workyard.workers.kinds.diagram.readers import labels
from workyard.workers.kinds.diagram.readers.drawio.placeholders import filled
from workyard.workers.kinds.diagram.readers.files import MAX_INFLATED_BYTES, inflate
from workyard.workers.kinds.diagram.readers.origin import excerpt
from workyard.workers.kinds.diagram.readers.reading import ROWS_PER_NODE, Draft

Point = tuple[float, float]

_DECLARATION = re.compile(r"<\?xml[^>]*>")
# Labels, bends and decorations are cells too, so a diagram within the limits has a few for each node and edge.
_CELLS_PER_PART = 5
_MOST_FILLED = 1_000_000
_COLUMN = re.compile(r"""<span title=["'](type|text|key|comment)["'][^<>]*+>([^<]*+(?:<wbr>[^<]*+)*+)</span>""")


@dataclass
class Cell:
    """`style` maps a bare word, such as "ellipse", to "". Coordinates are relative to the parent.

    A class or an entity has `rows`, and a row of ours may be set in `columns`.
    """

    id: str
    parent: str
    label: str
    style: dict[str, str]
    is_vertex: bool
    is_edge: bool
    visible: bool
    source: str
    target: str
    has_fields: bool = False
    x: float = 0
    y: float = 0
    width: float = 0
    height: float = 0
    relative: bool = False
    ends: dict[str, Point] = field(default_factory=dict)
    waypoints: list[Point] = field(default_factory=list)
    source_label: str = ""
    target_label: str = ""
    columns: dict[str, str] = field(default_factory=dict)
    rows: list["Cell"] | None = None


class File:
    def __init__(self, text: str, draft: Draft) -> None:
        root = _parse(text, draft)
        if etree.QName(root).localname == "svg":
            if not (content := root.get("content", "").strip()):
                raise draft.origin.unsupported("this is an SVG image with no draw.io diagram embedded in it.")
            root = _parse(_unpack(content, draft), draft, embedded=True)
        self.pages = root.findall("diagram") if root.tag == "mxfile" else [root]
        if not self.pages:
            raise draft.origin.syntax_error(None, "the draw.io file has no page.")
        self.names = [page.get("name", "") for page in self.pages]
        self._variables = _variables(root)
        self._inflated = 0

    def cells(self, index: int, draft: Draft) -> dict[str, Cell]:
        model = self.pages[index]
        if model.tag == "diagram":
            if (inner := model.find("mxGraphModel")) is not None:
                model = inner
            elif not (packed := (model.text or "").strip()):
                return {}
            elif self._inflated > MAX_INFLATED_BYTES:
                raise draft.origin.too_large(f"the pages inflate past the limit of {MAX_INFLATED_BYTES // 10**6} MB.")
            else:
                # A page that fails to inflate has cost time too, so it is charged for first.
                self._inflated += MAX_INFLATED_BYTES // 4
                xml = _unpack(packed, draft)
                self._inflated += len(xml) - MAX_INFLATED_BYTES // 4
                model = _parse(xml, draft, embedded=True)
        if model.tag != "mxGraphModel":
            name = excerpt(etree.QName(model).localname)
            raise draft.origin.unsupported(f"this is XML (<{name}>), but not a draw.io file.")
        page = {"page": self.names[index], "pagenumber": str(index + 1), "pagecount": str(len(self.pages))}
        return _cells(model, self._variables | page, draft)


def _variables(file: etree._Element) -> dict[str, str]:
    try:
        return {name: str(value) for name, value in json.loads(file.get("vars", "{}")).items()}
    except (ValueError, AttributeError, RecursionError):
        return {}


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


def _cells(model: etree._Element, variables: dict[str, str], draft: Draft) -> dict[str, Cell]:
    cells: dict[str, Cell] = {}
    most = _CELLS_PER_PART * (draft.limits.nodes + draft.limits.edges) + ROWS_PER_NODE * draft.limits.nodes + 2
    data: dict[str, dict[str, str]] = {}
    for position, element in enumerate(model.iter("mxCell")):
        draft.check_count(position, most, "cells")
        wrapper = element.getparent()
        owner = element if wrapper is None or wrapper.tag in ("root", "mxGraphModel") else wrapper
        style = dict(part.strip().partition("=")[::2] for part in element.get("style", "").split(";") if part)
        cell = Cell(
            id=owner.get("id") or element.get("id") or f"cell {position}",
            parent=element.get("parent", ""),
            label=owner.get("value" if owner is element else "label") or owner.get("value") or "",
            style=style,
            is_vertex=element.get("vertex") == "1" and element.get("edge") != "1",
            is_edge=element.get("edge") == "1",
            visible=element.get("visible") != "0",
            source=element.get("source", ""),
            target=element.get("target", ""),
        )
        if cell.id in cells:
            raise draft.origin.syntax_error(None, f'two cells have the id "{excerpt(cell.id)}".')
        if (geometry := element.find("mxGeometry")) is not None:
            _measure(cell, geometry)
        cells[cell.id] = cell
        if owner is not element:
            data[cell.id] = dict(owner.items())
    room = _MOST_FILLED
    for cell in cells.values():
        if data.get(cell.id, {}).get("placeholders") == "1":
            size = {"width": f"{cell.width:g}", "height": f"{cell.height:g}"} if cell.is_vertex else {}
            scopes = [size, *(data.get(each.id, {}) for each in (cell, *around(cell, cells, draft))), variables]
            cell.label = filled(cell.label, data[cell.id].get("placeholder"), scopes, draft)
            if (room := room - len(cell.label)) < 0:
                raise draft.origin.too_large(f"the labels with placeholders grow past {_MOST_FILLED:,} characters.")
        _show(cell)
    return cells


def around(cell: Cell, cells: dict[str, Cell], draft: Draft) -> list[Cell]:
    """The cell's parent, and so on out to the root."""
    chain: list[Cell] = []
    while parent := cells.get((chain[-1] if chain else cell).parent):
        if parent is cell:
            raise draft.origin.syntax_error(None, f'the cell "{excerpt(cell.id)}" is inside itself.')
        chain.append(parent)
        draft.check_depth(len(chain) - 3)  # the root, a layer, and the arrow or the table that a label is on
    return chain


def _show(cell: Cell) -> None:
    """Turn a cell's value into the text that draw.io shows."""
    value, style = cell.label, cell.style
    if style.get("noLabel") == "1" or style.get("textOpacity") == "0" or style.get("fontColor") == "none":
        cell.label = ""
    elif style.get("html") == "1":
        cell.label, cell.has_fields = labels.from_html(value), "<hr" in value
        columns = _COLUMN.findall(value)
        if not _COLUMN.sub("", value).strip() and len(dict(columns)) == len(columns):
            cell.columns = {name: labels.from_html(words) for name, words in columns}
    else:
        cell.label = labels.tidy(value)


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
