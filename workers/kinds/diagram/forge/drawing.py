"""From a manifest to a finished file, and the Forge's check of its own work."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import ceil

from workyard.workers.kinds.diagram.forge.graph_scene import graph_scene
from workyard.workers.kinds.diagram.forge.layout.graphviz_process import GRAPHVIZ, LayoutFailure
from workyard.workers.kinds.diagram.forge.model import model
from workyard.workers.kinds.diagram.forge.palette import BARE, PAGE, paint
from workyard.workers.kinds.diagram.forge.picture import picture
from workyard.workers.kinds.diagram.forge.scene import TITLE_FONT, Figure, Scene
from workyard.workers.kinds.diagram.forge.sequence_scene import sequence_scene
from workyard.workers.kinds.diagram.forge.shapes import FORMS
from workyard.workers.kinds.diagram.forge.text import typeset
from workyard.workers.kinds.diagram.forge.variants import VARIANTS
from workyard.workers.kinds.diagram.manifests.manifest import Manifest, Style
from workyard.workers.kinds.diagram.review import Review, review_svg
from workyard.workers.kinds.diagram.review.geometry import Box
from workyard.workers.kinds.diagram.review.lettering import printable

_MARGIN = 24


@dataclass(frozen=True)
class Drawing:
    """`layout` names the variant that `attempt` chose, and `cells` counts the vertices and edges."""

    svg: bytes
    layout: str
    cells: int
    attempt: int


def warm() -> None:
    """Start Graphviz now, so that the first drawing does not wait for it."""
    GRAPHVIZ.run("digraph{}")


def draw(manifest: Manifest, *, attempt: int = 0) -> Drawing:
    """The same arguments give the same bytes. If Graphviz fails, raises a `RecoverableError`."""
    variant = VARIANTS[attempt % len(VARIANTS)]
    scene = (sequence_scene if manifest.type == "sequence" else graph_scene)(manifest, variant)
    title = " ".join(printable(manifest.title).split())
    if title:
        _add_title(scene, manifest.title)
    extent = scene.extent
    scene.move(_MARGIN - round(extent.x), _MARGIN - round(extent.y))
    size = ceil(extent.width) + 2 * _MARGIN, ceil(extent.height) + 2 * _MARGIN
    svg = picture(scene, size, title, model(scene, title))
    cells = len(scene.figures) + sum(1 + len(connector.end_labels) for connector in scene.connectors)
    return Drawing(svg, variant.name, cells, attempt)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A drawing is many small objects that all live until it is done. Scanning them costs a sixth of a large one."""
    if running := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if running:
            gc.enable()


@_collector_paused()
def best_drawing(
    manifest: Manifest,
    *,
    first_attempt: int = 0,
    tries: int,
    threshold: int,
    structure_only: bool = False,
    keep: Callable[[Drawing], None] = lambda _: None,
) -> tuple[Drawing, Review]:
    """Try up to `tries` layouts, and return the first that reaches `threshold`, or else the best.

    `keep` is given each drawing that is the best so far.
    A Graphviz failure costs one try, and is raised only if no try gave a drawing.
    """
    best: tuple[Drawing, Review] | None = None
    failure = LayoutFailure("No layout was tried. Allow at least one try.")
    for attempt in range(first_attempt, first_attempt + tries):
        try:
            drawing = draw(manifest, attempt=attempt)
        except LayoutFailure as error:
            failure = error
            continue
        review = review_svg(drawing.svg, manifest, structure_only=structure_only)
        if best is None or review.score > best[1].score:
            best = drawing, review
            keep(drawing)
        if review.score >= threshold or review.revision_target == "manifest_gateway":
            break
    if best is None:
        raise failure
    return best


def _add_title(scene: Scene, title: str) -> None:
    extent = scene.extent
    text = typeset(title, TITLE_FONT, max(extent.width, 400), bold=True)
    width, height = text.padded(4, 2)
    box = Box(round(extent.center[0] - width / 2), extent.y - height - 18, width, height)
    scene.figures.append(Figure("title", None, box, FORMS["text"], paint(Style(), BARE, PAGE), text))
