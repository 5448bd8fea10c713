"""What we ask of Graphviz: the order of each rank, and the places across the flow.

Every link gets a stop of its own in each rank that it passes, so its lane is known and its label has room.
"""

from collections import Counter, defaultdict
from itertools import pairwise
from math import ceil

from workyard.workers.kinds.diagram.forge.layout.graphviz_process import GRAPHVIZ, LayoutFailure
from workyard.workers.kinds.diagram.forge.layout.problem import GROUP_PADDING, TITLE_INSET, Link, Problem
from workyard.workers.kinds.diagram.forge.layout.ranking import ranking_of
from workyard.workers.kinds.diagram.forge.layout.stops import Hop, Layers, Span, Stop
from workyard.workers.kinds.diagram.forge.layout.written_order import follow_written_order

# Past these, Graphviz needs seconds and the picture is no easier to read than a grid.
_MOST_LINKS, _MOST_STOPS = 1600, 3200
_LARGE = 900
_LANE_GAP, _ITEM_GAP = 14, 30


def layers_of(problem: Problem) -> Layers | None:
    """None if the graph is too tangled to be drawn in layers."""
    if len(problem.links) > _MOST_LINKS:
        return None
    step = -1 if problem.horizontal else 1
    ranks, lowered = ranking_of(problem)
    stops: dict[str, Stop] = {}
    for item in problem.items:
        (across, along), room = item.size[::step], item.room[::step]
        reach = across * item.reach / 2
        stop = Stop(
            item.key, item.parent, ranks[item.key], (across, along), (room[0], room[1]), reach, True, item.pointed
        )
        stop.on_border, stop.place = item.on_border, len(stops)
        stops[item.key] = stop
    spans = {cluster.key: Span(cluster.key, cluster.parent, cluster.title) for cluster in problem.clusters}
    if len(stops) + sum(stops[link.head].rank - stops[link.tail].rank - 1 for link in problem.links) > _MOST_STOPS:
        return None
    depth = max(stop.rank for stop in stops.values()) + 1
    layers = Layers(stops, spans, [[] for _ in range(depth)], [[] for _ in range(depth)], {}, {})
    _measure_spans(stops, spans)
    degrees = Counter(end for link in problem.links for end in ((link.tail, 0), (link.head, 1)))
    for link in problem.links:
        _chain(layers, link, step, fans_out=degrees[link.tail, 0] >= degrees[link.head, 1])
    struts = [pair for key, cluster in lowered for pair in _strut(layers, stops[key], spans[cluster])]
    for stop in stops.values():
        layers.ranks[stop.rank].append(stop)
    _place_across(problem, layers, struts)
    if not follow_written_order(layers) and len(stops) < _LARGE:
        _place_across(problem, layers, struts)
        follow_written_order(layers)
    _tighten(layers, titles_across=not problem.horizontal)
    return layers


def _strut(layers: Layers, item: Stop, span: Span) -> list[tuple[Stop, Stop]]:
    """An unseen chain from the top of a cluster, without which Graphviz would lift the item there."""
    stops = [
        Stop(f"{item.key}_{span.key}_{rank}", span.key, rank, place=item.place) for rank in range(span.first, item.rank)
    ]
    layers.stops |= {stop.key: stop for stop in stops}
    return list(pairwise([*stops, item]))


