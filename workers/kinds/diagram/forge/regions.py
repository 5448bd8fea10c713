"""Concurrent regions as UML has them: not boxes, but dashed lines across their composite state."""

from itertools import pairwise

from workyard.workers.kinds.diagram.forge.layout.hierarchy import Hierarchy
from workyard.workers.kinds.diagram.forge.layout.problem import TITLE_TOP, title_band
from workyard.workers.kinds.diagram.forge.palette import FRAME, INK, Paint
from workyard.workers.kinds.diagram.forge.scene import Connector, Figure, Scene
from workyard.workers.kinds.diagram.forge.shapes import Form
from workyard.workers.kinds.diagram.review.geometry import Box

_STYLE = "line;divides=1;pointerEvents=0"
_LINES = (
    Form(f"{_STYLE};direction=south", lambda w, h: f"M{w / 2:g} 0L{w / 2:g} {h:g}"),
    Form(_STYLE, lambda w, h: f"M0 {h / 2:g}L{w:g} {h / 2:g}"),
)
_PAINT = Paint("none", FRAME[1], INK, dashes=(6, 4))


def divide_regions(scene: Scene, tree: Hierarchy, figures: dict[str, Figure]) -> None:
    """Regions that no straight lines can part stay dashed boxes."""
    homes: dict[str | None, str] = {}
    for key in filter(tree.has_regions, tree.groups):
        regions, state = [figures[member] for member in tree.children[key]], figures[key]
        for axis in (0, 1):
            spans = sorted((each.box[axis], each.box[axis] + each.box[axis + 2]) for each in regions)
            if all(end < start for (_, end), (start, _) in pairwise(spans)):
                x, y, width, height = state.box
                band = title_band(state.text.padded(0, 0)) + TITLE_TOP
                for region, ((_, end), (start, _)) in zip(regions, pairwise(spans), strict=False):
                    at = round((start + end) / 2) - 4
                    box = Box(x, at, width, 8) if axis else Box(at, y + band, 8, height - band)
                    scene.figures.append(Figure(f"{region.id}-line", key, box, _LINES[axis], _PAINT, region.text))
                homes |= {region.id: key for region in regions}
                break
    scene.figures = [figure for figure in scene.figures if figure.id not in homes]
    cells: list[Figure | Connector] = [*scene.figures, *scene.connectors] if homes else []
    for cell in cells:
        cell.parent = homes.get(cell.parent, cell.parent)
