"""DOT's attributes as our labels, shapes, arrowheads and colours."""

import colorsys
import re

from workyard.workers.kinds.diagram.manifests.manifest import Arrow, Line, Shape, Style
from workyard.workers.kinds.diagram.readers import labels, styles
from workyard.workers.kinds.diagram.readers.dot.parsing import Element

_SHAPE_NAMES: dict[Shape, str] = {
    "ellipse": "ellipse oval egg",
    "circle": "circle mcircle",
    "double_circle": "doublecircle",
    "decision": "diamond mdiamond",
    "hexagon": "hexagon pentagon septagon octagon doubleoctagon tripleoctagon",
    "parallelogram": "parallelogram",
    "trapezoid": "trapezium house",
    "trapezoid_alt": "invtrapezium invhouse",
    "triangle": "triangle invtriangle",
    "database": "cylinder",
    "note": "note",
    "folder": "folder tab",
    "subroutine": "component",
    "flag": "cds rarrow larrow",
    "text": "plaintext plain none underline",
    "point": "point",
    "record": "record mrecord",
}
_SHAPES = {name: shape for shape, names in _SHAPE_NAMES.items() for name in names.split()}
_ARROWS: dict[str, Arrow] = {
    "odiamond": "hollow_diamond",
    "ediamond": "hollow_diamond",
    "diamond": "diamond",
    "dot": "circle",
    "box": "diamond",
    "tee": "cross",
    "vee": "open",
    "open": "open",
    "empty": "triangle",
    "onormal": "triangle",
    "none": "none",
}
_LINES: dict[str, Line] = {"invis": "invisible", "dashed": "dashed", "dotted": "dotted", "bold": "thick"}
# X11 gives these names other values than CSS does.
_X11 = {"green": "#00ff00", "gray": "#c0c0c0", "grey": "#c0c0c0", "maroon": "#b03060", "purple": "#a020f0"}
_X11_SHADES = {"1": 1.0, "2": 0.932, "3": 0.804, "4": 0.548}
_ESCAPE = re.compile(r"\\(.)")
_CELL_END = "\uf8fe"  # a private-use character
_RECORD_PART = re.compile(r"\\.|<[^<>]*+>|[{}|]")


def text(element: Element, attribute: str, names: dict[str, str], *, record: bool = False) -> str:
    """`names` gives what `\\N`, `\\G` and the like stand for."""
    value = element.attributes.get(attribute, "")
    if attribute in element.html:
        value = _ESCAPE.sub(lambda escape: names.get(escape[1], escape[0]), " ".join(value.split()))
        value = re.sub(r"(?i)</td>", _CELL_END, re.sub("[{}|]", "<br/>", value) if record else value)
        rows = (map(str.strip, row.split(_CELL_END)) for row in labels.from_html(value).split("\n"))
        return labels.tidy("\n".join(" | ".join(filter(None, cells)) for cells in rows))
    if record:
        value = _RECORD_PART.sub(lambda part: part[0] if part[0].startswith("\\") else "\n", value)
    # A name may have escapes of its own, so names go in first.
    value = _ESCAPE.sub(lambda escape: names.get(escape[1], escape[0]), value)
    return labels.tidy(labels.unescape(_ESCAPE.sub(lambda escape: "\n" if escape[1] in "nlr" else escape[1], value)))


def shape(node: Element) -> Shape:
    found = _SHAPES.get(node.get("shape").lower() or "ellipse", "box")
    if found in ("text", "box") and "label" in node.html and "<table" in node.get("label").lower():
        return "record"
    if found == "circle" and node.get("peripheries") == "2":
        return "double_circle"
    return "rounded" if found == "box" and "rounded" in node.get("style") else found


def is_invisible(element: Element) -> bool:
    return "invis" in element.get("style")


def line(edge: Element) -> Line:
    return next((line for word, line in _LINES.items() if word in edge.get("style")), "solid")


def arrow(name: str) -> Arrow:
    return next((arrow for word, arrow in _ARROWS.items() if word in name), "arrow")


def style(element: Element, *, encloses: bool) -> Style:
    """`encloses` is true of a node or a cluster, which unlike an edge has an inside."""
    drawn, font = element.get("style"), element.get("fontname").lower()
    filled = (element.get("fillcolor") or element.get("color") or "lightgrey") if "filled" in drawn else ""
    return Style(
        fill=color(filled) if encloses else None,
        stroke=color(element.get("pencolor") or element.get("color")),
        text=color(element.get("fontcolor")),
        stroke_width=styles.stroke_width(element.get("penwidth") or ("2" if encloses and "bold" in drawn else "")),
        dashed=encloses and ("dashed" in drawn or "dotted" in drawn),
        bold="bold" in font,
        italic="italic" in font or "oblique" in font,
    )


def color(value: str) -> str | None:
    """Of a gradient or a list, the first colour."""
    name = re.split("[:;]", value)[0].rpartition("/")[2].strip().lower()
    if hsv := re.fullmatch(r"(\d?\.\d++|\d)[ ,]+(\d?\.\d++|\d)[ ,]+(\d?\.\d++|\d)", name):
        return _hex(*colorsys.hsv_to_rgb(*(min(float(part), 1) for part in hsv.groups())))
    name = name.replace(" ", "")
    if grey := re.fullmatch(r"gr[ae]y(\d\d?|100)", name):
        return _hex(*[int(grey[1]) / 100] * 3)
    if name[-1:] in _X11_SHADES and name[:-1].isalpha() and (base := color(name[:-1])) and base != "none":
        # X11's numbered shades are the named hue at four levels of brightness.
        channels = bytes.fromhex(base[1:])
        return _hex(*(channel / max(*channels, 1) * _X11_SHADES[name[-1]] for channel in channels))
    return _X11.get(name) or styles.color(name)


def _hex(*channels: float) -> str:
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in channels)
