"""Each shape of the manifest: its draw.io style, the same outline as an SVG path, and the room its label needs."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from workyard.workers.kinds.diagram.manifests.manifest import Shape
from workyard.workers.kinds.diagram.review.geometry import Box, Point, Size, between, crossing

# Paths use only M, L, Q, C and Z with absolute points, so that one reader can turn any of them into a polygon.
Path = Callable[[float, float], str]
_KAPPA = 0.5523
_SLANT, _LID, _FOLD, _WAVE, _TAB, _BAR, _RING = 16, 8, 12, 12, 10, 8, 4
_HEAD = 0.45


def polygon(*points: Point) -> str:
    return "M" + "L".join(f"{x:g} {y:g}" for x, y in points) + "Z"


def _quarter(start: Point, corner: Point, end: Point) -> str:
    """A quarter of an ellipse, from `start` round `corner` to `end`."""
    controls = between(start, corner, _KAPPA), between(end, corner, _KAPPA), end
    return "C" + " ".join(f"{round(x, 1):g} {round(y, 1):g}" for x, y in controls)


def rounded(box: Box, rx: float, ry: float) -> str:
    left, top, right, bottom = box.x, box.y, box.right, box.bottom
    rx, ry = min(rx, box.width / 2), min(ry, box.height / 2)
    turns = [
        ((right - rx, top), (right, top), (right, top + ry)),
        ((right, bottom - ry), (right, bottom), (right - rx, bottom)),
        ((left + rx, bottom), (left, bottom), (left, bottom - ry)),
        ((left, top + ry), (left, top), (left + rx, top)),
    ]
    return "M" + "L".join(f"{turn[0][0]:g} {turn[0][1]:g}{_quarter(*turn)}" for turn in turns) + "Z"


def _corners(radius: float) -> Path:
    return lambda w, h: rounded(Box(0, 0, w, h), radius, radius)


def _rectangle(w: float, h: float) -> str:
    return polygon(*Box(0, 0, w, h).corners)


def _oval(w: float, h: float) -> str:
    return rounded(Box(0, 0, w, h), w, h)


def _pupil(w: float, h: float) -> str:
    return rounded(Box(0, 0, w, h).grown(-_RING), w, h)


def _arc(start: Point, peak: Point, end: Point) -> str:
    """Half of an ellipse."""
    shift = (peak[0] - (start[0] + end[0]) / 2, peak[1] - (start[1] + end[1]) / 2)
    first, second = ((x + shift[0], y + shift[1]) for x, y in (start, end))
    return f"M{start[0]:g} {start[1]:g}{_quarter(start, first, peak)}{_quarter(peak, second, end)}"


def _document(w: float, h: float) -> str:
    level = h - _WAVE / 2
    return (
        f"M0 0L{w:g} 0L{w:g} {level:g}Q{w * 0.75:g} {level - 11:g} {w / 2:g} {level:g}Q{w / 4:g} {h + 5:g} 0 {level:g}Z"
    )


def _cloud(w: float, h: float) -> str:
    puffs = [
        [(5, 25), (0, 50), (16, 55)],
        [(0, 66), (18, 90), (31, 80)],
        [(40, 100), (70, 100), (80, 80)],
        [(100, 80), (100, 60), (87, 50)],
        [(100, 30), (80, 10), (62, 20)],
        [(50, 5), (30, 5), (25, 25)],
    ]
    curves = ("C" + " ".join(f"{w * x / 100:g} {h * y / 100:g}" for x, y in puff) for puff in puffs)
    return f"M{w / 4:g} {h / 4:g}{''.join(curves)}Z"


def head_size(w: float, h: float) -> float:
    return _HEAD * min(w, h)


def _body(w: float, h: float) -> str:
    head = head_size(w, h)
    return rounded(Box(0, 0.8 * head, w, h - 0.8 * head), head / 2, head / 2)


def _head(w: float, h: float) -> str:
    head = head_size(w, h)
    return rounded(Box((w - head) / 2, 0, head, head), head, head)


def _padded(across: float, down: float = 0) -> Callable[[float, float], Size]:
    return lambda w, h: (max(w + 28 + across, 72 + across), max(h + 22, 40) + down)


def _disc(margin: float) -> Callable[[float, float], Size]:
    return lambda w, h: (max(math.hypot(w, h) + margin, 36),) * 2


_SNUG = _padded(0)


@dataclass(frozen=True)
class Form:
    """`fit` is the size that holds a text, `drop` how far under the middle the text sits, and `wrap` scales its lines.

    `overlay` is drawn on top of `outline`, and is filled if it is closed: with `inlay`, if that is a color of its own.
    `tail` is a dashed line.
    `reach` is the share of a side that edges may end on. If the text `drops_by_itself`, draw.io needs no telling.
    """

    style: str
    outline: Path
    fit: Callable[[float, float], Size] = _SNUG
    overlay: Path | None = None
    drop: Callable[[float, float], float] = lambda w, h: 0
    drops_by_itself: bool = False
    wrap: float = 1
    reach: float = 0.8
    tail: Path | None = None
    inlay: str | None = None


FORMS: dict[Shape, Form] = {
    "box": Form("rounded=0", _rectangle),
    "rounded": Form("rounded=1;absoluteArcSize=1;arcSize=20", _corners(10)),
    "stadium": Form(
        "rounded=1;arcSize=50",
        lambda w, h: _corners(min(w, h) / 2)(w, h),
        lambda w, h: (max(w + h + 20, 72), max(h + 22, 40)),
        reach=0.6,
    ),
    "subroutine": Form(
        f"shape=process;fixedSize=1;size={_BAR};backgroundOutline=1",
        _rectangle,
        _padded(2 * _BAR),
        lambda w, h: f"M{_BAR} 0L{_BAR} {h:g}M{w - _BAR:g} 0L{w - _BAR:g} {h:g}",
    ),
    "database": Form(
        f"shape=cylinder3;size={_LID};backgroundOutline=1",
        lambda w, h: rounded(Box(0, 0, w, h), w, _LID),
        _padded(0, 2.5 * _LID),
        lambda w, h: _arc((0, _LID), (w / 2, 2 * _LID), (w, _LID)),
        drop=lambda w, h: 0.75 * _LID,
    ),
    "queue": Form(
        f"shape=cylinder3;size={_LID};direction=south;backgroundOutline=1",
        lambda w, h: rounded(Box(0, 0, w, h), _LID, h),
        _padded(3 * _LID),
        lambda w, h: _arc((w - _LID, 0), (w - 2 * _LID, h / 2), (w - _LID, h)),
    ),
    "circle": Form("ellipse;aspect=fixed", _oval, _disc(16), wrap=0.55, reach=0.55),
    "double_circle": Form(
        f"ellipse;shape=doubleEllipse;aspect=fixed;margin={_RING}",
        _oval,
        _disc(16 + 2 * _RING),
        _pupil,
        wrap=0.55,
        reach=0.55,
    ),
    "ellipse": Form(
        "ellipse", _oval, lambda w, h: (max(w * 1.3 + 22, 64), max(h * 1.55 + 14, 40)), wrap=0.85, reach=0.55
    ),
    "decision": Form(
        "rhombus",
        lambda w, h: polygon((w / 2, 0), (w, h / 2), (w / 2, h), (0, h / 2)),
        lambda w, h: (max(w + 1.8 * h + 32, 64), max((w + 1.8 * h + 32) / 1.8, 44)) if w else (36, 36),
        wrap=0.65,
        reach=0.55,
    ),
    "hexagon": Form(
        f"shape=hexagon;perimeter=hexagonPerimeter2;fixedSize=1;size={_SLANT}",
        lambda w, h: polygon((_SLANT, 0), (w - _SLANT, 0), (w, h / 2), (w - _SLANT, h), (_SLANT, h), (0, h / 2)),
        _padded(_SLANT),
    ),
    "parallelogram": Form(
        f"shape=parallelogram;perimeter=parallelogramPerimeter;fixedSize=1;size={_SLANT}",
        lambda w, h: polygon((_SLANT, 0), (w, 0), (w - _SLANT, h), (0, h)),
        _padded(_SLANT),
    ),
    "parallelogram_alt": Form(
        f"shape=parallelogram;perimeter=parallelogramPerimeter;fixedSize=1;size={_SLANT};flipH=1",
        lambda w, h: polygon((0, 0), (w - _SLANT, 0), (w, h), (_SLANT, h)),
        _padded(_SLANT),
    ),
    "trapezoid": Form(
        f"shape=trapezoid;perimeter=trapezoidPerimeter;fixedSize=1;size={_SLANT}",
        lambda w, h: polygon((_SLANT, 0), (w - _SLANT, 0), (w, h), (0, h)),
        _padded(_SLANT),
    ),
    "trapezoid_alt": Form(
        f"shape=trapezoid;perimeter=trapezoidPerimeter;fixedSize=1;size={_SLANT};flipV=1",
        lambda w, h: polygon((0, 0), (w, 0), (w - _SLANT, h), (_SLANT, h)),
        _padded(_SLANT),
    ),
    "triangle": Form(
        "triangle;direction=north",
        lambda w, h: polygon((w / 2, 0), (w, h), (0, h)),
        lambda w, h: (max(2 * w + 24, 56), max(2 * h + 24, 44)),
        drop=lambda w, h: h / 4,
        wrap=0.55,
        reach=0.5,
    ),
    "flag": Form(
        f"shape=step;perimeter=stepPerimeter;fixedSize=1;size={_FOLD}",
        lambda w, h: polygon((0, 0), (w - _FOLD, 0), (w, h / 2), (w - _FOLD, h), (0, h), (_FOLD, h / 2)),
        _padded(_SLANT),
    ),
    "document": Form("shape=document;size=0.22", _document, _padded(0, _WAVE), drop=lambda w, h: -_WAVE / 3),
    "note": Form(
        f"shape=note;size={_FOLD};backgroundOutline=1",
        lambda w, h: polygon((0, 0), (w - _FOLD, 0), (w, _FOLD), (w, h), (0, h)),
        overlay=lambda w, h: f"M{w - _FOLD:g} 0L{w - _FOLD:g} {_FOLD}L{w:g} {_FOLD}",
    ),
    "folder": Form(
        f"shape=folder;tabWidth=40;tabHeight={_TAB};tabPosition=left",
        lambda w, h: polygon((0, 0), (40, 0), (40, _TAB), (w, _TAB), (w, h), (0, h)),
        _padded(0, _TAB),
        lambda w, h: f"M0 {_TAB}L40 {_TAB}",
        drop=lambda w, h: _TAB / 2,
    ),
    "person": Form(
        "shape=mxgraph.c4.person2",
        _body,
        lambda w, h: (max(w + 28, 72), (max(h, 16) + 18) / (1 - _HEAD)),
        _head,
        drop=lambda w, h: head_size(w, h) * 0.4,
        drops_by_itself=True,
        wrap=0.8,
        reach=0.6,
    ),
    "cloud": Form(
        "ellipse;shape=cloud", _cloud, lambda w, h: (w * 1.45 + 44, h * 1.9 + 40), drop=lambda w, h: h / 25, reach=0.55
    ),
    "text": Form("text", _rectangle, lambda w, h: (w + 16, max(h + 12, 24))),
    "point": Form(
        "ellipse;aspect=fixed", _oval, lambda w, h: _disc(12)(w, h) if w else (12, 12), wrap=0.55, reach=0.55
    ),
    "record": Form("rounded=0", _rectangle, wrap=1.5),
    "photo": Form("shape=label;rounded=1;absoluteArcSize=1;arcSize=20", _corners(10), wrap=1.3),
    "table": Form("rounded=0", _rectangle, wrap=1.5),
    "start": Form("ellipse;shape=startState", _pupil, lambda w, h: (26, 26), reach=0.4),
    "end": Form("ellipse;shape=endState", _pupil, lambda w, h: (26, 26), _oval, reach=0.55, inlay="none"),
    "bar": Form("points=[];perimeter=orthogonalPerimeter", _rectangle, lambda w, h: (88, 8)),
}
PANEL = Form("rounded=1;absoluteArcSize=1;arcSize=16", _corners(8))


def size_for(form: Form, width: float, height: float) -> Size:
    """Even numbers keep the middle of a box on a whole pixel."""
    across, down = form.fit(width, height)
    return 2 * math.ceil(across / 2), 2 * math.ceil(down / 2)


@lru_cache(maxsize=4096)
def _sides(path: str) -> list[tuple[Point, Point]]:
    runs: list[list[Point]] = []
    for command, arguments in re.findall(r"([MLQCZ])([^MLQCZ]*)", path):
        numbers = [float(number) for number in arguments.split()]
        points = list(zip(numbers[::2], numbers[1::2], strict=True))
        if command == "M":
            runs.append(points)
        elif command in "LZ":
            runs[-1] += points or runs[-1][:1]
        else:
            controls = [runs[-1][-1], *points]
            runs[-1] += [_on_curve(controls, step / 5) for step in range(1, 6)]
    return [side for run in runs for side in pairwise(run)]


def _on_curve(controls: list[Point], share: float) -> Point:
    while len(controls) > 1:
        controls = [between(start, end, share) for start, end in pairwise(controls)]
    return controls[0]


def meeting_point(form: Form, box: Box, start: Point, end: Point) -> Point | None:
    """Where a line from `start` to `end` first meets the shape."""
    path = form.outline(box.width, box.height) + (form.overlay(box.width, box.height) if form.overlay else "")
    a, b = (start[0] - box.x, start[1] - box.y), (end[0] - box.x, end[1] - box.y)
    shares = [share for side in _sides(path) if (share := crossing(a, b, *side)) is not None]
    return between(start, end, min(shares)) if shares else None
