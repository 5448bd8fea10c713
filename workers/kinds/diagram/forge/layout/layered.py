"""The layered engine. Graphviz orders the ranks; the distances along the flow and the right-angled routes are ours."""

from collections import defaultdict
from dataclasses import dataclass, field
from math import ceil

from workyard.workers.kinds.diagram.forge.layout.folding import folded
from workyard.workers.kinds.diagram.forge.layout.layers import layers_of
from workyard.workers.kinds.diagram.forge.layout.ports import assign_ports
from workyard.workers.kinds.diagram.forge.layout.problem import (
    GROUP_PADDING,
    TITLE_INSET,
    TRACK_GAP,
    Placement,
    Problem,
    title_band,
)
from workyard.workers.kinds.diagram.forge.layout.stops import Hop, Layers, Span
from workyard.workers.kinds.diagram.forge.layout.title_room import make_room_across, make_room_beside
from workyard.workers.kinds.diagram.forge.layout.tracks import assign_tracks
from workyard.workers.kinds.diagram.review.geometry import Box, Point

_RANK_GAP = 40
_THIN_STUB = 12


@dataclass
class _Heights:
    """For each rank its middle, where the channel after it starts, and that channel's first track."""

    middles: list[float] = field(default_factory=list)
    ends: list[float] = field(default_factory=list)
    tracks: list[float] = field(default_factory=list)
    tops: dict[str, float] = field(default_factory=dict)
    bottoms: dict[str, float] = field(default_factory=dict)


def layered(problem: Problem) -> Placement | None:
    layers = layers_of(problem)
    if layers is None:
        return None
    if problem.horizontal:
        make_room_beside(layers)
    assign_ports(layers)
    # Making room moves boxes, and so ports, which may call for a little more room.
    for _ in range(3):
        if problem.horizontal or not make_room_across(layers, at_end=problem.direction == "BT"):
            break
        assign_ports(layers)
    heights = _heights(problem, layers)
    placement = Placement()
    for stop in layers.stops.values():
        if stop.is_item:
            placement.boxes[stop.key] = Box.centered((stop.x, heights.middles[stop.rank]), stop.size)
    for key, stop in layers.labels.items():
        placement.labels[key] = Box.centered((stop.x, heights.middles[stop.rank]), stop.size)
    for key, span in layers.spans.items():
        placement.boxes[key] = Box.around([(span.left, heights.tops[key]), (span.right, heights.bottoms[key])])
    placement.routes = {key: _route(hops, heights) for key, hops in layers.chains.items()}
    spanned = {rank for span in layers.spans.values() for rank in range(span.first, span.last)}
    spanned |= {stop.rank for stop in layers.labels.values()}
    cuts = [(heights.ends[r] + 1, len(hops)) for r, hops in enumerate(layers.channels[:-1]) if r not in spanned]
    spare = max(item.room[problem.horizontal] - item.size[problem.horizontal] for item in problem.items) / 2
    placement = folded(placement, cuts, spare, horizontal=problem.horizontal)
    sign = -1 if problem.direction in ("BT", "RL") else 1
    return placement.mapped(lambda p: (sign * p[1], p[0]) if problem.horizontal else (p[0], sign * p[1]))


def _margins(problem: Problem, layers: Layers, *, at_end: bool) -> tuple[list[float], dict[str, float]]:
    """How far each rank, and each cluster that starts or ends in it, stands out from the rank's middle."""
    halves = [max((stop.room[1] / 2 for stop in rank), default=0) for rank in layers.ranks]
    ranks, spans = list(halves), {}
    inside: defaultdict[tuple[str | None, int], float] = defaultdict(float)
    for stop in layers.stops.values():
        # Neighbouring groups look tidier level with one another than snug.
        half = halves[stop.rank] if halves[stop.rank] - stop.room[1] / 2 < 25 else stop.room[1] / 2
        inside[stop.parent, stop.rank] = max(inside[stop.parent, stop.rank], half)
    for span in reversed(layers.spans.values()):
        rank = span.last if at_end else span.first
        margin = inside[span.key, rank] + GROUP_PADDING
        if problem.direction == ("BT" if at_end else "TB"):
            margin += title_band(span.title)
        elif problem.horizontal and span.first == span.last:
            margin = max(margin, span.title[0] / 2 + TITLE_INSET)
        spans[span.key] = margin
        inside[span.parent, rank] = max(inside[span.parent, rank], margin)
        ranks[rank] = max(ranks[rank], margin)
    return ranks, spans


def _title_due(layers: Layers, span: Span) -> int:
    """In a horizontal flow, the rank by whose end a title must be over, since a link then crosses its line."""
    line = span.left + title_band(span.title) / 2
    for rank in range(span.first, span.last):
        if any(min(hop.xs) < line < max(hop.xs) for hop in layers.channels[rank]):
            return rank
    return span.last


def _heights(problem: Problem, layers: Layers) -> _Heights:
    (before, opening), (after, closing) = (_margins(problem, layers, at_end=at_end) for at_end in (False, True))
    due = {key: _title_due(layers, span) for key, span in layers.spans.items() if problem.horizontal}
    thin = [not any(stop.is_item for stop in rank) for rank in layers.ranks] + [False]
    heights, y = _Heights(), 0.0
    for rank, hops in enumerate(layers.channels):
        middle = ceil(y + before[rank])
        y = middle + after[rank]
        for key, span in reversed(layers.spans.items()):
            if span.first == rank:
                heights.tops[key] = middle - opening[key]
            if due.get(key) == rank:
                heights.bottoms[key] = heights.tops[key] + span.title[0] + 2 * TITLE_INSET
                y = max(y, heights.bottoms[key])
            if span.last == rank:
                bottom = heights.bottoms[key] = max(middle + closing[key], heights.bottoms.get(key, 0))
                y = max(y, bottom)
                if span.parent:
                    outer = max(heights.bottoms.get(span.parent, 0), bottom + GROUP_PADDING)
                    heights.bottoms[span.parent] = outer
        tracks = assign_tracks(hops)
        bundle = max(0, tracks - 1) * TRACK_GAP
        stubs = [_THIN_STUB if thin[at] else problem.stub for at in (rank, rank + 1)]
        gap = _RANK_GAP * problem.spacing * (0.55 if thin[rank] or thin[rank + 1] else 1)
        gap = max(gap, sum(stubs) + bundle if tracks else 0, sum(stubs) - 12)
        heights.middles.append(middle)
        heights.ends.append(y)
        heights.tracks.append(round(y + stubs[0] + (gap - bundle - sum(stubs)) / 2))
        y += gap
    return heights


def _ending(hop: Hop, end: int, heights: _Heights) -> list[Point]:
    """The first points of a route, counting from the item at one end."""
    stop, x = hop.stops[end], hop.xs[end]
    middle = heights.middles[stop.rank]
    if hop.sideways == end:
        return [(stop.x + stop.size[0] / (2 if x > stop.x else -2), middle), (x, middle)]
    return [(x, middle + stop.size[1] / (-2 if end else 2))]


def _route(hops: list[Hop], heights: _Heights) -> list[Point]:
    route = _ending(hops[0], 0, heights)
    for hop in hops:
        for track, x in hop.turns:
            y = heights.tracks[hop.stops[0].rank] + track * TRACK_GAP
            route += (route[-1][0], y), (x, y)
    return route + _ending(hops[-1], 1, heights)[::-1]
