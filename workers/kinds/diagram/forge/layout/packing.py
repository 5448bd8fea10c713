"""Packing parts that are not connected into a block, in their order, so that they do not make one long row."""

from math import sqrt

from workyard.workers.kinds.diagram.forge.layout.problem import Placement
from workyard.workers.kinds.diagram.review.geometry import Box

# For rows, then for columns: the length that is always allowed, and the shape aimed at beyond it.
_LIMITS = ((760, 1.5), (420, 0.85))


def packed(parts: list[Placement], gap: float, *, in_columns: bool) -> Placement:
    """The result's top left corner is at the origin."""
    extents = [part.extent for part in parts]
    sizes = [(box.height, box.width) if in_columns else (box.width, box.height) for box in extents]
    allowed, shape = _LIMITS[in_columns]
    area = sum((along + gap) * (across + gap) for along, across in sizes)
    limit = max(allowed, shape * sqrt(area), *(along for along, _ in sizes), 0)
    if len(parts) == 2 and sizes[0][0] + sizes[1][0] < 1.5 * limit:
        limit *= 2
    lengths = [along for along, _ in sizes]
    rows = _rows(lengths, gap, limit)
    # The shortest limit that needs no more rows evens them out.
    tighter = (_rows(lengths, gap, limit * share / 20) for share in range(10, 21))
    rows = next(found for found in tighter if len(found) <= len(rows))
    spans = [sum(lengths[index] + gap for index in row) for row in rows]
    block, depth = Placement(), 0.0
    for row, span in zip(rows, spans, strict=True):
        at = 0.0 if in_columns else (max(spans) - span) // 2
        for index in row:
            corner = Box(depth, at, 0, 0) if in_columns else Box(at, depth, 0, 0)
            block.include(parts[index], corner.x - extents[index].x, corner.y - extents[index].y)
            at += lengths[index] + gap
        depth += max(sizes[index][1] for index in row) + gap
    return block


def _rows(lengths: list[float], gap: float, limit: float) -> list[list[int]]:
    rows: list[list[int]] = []
    used = 0.0
    for index, length in enumerate(lengths):
        if not rows or used + length > limit:
            rows.append([])
            used = 0
        rows[-1].append(index)
        used += length + gap
    return rows
