"""A `.drawio.svg` read back from its bytes: each cell of the model, beside what the picture shows of it."""

import html
import math
import re
from dataclasses import dataclass, field

from lxml import etree

from workyard.workers.kinds.diagram.review.geometry import Box, Point
from workyard.workers.kinds.diagram.review.lettering import LINE_HEIGHT, text_width
from workyard.workers.kinds.diagram.review.verdict import quoted

SVG = "{http://www.w3.org/2000/svg}"
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_TAG = re.compile("<[^>]*>")
_COLOR = re.compile(r"#[0-9a-fA-F]{6}")


class Unreadable(ValueError):
    """The file cannot be judged at all."""


@dataclass
class Shown:
    """A cell in the picture. `places` is a vertex's top left corner, or the two ends of an edge."""

    places: list[Point]
    fill: str | None
    words: str = ""
    text_box: Box | None = None
    ink: str | None = None
    font_size: float = 0


@dataclass
class Cell:
    """`box` and `route` are in the coordinates of the page. `name` is what an issue calls the cell."""

    id: str
    label: str
    parent: str | None
    style: dict[str, str]
    box: Box
    ends: tuple[str, str] | None
    route: list[Point]
    shown: Shown | None
    name: str

    @property
    def is_spacer(self) -> bool:
        """An invisible link, which steers the layout and is attached to nothing."""
        return self.ends == ("", "") and self.style.get("strokeColor") == "none"


@dataclass
class Artifact:
    page: Box
    background: str | None
    foreign: list[str]
    cells: dict[str, Cell] = field(default_factory=dict)
    end_labels: list[Cell] = field(default_factory=list)
    rows: list[Cell] = field(default_factory=list)
    layers: set[str] = field(default_factory=set)
    repeated_ids: list[str] = field(default_factory=list)

    @property
    def vertices(self) -> list[Cell]:
        return [cell for cell in self.cells.values() if cell.ends is None]

    @property
    def edges(self) -> list[Cell]:
        return [cell for cell in self.cells.values() if cell.ends is not None]

    def owner(self, cell_id: str | None) -> Cell | None:
        """The cell of that id, where an activation bar stands for its lifeline."""
        cell = self.cells.get(cell_id or "")
        parent = self.cells.get(cell.parent or "") if cell else None
        return parent if parent and parent.style.get("shape") == "umlLifeline" else cell


def read_artifact(svg: bytes) -> Artifact:
    parser = etree.XMLParser(resolve_entities=False, no_network=True, huge_tree=True)
    try:
        root = etree.fromstring(svg, parser)
    except etree.XMLSyntaxError as error:
        raise Unreadable(f"it is not well-formed XML ({error.msg})") from error
    content = root.get("content", "")
    if root.tag != f"{SVG}svg" or not content.startswith("<mxfile"):
        raise Unreadable("it is not an SVG with a draw.io model in its content attribute")
    try:
        model = etree.fromstring(content.encode(), parser)
    except etree.XMLSyntaxError as error:
        raise Unreadable(f"its draw.io model is not well-formed XML ({error.msg})") from error
    artifact = Artifact(
        page=Box(0, 0, _number(root, "width"), _number(root, "height")),
        background=_fill(root.find(f"{SVG}rect")),
        foreign=_foreign(root),
    )
    pictured = {group.get("data-cell-id"): group for group in root.iterfind(f"{SVG}g")}
    for element in model.iter("mxCell"):
        cell_id = element.get("id", "")
        if cell_id in artifact.cells or cell_id in artifact.layers:
            artifact.repeated_ids.append(cell_id)
        elif (parent := artifact.cells.get(element.get("parent", ""))) and parent.ends:
            artifact.end_labels.append(_cell(element, artifact.cells, pictured.get(cell_id)))
        elif parent and parent.style.get("childLayout") == "stackLayout":
            artifact.rows.append(_row(element, parent, pictured.get(cell_id)))
        elif element.get("vertex") or element.get("edge"):
            artifact.cells[cell_id] = _cell(element, artifact.cells, pictured.get(cell_id))
        else:
            artifact.layers.add(cell_id)
    for edge in artifact.edges:
        if not edge.is_spacer:
            _attach(edge, artifact.cells)
    return artifact


def _finite(text: str | None) -> float:
    try:
        value = float(text or 0)
    except ValueError:
        value = math.nan
    if not abs(value) < 1e9:
        raise Unreadable(f"{text!r} is not a coordinate")
    return value


def _number(element: etree._Element | None, name: str) -> float:
    return 0 if element is None else _finite(element.get(name))


def _fill(element: etree._Element | None) -> str | None:
    fill = "" if element is None else element.get("fill", "")
    return fill if _COLOR.fullmatch(fill) else None


def _foreign(root: etree._Element) -> list[str]:
    tags = [f"<{etree.QName(found).localname}>" for found in root.iter("{*}script", "{*}foreignObject")]
    links = root.xpath("//@*[local-name() = 'href'][not(starts-with(., 'data:image/') or starts-with(., '#'))]")
    return tags + [str(link)[:60] for link in links]


