"""Labels, wrapped and measured."""

import html
import re
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

from workyard.workers.kinds.diagram.manifests.manifest import Style
from workyard.workers.kinds.diagram.review.geometry import Size
from workyard.workers.kinds.diagram.review.lettering import LINE_HEIGHT, printable, text_width

_IDEOGRAPHS = "\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef"
_OPENERS, _CLOSERS = "（「『【〈《", "、。，．：；！？）」』】〉》ー・ッャュョっゃゅょ,.:;!?)"
# A line may end after a space or an ideograph, but not between a word and its punctuation.
_WORD = re.compile(rf"[{_OPENERS}(]*(?:[ァ-ヶー]{{2,10}}|[{_IDEOGRAPHS}]|[^ {_IDEOGRAPHS}]+)[{_CLOSERS}]* ?| ")
_SPACES = re.compile(r"[ \t]+")
_WORD_PART = re.compile(r"[^/_.,=&?-]{1,24}[/_.,=&?-]* ?|.")
# A line this much over the limit reads better whole than with a word left over.
_LENIENCE = 1.2


class Column(NamedTuple):
    name: str
    start: int
    width: int


@dataclass(frozen=True)
class Text:
    """Each paragraph is one line of the author's, wrapped. A line keeps the space that it was broken at.

    With `columns`, the paragraphs stand side by side.
    """

    paragraphs: tuple[tuple[str, ...], ...]
    font_size: float
    width: float
    bold: bool = False
    italic: bool = False
    underlined: bool = False
    columns: tuple[Column, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.paragraphs)

    @property
    def lines(self) -> list[str]:
        return [line.rstrip(" ") for paragraph in self.paragraphs for line in paragraph]

    @property
    def line_height(self) -> float:
        return self.font_size * LINE_HEIGHT

    @property
    def height(self) -> float:
        lines = map(len, self.paragraphs)
        return self.line_height * (max(lines) if self.columns else sum(lines))

    @property
    def wrapped(self) -> bool:
        return any(len(paragraph) > 1 for paragraph in self.paragraphs)

    def padded(self, across: float, down: float) -> Size:
        return self.width + 2 * across, ceil(self.height) + 2 * down

    def html(self, separator: str = "<br>") -> str:
        """Our own breaks are only offered to draw.io, so that an edited label flows afresh."""
        paragraphs = (
            "".join(html.escape(line, quote=False) + ("" if line.endswith(" ") else "<wbr>") for line in lines[:-1])
            + html.escape(lines[-1], quote=False)
            for lines in self.paragraphs
        )
        if not self.columns:
            return separator.join(paragraphs)
        return "".join(
            f"<span title='{name}' style='float:left;width:{width}px'>{words or '&nbsp;'} </span>"
            for (name, _, width), words in zip(self.columns, paragraphs, strict=True)
        )


def typeset(label: str, font_size: float, limit: float, style: Style | None = None, *, bold: bool = False) -> Text:
    bold = bold or (style is not None and style.bold)
    written = [_SPACES.sub(" ", line).strip() for line in printable(label).strip().splitlines()]
    # A long text gets longer lines, or its box would be a tower.
    limit = max(limit, (sum(map(len, written)) * 1.3) ** 0.5 * font_size)
    paragraphs = tuple(_wrap(line, font_size, limit, bold) for line in written)
    widths = (text_width(line.rstrip(" "), font_size, bold=bold) for lines in paragraphs for line in lines)
    return Text(paragraphs, font_size, ceil(max(widths, default=0)), bold, style is not None and style.italic)


def _wrap(line: str, font_size: float, limit: float, bold: bool) -> tuple[str, ...]:
    whole = text_width(line, font_size, bold=bold)
    if whole <= limit * _LENIENCE:
        return (line,)
    words = [
        (part, text_width(part, font_size, bold=bold))
        for word in _WORD.findall(line)
        for part in (_WORD_PART.findall(word) if text_width(word, font_size, bold=bold) > 1.5 * limit else [word])
    ]
    lines = _fill(words, limit)
    even = whole / len(lines)
    for share in (0.1, 0.3, 0.6):
        if len(balanced := _fill(words, even + (limit - even) * share)) <= len(lines):
            return balanced
    return lines


def _fill(words: list[tuple[str, float]], limit: float) -> tuple[str, ...]:
    lines, used = [""], 0.0
    for word, width in words:
        if lines[-1] and used + width > limit:
            lines.append("")
            used = 0
        lines[-1] += word
        used += width
    return tuple(lines)
