"""A class, an entity or a described state: draw.io's list shape, with its name at the top and a child for each row."""

from dataclasses import replace
from functools import cache
from itertools import accumulate

from workyard.workers.kinds.diagram.forge.palette import BLUE, INK, PAGE, SOFT_INK, Paint, paint
from workyard.workers.kinds.diagram.forge.scene import EDGE_FONT, NODE_FONT, Figure
from workyard.workers.kinds.diagram.forge.shapes import Form, polygon
from workyard.workers.kinds.diagram.forge.text import Column, Text, typeset
from workyard.workers.kinds.diagram.manifests.manifest import Node, Row
from workyard.workers.kinds.diagram.review.geometry import Box

_INSET, _COLUMN_GAP, _EMPTY_BODY, _DIVIDER_HEIGHT = 10, 14, 10, 8
_LIST = "swimlane;childLayout=stackLayout;horizontalStack=0;resizeParent=1;resizeParentMax=0;collapsible=0"
_ROW = Form("text;portConstraint=eastwest", lambda w, h: "")
_DIVIDER = Form("line", lambda w, h: f"M0 {h / 2:g}L{w:g} {h / 2:g}")


def table_figure(key: str, node: Node, parent: str | None, wrap: float, backdrop: str) -> Figure:
    """Its box is at the origin. `placed_rows` gives its rows once it has its place."""
    name = typeset(node.label, NODE_FONT, 1.5 * wrap, node.style, bold=True)
    colors, head = paint(node.style, BLUE, backdrop), name.padded(0, 7)[1]
    rows, top = [], head + 3
    for index, (row, text) in enumerate(zip(node.rows, _texts(node.rows, wrap), strict=True)):
        height = _DIVIDER_HEIGHT if row.kind == "divider" else text.padded(0, 3)[1]
        figure = Figure(f"{key}r{index}", key, Box(0, top, 0, height), _ROW, Paint("none", "none", INK), text)
        if row.kind == "divider":
            figure.form, figure.paint = _DIVIDER, Paint("none", colors.stroke, INK, 1)
        elif row.kind == "annotation":
            figure.paint = Paint("none", "none", SOFT_INK)
        else:
            figure.text_at, figure.align = (_INSET, 3), "left"
        rows.append(figure)
        top += height
    width = max(name.width + 28, 88, *(row.text.width + 2 * _INSET for row in rows))
    height = top + 3 if rows else head + _EMPTY_BODY
    radius = 10 if node.shape == "rounded" else 0
    form = Form(
        f"{_LIST};startSize={head:g};marginTop=3;marginBottom=3;swimlaneFillColor={PAGE}"
        + (f";rounded=1;absoluteArcSize=1;arcSize={2 * radius}" if radius else ""),
        outline=lambda w, _: _cap(w, head, 0, radius),
        overlay=lambda w, h: _cap(w, head, h, -radius),
        inlay=PAGE,
    )
    box = Box(0, 0, width + width % 2, height + height % 2)
    return Figure(key, parent, box, form, colors, name, rows=rows, head=head)


def placed_rows(table: Figure) -> list[Figure]:
    x, y, width, _ = table.box
    for row in table.rows:
        row.box = Box(x, y + row.box.y, width, row.box.height)
    return table.rows


def _cap(width: float, base: float, edge: float, radius: float) -> str:
    """A band from `base` to `edge`, with round corners at `edge`."""
    if not radius:
        return polygon((0, base), (0, edge), (width, edge), (width, base))
    r, bend = abs(radius), edge + radius
    return (
        f"M0 {base:g}L0 {bend:g}Q0 {edge:g} {r:g} {edge:g}L{width - r:g} {edge:g}"
        f"Q{width:g} {edge:g} {width:g} {bend:g}L{width:g} {base:g}Z"
    )


def _texts(rows: list[Row], wrap: float) -> list[Text]:
    """If any row has more than its text, all are set in columns."""
    names = [name for name in Row().columns if name == "text" or any(getattr(row, name) for row in rows)]
    if names == ["text"]:
        texts = [typeset(row.text, EDGE_FONT, 2 * wrap) for row in rows]
    else:
        set_once = cache(lambda words: typeset(words.replace("\n", " "), EDGE_FONT, 1.3 * wrap))
        cells = [[set_once(getattr(row, name)) for name in names] for row in rows]
        widths = [int(max(cell.width for cell in column)) + _COLUMN_GAP for column in zip(*cells, strict=True)]
        columns = tuple(map(Column, names, accumulate(widths, initial=0), widths))
        texts = [
            Text(tuple((cell.paragraphs or (("",),))[0] for cell in row), EDGE_FONT, sum(widths) - 6, columns=columns)
            for row in cells
        ]
    return [
        text if row.kind == "plain" else replace(text, italic=row.kind == "abstract", underlined=row.kind == "static")
        for row, text in zip(rows, texts, strict=True)
    ]