def _tighten(layers: Layers, *, titles_across: bool) -> None:
    held: defaultdict[str | None, list[float]] = defaultdict(list)
    for stop in layers.stops.values():
        held[stop.parent] += stop.x - stop.room[0] / 2, stop.x + stop.room[0] / 2
    for span in reversed(layers.spans.values()):
        left, right = min(held[span.key]) - GROUP_PADDING, max(held[span.key]) + GROUP_PADDING
        lack = max(0, (span.title[0] + 2 * TITLE_INSET) * titles_across - (right - left))
        start = max(span.left, min(left - lack // 2, span.right - (right - left + lack)))
        span.left, span.right = start, min(span.right, start + right - left + lack)
        held[span.parent] += span.left, span.right


def _dot(spans: dict[str, Span], settings: str, members: list[tuple[str | None, str]], edges: list[str]) -> str:
    inside: defaultdict[str | None, list[str]] = defaultdict(list)
    for parent, statement in members:
        inside[parent].append(statement)
    nested: defaultdict[str | None, list[str]] = defaultdict(list)
    for span in reversed(spans.values()):
        body = ";".join(inside[span.key] + nested[span.key][::-1])
        nested[span.parent].append(f"subgraph cluster_{span.key}{{{body}}}")
    body = ";".join(inside[None] + nested[None][::-1] + edges)
    return f'digraph{{{settings};node[shape=box,fixedsize=true,label=""];{body}}}'


def _measure_spans(stops: dict[str, Stop], spans: dict[str, Span]) -> None:
    ranks: defaultdict[str | None, list[int]] = defaultdict(list)
    for stop in stops.values():
        ranks[stop.parent].append(stop.rank)
    for span in reversed(spans.values()):
        span.first, span.last = min(ranks[span.key]), max(ranks[span.key])
        ranks[span.parent] += span.first, span.last


def _around(layers: Layers, stop: Stop, link: Link, end: int) -> list[Span]:
    """The clusters that a link crosses at one end, innermost first."""
    spans: list[Span] = []
    key = stop.parent
    while key is not None and key != link.parent:
        spans = [] if key == link.borders[end] else [*spans, layers.spans[key]]
        key = layers.spans[key].parent
    return spans


def _chain(layers: Layers, link: Link, step: int, *, fans_out: bool) -> None:
    tail, head = layers.stops[link.tail], layers.stops[link.head]
    # A link stays inside the clusters that it leaves by their end or enters by their start, and so need not go round.
    left = [span for span in _around(layers, tail, link, 0) if span.last < head.rank]
    entered = [span for span in _around(layers, head, link, 1) if span.first > tail.rank]
    passed = []
    for rank in range(tail.rank + 1, head.rank):
        inside = next((span.key for span in left + entered if span.first <= rank <= span.last), link.parent)
        passed.append(Stop(f"{link.key}_{rank}", inside, rank, place=(head if fans_out else tail).place))
    layers.stops |= {stop.key: stop for stop in passed}
    if link.label:
        stop = layers.labels[link.key] = passed[-1 if link.backward else 0]
        across, along = link.label[::step]
        stop.size = stop.room = across, along
    hops = [Hop(link, pair, 8) for pair in pairwise([tail, *passed, head])]
    # A heavy hop stays straight, so a link bends once, at its busier end.
    hops[0].weight, hops[-1].weight = (2, 3) if fans_out else (3, 2)
    if not passed:
        hops[0].weight = 2
    if link.backward:
        hops[0].weight = hops[-1].weight = 1
    layers.chains[link.key] = hops
    for hop in hops:
        layers.channels[hop.stops[0].rank].append(hop)


def _place_across(problem: Problem, layers: Layers, struts: list[tuple[Stop, Stop]]) -> None:
    extra = max(8, _ITEM_GAP * problem.spacing - _LANE_GAP)
    members: list[tuple[str | None, str]] = []
    for span in layers.spans.values():
        width = 1 if problem.horizontal else ceil(span.title[0] + 2 * TITLE_INSET - 16)
        table = f'<table fixedsize="true" width="{width}" height="9"><tr><td></td></tr></table>'
        members.append((span.key, f"margin={GROUP_PADDING - 6};label=<{table}>"))
    for stop in sorted(layers.stops.values(), key=lambda stop: stop.place):
        width = 2 * ceil((max(stop.room[0], stop.slot) + extra * stop.is_item) / 2) + 2
        members.append((stop.parent, f"{stop.key}[width={width / 72:.4f}]"))
    hops = [hop for chain in layers.chains.values() for hop in chain]
    edges = [f"{hop.stops[0].key}->{hop.stops[1].key}[weight={hop.weight}]" for hop in hops]
    edges += [f"{upper.key}->{lower.key}" for upper, lower in struts]
    effort = "mclimit=2" if len(layers.stops) < _LARGE else "mclimit=0.3;nslimit=1"
    settings = f"splines=none;margin=16;nodesep={_LANE_GAP / 72:.4f};{effort}"
    heights = {}
    for found in GRAPHVIZ.run(_dot(layers.spans, settings, members, edges))["objects"]:
        if stop_found := layers.stops.get(found["name"]):
            x, heights[stop_found] = map(float, found["pos"].split(","))
            stop_found.x = round(x)
        else:
            span = layers.spans[found["name"].removeprefix("cluster_")]
            span.left, _, span.right, _ = (round(float(value)) for value in found["bb"].split(","))
    if any(heights[stop] != heights[rank[0]] for rank in layers.ranks for stop in rank):
        raise LayoutFailure("Graphviz did not keep to its own ranks. Another attempt may succeed.")
