"""The SVG Forge: a manifest in, an editable `.drawio.svg` out."""

from workyard.workers.kinds.diagram.forge.drawing import Drawing, best_drawing, draw, warm
from workyard.workers.kinds.diagram.forge.simplification import simplify

__all__ = ["Drawing", "best_drawing", "draw", "simplify", "warm"]