def _label(element: etree._Element) -> str:
    label = element.get("value", "")
    if ";html=1;" not in f";{element.get('style')};":
        return label
    return html.unescape(_TAG.sub("", label.replace("<br", "\n<").replace("<hr", "\n<")))


def _row(element: etree._Element, table: Cell, pictured: etree._Element | None) -> Cell:
    """There may be thousands, so only what is checked of a row is read. It goes by its table's name."""
    box = _box(element[0] if len(element) else None, *table.box[:2])
    shown = None if pictured is None else _shown(pictured, is_edge=False)
    return Cell(element.get("id", ""), _label(element), table.id, table.style, box, None, [], shown, table.name)


def _box(geometry: etree._Element | None, dx: float, dy: float) -> Box:
    x, y, width, height = (_number(geometry, name) for name in Box._fields)
    return Box(x + dx, y + dy, width, height)


def _cell(element: etree._Element, earlier: dict[str, Cell], pictured: etree._Element | None) -> Cell:
    style = dict(entry.partition("=")[::2] for entry in element.get("style", "").split(";"))
    label = _label(element)
    parent = earlier.get(element.get("parent", ""))
    dx, dy = parent.box[:2] if parent else (0, 0)
    box = _box(element.find("mxGeometry"), dx, dy)
    route = [(_number(p, "x") + dx, _number(p, "y") + dy) for p in element.iterfind("mxGeometry/Array/mxPoint")]
    ends = (element.get("source", ""), element.get("target", "")) if element.get("edge") else None
    if ends and any(ends) and element.get("parent") in (style.get("guideSource"), style.get("guideTarget")):
        ends = style.get("guideSource", ""), style.get("guideTarget", "")  # a note's anchor, which is its child
    if ends == ("", "") and style.get("strokeColor") == "none":
        tips = [(_number(p, "x") + dx, _number(p, "y") + dy) for p in element.iterfind("mxGeometry/mxPoint")]
        route = tips[:1] + route + tips[1:2]
    shown = None if pictured is None else _shown(pictured, is_edge=ends is not None)
    cell_id = element.get("id", "")
    joined = " to ".join(earlier[end].name for end in ends or () if end in earlier)
    name = quoted(label) if label.strip() else joined or quoted(cell_id)
    return Cell(cell_id, label, element.get("parent"), style, box, ends, route, shown, name)


def _attach(edge: Cell, cells: dict[str, Cell]) -> None:
    """Add the two ends to an edge's waypoints, where draw.io will put them."""
    ends = []
    for cell_id, side, nearest in zip(edge.ends or (), ("exit", "entry"), (0, -1), strict=True):
        if (cell := cells.get(cell_id)) is None:
            edge.route = []
            return
        if f"{side}X" in edge.style:
            across, down = _finite(edge.style[f"{side}X"]), _finite(edge.style.get(f"{side}Y"))
            turned = {"south": (1 - down, across), "north": (down, 1 - across)}
            across, down = turned.get(cell.style.get("direction", ""), (across, down))
            across = 1 - across if cell.style.get("flipH") == "1" else across
            down = 1 - down if cell.style.get("flipV") == "1" else down
            ends.append((cell.box.x + across * cell.box.width, cell.box.y + down * cell.box.height))
        else:
            ends.append((cell.box.center[0], edge.route[nearest][1]) if edge.route else cell.box.center)
    edge.route = [ends[0], *edge.route, ends[1]]


def _shown(group: etree._Element, *, is_edge: bool) -> Shown:
    # One pass over the children is several times faster than a `find` for each.
    parts = {child.tag: child for child in reversed(group)}
    outline, text = parts.get(f"{SVG}path"), parts.get(f"{SVG}text")
    source = group.get("transform", "") if not is_edge else "" if outline is None else outline.get("d", "")
    numbers = [_finite(number) for number in _NUMBER.findall(source)]
    places = [(numbers[0], numbers[1]), (numbers[-2], numbers[-1])][: 1 + is_edge] if len(numbers) > 1 else []
    shown = Shown(places, _fill(parts.get(f"{SVG}rect")) or (None if is_edge else _fill(outline)))
    if text is None or not len(text):
        return shown
    size, bold = _number(text, "font-size"), text.get("font-weight") == "bold"
    centered, lines = text.get("text-anchor") == "middle", [(line, words) for line in text if (words := line.text)]
    dx, dy = places[0] if places and not is_edge else (0, 0)
    corners: list[Point] = []
    for line, words in lines:
        width = text_width(words, size, bold=bold)
        left, top = _number(line, "x") + dx - centered * width / 2, _number(line, "y") + dy - size * (LINE_HEIGHT - 0.3)
        corners += (left, top), (left + width, top + size * LINE_HEIGHT)
    shown.words = "".join(words for _, words in lines)
    shown.text_box = Box.around(corners) if corners else None
    shown.ink, shown.font_size = _fill(text), size
    return shown
