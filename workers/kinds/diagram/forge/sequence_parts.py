"""The figures that only a sequence diagram has."""

from dataclasses import replace

from workyard.workers.kinds.diagram.forge.palette import (
    BARE,
    BLUE,
    FRAME,
    LINE,
    PAGE,
    SHAPE_TONES,
    SOFT_INK,
    Paint,
    paint,
)
from workyard.workers.kinds.diagram.forge.scene import EDGE_FONT, NODE_FONT, Figure
from workyard.workers.kinds.diagram.forge.shapes import FORMS, Form, polygon, size_for
from workyard.workers.kinds.diagram.forge.text import Text, typeset
from workyard.workers.kinds.diagram.manifests.manifest import Frame, Node, Shape, Style
from workyard.workers.kinds.diagram.review.geometry import Box, Point

BAR_WIDTH = 10
TAB_HEIGHT = 22
NO_TEXT = typeset("", EDGE_FONT, 0)
# Lets a click go through to the lifelines and messages underneath.
_BACKGROUND = "pointerEvents=0"
# A lifeline lends its style to its head, so only shapes that ignore `size` can be one. The rest get a rounded box.
_HEADS: dict[Shape, str] = {
    "person": "mxgraph.c4.person2",
    "database": "datastore",
    "decision": "rhombus",
    "ellipse": "ellipse",
    "circle": "ellipse",
    "cloud": "cloud",
}


def lifeline(key: str, node: Node, parent: str | None, wrap: float, backdrop: str) -> Figure:
    """Its box is at the origin and as high as its head; lengthening the box lengthens the line."""
    head = FORMS[node.shape if node.shape in _HEADS else "rounded"]
    text = typeset(node.label, NODE_FONT, 0.75 * wrap * head.wrap, node.style)
    width, height = size_for(head, text.width, text.height)
    kind = f"participant={_HEADS[node.shape]}" if node.shape in _HEADS else head.style
    overlay = head.overlay
    form = Form(
        f"shape=umlLifeline;perimeter=lifelinePerimeter;size={height};{kind};container=1;collapsible=0;"
        "dropTarget=0;recursiveResize=0;outlineConnect=0;portConstraint=eastwest",
        outline=lambda w, _: head.outline(w, height),
        overlay=(lambda w, _: overlay(w, height)) if overlay else None,
        tail=lambda w, h: f"M{w / 2:g} {height}L{w / 2:g} {h:g}",
    )
    colors = paint(node.style, SHAPE_TONES.get(node.shape, BLUE) if node.shape != "text" else BLUE, backdrop)
    text_at = (width - text.width) / 2, (height - text.height) / 2 + head.drop(width, height)
    return Figure(key, parent, Box(0, 0, width, height), form, colors, text, text_at)


def bar(key: str, owner: Figure, box: Box) -> Figure:
    form = replace(
        FORMS["box"], style="points=[];perimeter=orthogonalPerimeter;outlineConnect=0;targetShapes=umlLifeline"
    )
    return Figure(key, owner.id, box, form, replace(owner.paint, fill=owner.paint.over(PAGE), dashes=None), NO_TEXT)


def end_mark(key: str, owner: Figure, center: Point) -> Figure:
    form = Form("shape=umlDestroy;targetShapes=umlLifeline", lambda w, h: f"M0 0L{w:g} {h:g}M{w:g} 0L0 {h:g}")
    return Figure(key, owner.id, Box.centered(center, (18, 18)), form, Paint("none", LINE, LINE, 2), NO_TEXT)


def note(key: str, text: Text, box: Box) -> Figure:
    return Figure(key, None, box, FORMS["note"], paint(Style(), SHAPE_TONES["note"], PAGE), text)


def tab_width(frame: Frame) -> float:
    return 0 if frame.operator == "rect" else _operator(frame).width + 26


def _operator(frame: Frame) -> Text:
    return typeset(frame.operator, EDGE_FONT, 100, bold=True)


def frame_tint(frame: Frame) -> str | None:
    fill = frame.style.fill or ("#eef2f7" if frame.operator == "rect" else "none")
    return None if fill == "none" else fill


def tint(key: str, color: str, box: Box) -> Figure:
    return Figure(key, None, box, FORMS["box"], Paint(color, "none", LINE), NO_TEXT, style=_BACKGROUND)


def frame_figure(key: str, frame: Frame, box: Box) -> Figure:
    tab = tab_width(frame)
    form = Form(
        f"shape=umlFrame;width={tab:g};height={TAB_HEIGHT};{_BACKGROUND}",
        outline=lambda w, h: polygon((0, 0), (tab, 0), (tab, TAB_HEIGHT - 15), (tab - 10, TAB_HEIGHT), (0, TAB_HEIGHT)),
        overlay=lambda w, h: f"M{tab:g} 0L{w:g} 0L{w:g} {h:g}L0 {h:g}L0 {TAB_HEIGHT}",
    )
    colors = paint(frame.style.model_copy(update={"fill": None}), ("#eef2f7", FRAME[1]), PAGE)
    return Figure(key, None, box, form, colors, _operator(frame), (8, 4), "left")


def divider(key: str, box: Box) -> Figure:
    form = Form(f"line;{_BACKGROUND}", lambda w, h: f"M0 {h / 2:g}L{w:g} {h / 2:g}")
    return Figure(key, None, box, form, Paint("none", FRAME[1], LINE, 1, (6, 4)), NO_TEXT)


def guard_text(label: str, wrap: float) -> Text:
    return typeset(f"[{label.strip()}]" if label.strip() else "", EDGE_FONT, 2 * wrap, Style(italic=True))


def guard(key: str, text: Text, corner: Point, backdrop: str) -> Figure:
    colors = paint(Style(text=SOFT_INK), BARE, backdrop)
    return Figure(key, None, Box(*corner, *text.padded(4, 1)), FORMS["text"], colors, text, plate=backdrop)
