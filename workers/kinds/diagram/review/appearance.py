"""The checks on how a drawing looks: can it be read, and is it well laid out?"""

from collections.abc import Iterator
from itertools import pairwise

from workyard.workers.kinds.diagram.review.artifact import Artifact, Cell
from workyard.workers.kinds.diagram.review.geometry import Box, Nearby, crossing
from workyard.workers.kinds.diagram.review.lettering import LEAST_CONTRAST, contrast
from workyard.workers.kinds.diagram.review.verdict import BLOCKING, Fault

_TOUCH, _LONGEST_TOUCH = 1.5, 10
_SMALLEST_FONT = 9
_WIDEST_STRIP, _STRIP_RATIO = 2400, 8
# Past this many edges, crossings say more about the graph than about its layout.
_MOST_EDGES_TO_UNTANGLE = 150


def _texts(artifact: Artifact) -> list[tuple[Box, Cell]]:
    return [(cell.shown.text_box, cell) for cell in artifact.cells.values() if cell.shown and cell.shown.text_box]


def _is_sequence(artifact: Artifact) -> bool:
    return any(cell.style.get("shape") == "umlLifeline" for cell in artifact.cells.values())


def _is_solid(cell: Cell) -> bool:
    """Containers, and the frames and bars of a sequence diagram, have other things on them by design."""
    return not (cell.style.keys() & {"container", "pointerEvents", "targetShapes"})


def _visible_edges(artifact: Artifact) -> list[Cell]:
    return [edge for edge in artifact.edges if edge.style.get("strokeColor") != "none"]


def legibility_faults(artifact: Artifact, *, structure_only: bool) -> Iterator[Fault]:
    vertices, texts = artifact.vertices, _texts(artifact)
    clipped = [cell.name for box, cell in texts if cell.ends is None and not cell.box.grown(_TOUCH).encloses(box)]
    shown_rows = ((row, row.shown.text_box) for row in artifact.rows if row.shown and row.shown.text_box)
    clipped += [row.name for row, box in shown_rows if not row.box.grown(_TOUCH).encloses(box)]
    escaped = [
        cell.name
        for cell in vertices + artifact.rows
        if (parent := artifact.cells.get(cell.parent or "")) and not parent.box.grown(1).encloses(cell.box)
    ]
    yield Fault("legibility", "Text does not fit its box", clipped, len(texts), 6)
    yield Fault("legibility", "Boxes stick out of their group", escaped, len(vertices), BLOCKING)
    if structure_only:
        return
    yield Fault("legibility", "Boxes overlap", _overlaps(artifact), len(vertices), BLOCKING)
    solid = [(cell.box.grown(-_TOUCH), cell) for cell in vertices if _is_solid(cell)]
    loose_text = [(box.grown(-_TOUCH), cell) for box, cell in texts if cell.ends or not _is_solid(cell)]
    obstacles = Nearby(solid + loose_text)
    covered = [
        f"{cell.name} and {other.name}"
        for box, cell in loose_text
        for _, other in obstacles.overlapping(box)
        if other is not cell and (other.id < cell.id or (other.ends is None and _is_solid(other)))
    ]
    yield Fault("legibility", "Labels are covered", covered, len(texts), 4, 20)
    pierced: dict[str, str] = {}
    struck: dict[str, str] = {}
    for edge in _visible_edges(artifact):
        for start, end in pairwise(edge.route):
            for box, cell in obstacles.along(start, end):
                if cell.ends or not _is_solid(cell):
                    if cell is not edge:
                        struck[cell.id] = cell.name
                elif cell.id not in (edge.ends or ()) and _body(cell, box).cut(start, end):
                    pierced[cell.id] = cell.name
    yield Fault("legibility", "Edges run through boxes", list(pierced.values()), len(solid), 4, 20)
    yield Fault("legibility", "Edges run through titles or labels", list(struck.values()), len(texts), 2, 12)


def _body(cell: Cell, box: Box) -> Box:
    """A line may cut the empty corners of a round or pointed shape."""
    if cell.style.keys() & {"rhombus", "ellipse", "triangle"}:
        return Box.centered(box.center, (box.width * 0.6, box.height * 0.6))
    return box


