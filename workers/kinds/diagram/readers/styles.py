"""The author's colours and line styles, in the manifest's terms."""

import colorsys
import re
from typing import Any

from PIL import ImageColor

from workyard.workers.kinds.diagram.manifests.manifest import Style

_FUNCTION = re.compile(r"(rgb|hsl)a?\(([^()]*)\)")
_NUMBER = re.compile(r"(\d{1,6}(?:\.\d*)?|\.\d+)(%?)")
_PROPERTIES = "fill background background-color stroke color stroke-width stroke-dasharray font-weight font-style"
_DECLARATION = re.compile(r"(?<![\w-])([\w-]++)\s*+:\s*+((?:\([^()]*+\)|[^,;()])*+)")


def color(value: str) -> str | None:
    """A CSS colour as "#rrggbb" or "none", or None if it is not one. A translucent colour is blended with white."""
    value = value.strip().lower()
    if value in ("none", "transparent"):
        return "none"
    try:
        *channels, alpha = _rgba(value)
    except ValueError:
        return None
    if alpha == 0:
        return "none"
    return "#" + "".join(f"{round(255 * (min(part, 1) * alpha + 1 - alpha)):02x}" for part in channels)


def _rgba(value: str) -> tuple[float, ...]:
    function = _FUNCTION.fullmatch(value)
    if not function:
        return tuple(part / 255 for part in (*ImageColor.getrgb(value), 255)[:4])
    # Pillow takes neither a fractional alpha nor spaces for commas.
    scales = (255, 255, 255, 1) if function[1] == "rgb" else (360, 100, 100, 1)
    numbers = zip(_NUMBER.findall(function[2]), scales, strict=False)
    first, second, third, *alpha = (min(float(n) / (100 if percent else scale), 1) for (n, percent), scale in numbers)
    channels = (first, second, third) if function[1] == "rgb" else colorsys.hls_to_rgb(first, third, second)
    return (*channels, *(alpha or [1]))


def stroke_width(value: str) -> float | None:
    number = _NUMBER.match(value.strip())
    return min(float(number[1]), 20) if number else None


def declarations(css: str) -> dict[str, str]:
    """`fill:#f9f,stroke:red` as a mapping, with only the properties that we draw."""
    found = {name.lower(): value.replace("!important", "").strip() for name, value in _DECLARATION.findall(css)}
    return {name: found[name][:80] for name in _PROPERTIES.split() if name in found}


def from_css(css: dict[str, str]) -> Style:
    found: dict[str, Any] = {
        "fill": color(css.get("fill") or css.get("background-color") or css.get("background", "")),
        "stroke": color(css.get("stroke", "")),
        "text": color(css.get("color", "")),
        "stroke_width": stroke_width(css.get("stroke-width", "")),
        "dashed": bool(re.search("[1-9]", css.get("stroke-dasharray", ""))),
        "bold": css.get("font-weight") in ("bold", "bolder", "600", "700", "800", "900"),
        "italic": css.get("font-style") in ("italic", "oblique"),
    }
    return Style(**found)
