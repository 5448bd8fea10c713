"""How wide text is and whether it can be read, without a font on the machine."""

import re
import unicodedata
from functools import lru_cache
from itertools import repeat

LINE_HEIGHT = 1.25
# Low enough to keep the white on mid-tones that authors choose on purpose.
LEAST_CONTRAST = 2.5

# Helvetica's advance widths in thousandths of an em. Arial and Liberation Sans share them.
_REGULAR = {
    191: "'", 222: "ijl", 260: "|", 278: " !,./:;I[\\]ft", 333: "()-`r{}", 355: '"', 389: "*", 469: "^",
    500: "Jcksvxyz", 556: "#$0123456789?L_abdeghnopqu", 584: "+<=>~", 611: "FTZ", 667: "&ABEKPSVXY",
    722: "CDHNRUw", 778: "GOQ", 833: "Mm", 889: "%", 944: "W", 1015: "@",
}  # fmt: skip
_BOLD = {
    238: "'", 278: " ,./I\\ijl|", 333: "!()-:;[]`ft", 389: "*r{}", 474: '"', 500: "z",
    556: "#$0123456789J_aceksvxy", 584: "+<=>^~", 611: "?FLTZbdghnopqu", 667: "EPSVXY", 722: "&ABCDHKNRU",
    778: "GOQw", 833: "M", 889: "%m", 944: "W", 975: "@",
}  # fmt: skip
_ADVANCES = [{char: width / 1000 for width, chars in face.items() for char in chars} for face in (_REGULAR, _BOLD)]
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


@lru_cache(maxsize=16384)
def _advance(char: str, bold: bool) -> float:
    if known := _ADVANCES[bold].get(char):
        return known
    category = unicodedata.category(char)
    if category in ("Mn", "Cf"):
        return 0
    if category == "So":
        return 1.25
    if unicodedata.east_asian_width(char) in "WF" or category in ("Sm", "Pd", "Po", "No"):
        return 1
    unaccented = unicodedata.normalize("NFD", char)[0]
    return _ADVANCES[bold].get(unaccented) or (0.76 if char.isupper() else 0.57) + 0.04 * bold


_ASCII = [[_advance(chr(code), bold) for code in range(128)] for bold in (False, True)]


def text_width(text: str, size: float, *, bold: bool = False) -> float:
    if text.isascii():
        return size * sum(map(_ASCII[bold].__getitem__, text.encode()))
    return size * sum(map(_advance, text, repeat(bold)))


def printable(text: str) -> str:
    """Drop the characters that XML cannot hold."""
    return _UNPRINTABLE.sub("", text)


def wording(text: str) -> str:
    """A label as it is compared: the same however it was wrapped."""
    return "".join(printable(text).split())


def _luminance(color: str) -> float:
    channels = (int(color[start : start + 2], 16) / 255 for start in (1, 3, 5))
    linear = (value / 12.92 if value <= 0.04045 else ((value + 0.055) / 1.055) ** 2.4 for value in channels)
    return float(sum(weight * value for weight, value in zip((0.2126, 0.7152, 0.0722), linear, strict=True)))


@lru_cache(maxsize=1024)
def contrast(one: str, other: str) -> float:
    """The WCAG contrast ratio of two `#rrggbb` colors, from 1 to 21."""
    darker, lighter = sorted((_luminance(one), _luminance(other)))
    return (lighter + 0.05) / (darker + 0.05)
