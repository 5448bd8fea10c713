"""Our colors, and how an author's own are laid over them."""

from collections.abc import Iterable
from dataclasses import dataclass

from workyard.workers.kinds.diagram.manifests.manifest import Shape, Style
from workyard.workers.kinds.diagram.review.lettering import LEAST_CONTRAST, contrast

PAGE = "#ffffff"
INK = "#1f2937"
SOFT_INK = "#3f4b5c"
LINE = "#5b6779"

Tone = tuple[str, str]
BLUE: Tone = ("#e8f0fb", "#5580b8")
GREEN: Tone = ("#e6f4ea", "#549468")
AMBER: Tone = ("#fff5dc", "#c0952f")
VIOLET: Tone = ("#f0ebfa", "#846cb8")
TEAL: Tone = ("#e2f4f4", "#47939a")
PAPER: Tone = ("#fffbe6", "#c9b458")
BARE: Tone = ("none", "none")
FRAME: Tone = ("none", "#8793a5")
GROUP_TONES: tuple[Tone, ...] = (("#f6f8fb", "#b4bfce"), ("#ffffff", "#b4bfce"))
SHAPE_TONES: dict[Shape, Tone] = {
    "database": GREEN,
    "queue": VIOLET,
    "decision": AMBER,
    "hexagon": AMBER,
    "stadium": TEAL,
    "circle": TEAL,
    "double_circle": TEAL,
    "person": TEAL,
    "note": PAPER,
    "text": BARE,
    "point": (LINE, LINE),
    "start": (SOFT_INK, SOFT_INK),
    "end": (SOFT_INK, SOFT_INK),
    "bar": (SOFT_INK, SOFT_INK),
    "photo": (PAGE, "#b4bfce"),
}


@dataclass(frozen=True)
class Paint:
    fill: str
    stroke: str
    ink: str
    width: float = 1.25
    dashes: tuple[int, int] | None = None

    def over(self, backdrop: str) -> str:
        """The color that is seen inside the shape."""
        return backdrop if self.fill == "none" else self.fill


def legible(wanted: str | None, backdrop: str) -> str:
    if wanted and wanted != "none" and contrast(wanted, backdrop) >= LEAST_CONTRAST:
        return wanted
    return max(INK, PAGE, key=lambda ink: contrast(ink, backdrop))


def clearest(usual: str, backdrops: Iterable[str], enough: float) -> str:
    """Our `usual` color if it has `enough` contrast with every backdrop, or else the one that comes closest."""
    behind = set(backdrops)
    return max(usual, INK, PAGE, key=lambda color: min(enough, *(contrast(color, backdrop) for backdrop in behind)))


def paint(style: Style, tone: Tone, backdrop: str) -> Paint:
    fill = style.fill or tone[0]
    own_stroke = _darker(style.fill) if style.fill and style.fill != "none" else tone[1]
    return Paint(
        fill=fill,
        stroke="none" if style.stroke_width == 0 else style.stroke or own_stroke,
        ink=legible(style.text, backdrop if fill == "none" else fill),
        width=style.stroke_width or 1.25,
        dashes=(6, 4) if style.dashed else None,
    )


def _darker(color: str) -> str:
    return "#" + "".join(f"{int(int(color[start : start + 2], 16) * 0.68):02x}" for start in (1, 3, 5))
