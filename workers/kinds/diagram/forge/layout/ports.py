"""Where on its side of a box each link ends: straight on if it can, and otherwise fanned out in order."""

from collections import defaultdict
from collections.abc import Hashable
from statistics import fmean

from workyard.workers.kinds.diagram.forge.layout.stops import Hop, Layers, Stop

_PORT_GAP = 20
_CORNER_STUB = 12
_TRUNK_FROM = 3
_SMALLEST_JOG = 7
_STRAIGHT_WEIGHT = 1000

Sides = dict[tuple[Stop, int], list[Hop]]


def assign_ports(layers: Layers) -> None:
    corners: dict[tuple[Stop, int], float] = {}
    for hops in layers.channels:
        sides: Sides = defaultdict(list)
        for hop in hops:
            hop.trunk, hop.sideways = None, None
            for end in (0, 1):
                sides[hop.stops[end], end].append(hop)
        for (stop, end), side in sides.items():
            if stop.pointed and len(side) > 1:
                _use_corners(layers, stop, end, side, corners)
        _share_trunks(sides)
        lines = {hop: _straight_line(hop, sides) for hop in hops}
        for end in (0, 1):
            for (stop, at), side in sides.items():
                if at == end:
                    _spread(stop, end, side, lines)
            lines |= {hop: hop.xs[0] for hop in hops if _covers(hop.stops[1], hop.xs[0], lines[hop])}
        for hop in hops:
            _straighten(hop, sides)


def _covers(stop: Stop, x: float, line: float | None) -> bool:
    """Whether a hop that has left at `x` should come down straight onto this stop."""
    return abs(x - stop.x) <= (stop.reach if line is not None else stop.reach / 2)


def _use_corners(layers: Layers, stop: Stop, end: int, side: list[Hop], taken: dict[tuple[Stop, int], float]) -> None:
    """The outer branches of a decision leave by its corners, when nothing is beside it. `taken` has their lanes."""
    rank = layers.ranks[stop.rank]
    walls = [other.x + sign * other.room[0] / 2 for other in rank if other is not stop for sign in (-1, 1)]
    walls += [x for s in layers.spans.values() if s.first <= stop.rank <= s.last for x in (s.left, s.right)]
    walls += [taken[other, sign] for other in rank for sign in (-1, 1) if (other, sign) in taken]
    for sign in (-1, 1):
        hop = max(side, key=lambda hop: sign * hop.stops[1 - end].x)
        far = hop.stops[1 - end]
        distance = sign * (far.x - stop.x)
        leaving = hop.link.backward == bool(end) and sum(other.stops[1 - end] is far for other in side) == 1
        free = hop.sideways is None and (stop, sign) not in taken
        clear = not any(0 < sign * (wall - stop.x) < distance + far.reach + 8 for wall in walls)
        if distance > stop.size[0] / 2 + _CORNER_STUB and leaving and free and clear:
            hop.sideways, hop.xs[end], taken[stop, sign] = end, far.x, far.x
            side.remove(hop)


def _share_trunks(sides: Sides) -> None:
    """A hop joins a trunk at one end at most: with two, a reader could not tell what leads where."""
    for (stop, end), side in sorted(sides.items(), key=lambda entry: -len(entry[1])):
        alike: defaultdict[Hashable, list[Hop]] = defaultdict(list)
        for hop in side:
            if hop.trunk is None and hop.sideways is None and not hop.link.borders[end]:
                alike[hop.link.look, hop.link.backward].append(hop)
        for look, hops in alike.items():
            offsets = [hop.stops[1 - end].x - stop.x for hop in hops]
            fork = len(side) == 2 and min(offsets) < -2 * _SMALLEST_JOG and max(offsets) > 2 * _SMALLEST_JOG
            if len(hops) >= _TRUNK_FROM or fork:
                for hop in hops:
                    hop.trunk = (stop, end, look)


def _straight_line(hop: Hop, sides: Sides) -> float | None:
    if hop.sideways is not None:
        return hop.xs[hop.sideways]
    if hop.trunk:
        root, leaf = hop.stops if _on_trunk(hop, 0) else hop.stops[::-1]
        return root.x if abs(root.x - leaf.x) <= leaf.reach / 2 else None
    ends = sorted((0, 1), key=lambda end: (len(sides[hop.stops[end], end]), hop.stops[end].reach))
    lines = (hop.stops[end].x for end in ends)
    return next((x for x in lines if all(abs(x - stop.x) <= stop.reach for stop in hop.stops)), None)


def _on_trunk(hop: Hop, end: int) -> bool:
    return isinstance(hop.trunk, tuple) and hop.trunk[1] == end


def _spread(stop: Stop, end: int, side: list[Hop], lines: dict[Hop, float | None]) -> None:
    shared: defaultdict[object, list[Hop]] = defaultdict(list)
    for hop in side:
        shared[hop.trunk if _on_trunk(hop, end) else hop].append(hop)
    ports = sorted(shared.values(), key=lambda hops: fmean(h.xs[0] if end else h.stops[1].x for h in hops))
    gap = min(_PORT_GAP, 2 * stop.reach / max(1, len(ports) - 1))
    # Pool neighbours that want to be too close, and put each pool at the weighted mean of its wishes.
    pools: list[tuple[float, float, int]] = []
    for index, hops in enumerate(ports):
        line = lines[hops[0]] if len(hops) == 1 else None
        wish, weight, count = (stop.x if line is None else line) - index * gap, 1.0, 1
        weight = weight if line is None else _STRAIGHT_WEIGHT
        while pools and pools[-1][0] > wish:
            other, other_weight, other_count = pools.pop()
            wish = (wish * weight + other * other_weight) / (weight + other_weight)
            weight, count = weight + other_weight, count + other_count
        pools.append((wish, weight, count))
    least, most = stop.x - stop.reach, stop.x + stop.reach - (len(ports) - 1) * gap
    starts = [min(max(wish, least), most) for wish, _, count in pools for _ in range(count)]
    for index, (hops, start) in enumerate(zip(ports, starts, strict=True)):
        for hop in hops:
            hop.xs[end] = round(start + index * gap)


def _straighten(hop: Hop, sides: Sides) -> None:
    if (corner := hop.sideways) is not None:
        stop, x = hop.stops[corner], hop.xs[1 - corner]
        outward = 1 if hop.xs[corner] > stop.x else -1
        if outward * (x - stop.x) > stop.size[0] / 2 + _CORNER_STUB:
            hop.xs[corner] = x
    if not 0 < abs(hop.xs[0] - hop.xs[1]) < 3 * _SMALLEST_JOG:
        return
    for end in (1, 0):
        stop, x = hop.stops[end], hop.xs[1 - end]
        others = (other.xs[end] for other in sides[stop, end] if other is not hop)
        fits = abs(x - stop.x) <= min(stop.reach * 1.15, stop.size[0] / 2) and hop.sideways != end
        if fits and not _on_trunk(hop, end) and all(abs(x - other) > _SMALLEST_JOG + 2 for other in others):
            hop.xs[end] = x
            return
