"""Widening clusters until each title has a stretch that no link runs through."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from workyard.workers.kinds.diagram.forge.layout.problem import GROUP_PADDING, TITLE_INSET, title_band
from workyard.workers.kinds.diagram.forge.layout.stops import Layers, Span

_CLEARANCE = 8
_NEIGHBOUR_GAP = 14


def free_start(left: float, right: float, width: float, blockers: Iterable[float]) -> float | None:
    """The leftmost x at which a title fits between `left` and `right` with no blocker under it."""
    start = left + TITLE_INSET
    for x in sorted(blockers):
        if x >= start + width + _CLEARANCE:
            break
        start = max(start, x + _CLEARANCE)
    return start if start + width + _CLEARANCE <= right else None


def make_room_beside(layers: Layers) -> None:
    """When the flow is horizontal, the top of the page is to the left here."""
    for span in reversed(layers.spans.values()):
        stops = (stop for rank in layers.ranks[span.first : span.last + 1] for stop in rank)
        inside = [stop.x - stop.size[0] / 2 for stop in stops if stop.parent == span.key]
        inside += [other.left for other in layers.spans.values() if other.parent == span.key]
        _extend(layers, span, min(inside) - GROUP_PADDING - title_band(span.title))


def make_room_across(layers: Layers, *, at_end: bool) -> bool:
    """Titles lie across the flow, at its end if it runs upwards. Returns whether anything moved."""
    moved = False
    for span in reversed(layers.spans.values()):
        blockers = [x for x in _crossing(layers, span, at_end=at_end) if span.left < x < span.right]
        if span.title[0] and free_start(span.left, span.right, span.title[0], blockers) is None:
            _extend(layers, span, min([*blockers, span.right]) - span.title[0] - _CLEARANCE - TITLE_INSET - 2)
            moved = True
    return moved


def _crossing(layers: Layers, span: Span, *, at_end: bool) -> Iterator[float]:
    end = 0 if at_end else 1
    if at_end or span.first:
        for hop in layers.channels[span.last if at_end else span.first - 1]:
            border = hop.link.borders[end]
            if border is None or not _within(layers, span, border):
                yield hop.xs[end]
    if not at_end:
        yield from (stop.x for stop in layers.ranks[span.first] if stop.on_border and stop.parent == span.key)


def _within(layers: Layers, span: Span, ancestor: str) -> bool:
    while span.key != ancestor and span.parent:
        span = layers.spans[span.parent]
    return span.key == ancestor


def _extend(layers: Layers, span: Span, left: float) -> None:
    """Move a cluster's left border out: into free space first, and then by pushing everything left of it away."""
    if left >= span.left:
        return
    stops = (stop for rank in layers.ranks[span.first : span.last + 1] for stop in rank)
    walls = [stop.x + stop.room[0] / 2 for stop in stops if stop.parent == span.parent and stop.x < span.left]
    walls += [
        other.right
        for other in layers.spans.values()
        if other.parent == span.parent
        and other.left < span.left
        and other.first <= span.last
        and span.first <= other.last
    ]
    if walls and (push := round(max(walls) + _NEIGHBOUR_GAP - left)) > 0:
        _push(layers, span.left, push)
    if span.parent:
        _extend(layers, layers.spans[span.parent], left - GROUP_PADDING)
    span.left = left


def _push(layers: Layers, cut: float, distance: float) -> None:
    """Move everything left of `cut` further left. What was in line stays in line, and nothing comes closer."""
    sides: defaultdict[str | None, set[bool]] = defaultdict(set)
    for hop in (hop for hops in layers.channels for hop in hops):
        hop.xs = [x - distance * (stop.x < cut) for x, stop in zip(hop.xs, hop.stops, strict=True)]
    for stop in layers.stops.values():
        sides[stop.parent].add(stop.x < cut)
        stop.x -= distance * (stop.x < cut)
    for span in reversed(layers.spans.values()):
        span.left -= distance * any(sides[span.key])
        span.right -= distance * all(sides[span.key])
        sides[span.parent] |= sides[span.key]