def _overlaps(artifact: Artifact) -> list[str]:
    cells = [cell for cell in artifact.vertices if _is_solid(cell)] if _is_sequence(artifact) else artifact.vertices
    boxes = [(cell.box.grown(-0.5), cell) for cell in cells]
    nearby = Nearby(boxes)
    pairs = []
    for box, cell in boxes:
        others = (other for _, other in nearby.overlapping(box) if other is not cell and other.parent == cell.parent)
        if other := next(others, None):
            pairs.append(" and ".join(sorted((cell.name, other.name))))
    return list(dict.fromkeys(pairs))


def layout_faults(artifact: Artifact, *, structure_only: bool) -> Iterator[Fault]:
    page, texts = artifact.page, _texts(artifact)
    extents = texts + [(cell.box, cell) for cell in artifact.vertices]
    extents += [(Box.around(edge.route), edge) for edge in artifact.edges if edge.route]
    outside = list({cell.id: cell.name for box, cell in extents if not page.grown(1).encloses(box)}.values())
    faint = [cell.name for _, cell in texts if not _stands_out(cell, artifact)]
    tiny = [cell.name for _, cell in texts if cell.shown and cell.shown.font_size < _SMALLEST_FONT]
    bare = [] if artifact.background else ["it cannot be read on a dark page"]
    yield Fault("layout", "Off the page", outside, len(artifact.cells), BLOCKING)
    yield Fault("layout", "Text is too faint on its background", faint, len(texts), 4, 20)
    yield Fault("layout", "Text is too small", tiny, len(texts), 4, 20)
    yield Fault("layout", "The picture has no opaque background", bare, 1, 11)
    if structure_only or _is_sequence(artifact):
        return
    # The rest are matters of degree: together they cost too little to fail the strictest threshold.
    if page.width > max(_WIDEST_STRIP, _STRIP_RATIO * page.height):
        yield Fault("layout", "The picture is a long strip", [f"{page.width:.0f} by {page.height:.0f}"], 1, 1)
    edges = [edge for edge in _visible_edges(artifact) if edge.route]
    if len(edges) <= _MOST_EDGES_TO_UNTANGLE:
        # A graph is sure to be drawable without crossings only if it is nearly a tree, so each cycle excuses one.
        cycles = max(0, len(edges) - len({end for edge in edges for end in edge.ends or ()}) + 1)
        crossed, merged = _meetings(edges)
        yield Fault("layout", "Many edges cross", crossed[cycles + 1 :], len(edges), 1, 2)
        yield Fault("layout", "Unrelated edges lie on one another", merged, len(edges), 2, 2)


def _stands_out(cell: Cell, artifact: Artifact) -> bool:
    behind: Cell | None = cell
    for _ in artifact.cells:
        if behind is None or (behind.shown and behind.shown.fill):
            break
        behind = artifact.cells.get(behind.parent or "")
    backdrop = (behind and behind.shown and behind.shown.fill) or artifact.background or "#ffffff"
    ink = cell.shown.ink if cell.shown else None
    return ink is not None and contrast(ink, backdrop) >= LEAST_CONTRAST


def _meetings(edges: list[Cell]) -> tuple[list[str], list[str]]:
    """Among edges with no end in common, the pairs that cross and the pairs that share a stretch."""
    segments = [(Box.around(pair).grown(1), (edge, *pair)) for edge in edges for pair in pairwise(edge.route)]
    nearby = Nearby(segments)
    crossed, merged = {}, {}
    for box, (edge, a, b) in segments:
        for other_box, (other, c, d) in nearby.overlapping(box):
            if edge.id < other.id and not set(edge.ends or ()) & set(other.ends or ()):
                shared = min(box.right, other_box.right) - max(box.x, other_box.x)
                shared += min(box.bottom, other_box.bottom) - max(box.y, other_box.y)
                if crossing(a, b, c, d) is not None:
                    crossed[edge.id, other.id] = f"{edge.name} with {other.name}"
                elif shared > _LONGEST_TOUCH:
                    merged[edge.id, other.id] = f"{edge.name} and {other.name}"
    return list(crossed.values()), list(merged.values())
