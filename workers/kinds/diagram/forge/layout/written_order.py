"""Where Graphviz had a free choice, putting what was written first on the left."""

from collections import defaultdict
from itertools import pairwise

from workyard.workers.kinds.diagram.forge.layout.stops import Layers, Stop


def follow_written_order(layers: Layers) -> bool:
    """False if some boxes differ too much in width to trade places. They get equal slots, for another placing."""
    pairs = (pair for rank in layers.ranks for pair in pairwise(stop for stop in rank if stop.is_item))
    if sum(1 if first.x < second.x else -1 for first, second in pairs) < 0:
        for stop in layers.stops.values():
            stop.x = -stop.x
        for span in layers.spans.values():
            span.left, span.right = -span.right, -span.left
    families = _twins(layers)
    stuck = False
    for twins in families:
        ordered = sorted(twins, key=lambda stops: stops[0].x)
        if ordered == twins:
            continue
        if all(len({max(stop.room[0], stop.slot) for stop in alike}) == 1 for alike in zip(*twins, strict=True)):
            for stops, xs in zip(twins, [[stop.x for stop in stops] for stops in ordered], strict=True):
                for stop, x in zip(stops, xs, strict=True):
                    stop.x = x
        else:
            stuck = True
    for twins in families if stuck else ():
        for alike in zip(*twins, strict=True):
            slot = max(max(stop.room[0], stop.slot) for stop in alike)
            for stop in alike:
                stop.slot = slot
    return not stuck


def _twins(layers: Layers) -> list[list[list[Stop]]]:
    """Families of items whose links go to the same places, so that they can trade places and add no crossing.

    Each twin is an item followed by the stops of its links.
    """
    ways: defaultdict[Stop, list[tuple[tuple[str, ...], list[Stop]]]] = defaultdict(list)
    for hops in layers.chains.values():
        tail, head, passed = hops[0].stops[0], hops[-1].stops[1], [hop.stops[0] for hop in hops[1:]]
        for item, other in ((tail, head), (head, tail)):
            ways[item].append(((other.key, *(stop.parent or "" for stop in passed)), passed))
    families: defaultdict[object, list[list[Stop]]] = defaultdict(list)
    for item in sorted(ways, key=lambda item: item.place):
        links = sorted(ways[item], key=lambda way: way[0])
        family = item.parent, item.rank, *(way for way, _ in links)
        families[family].append([item, *(stop for _, passed in links for stop in passed)])
    return [twins for twins in families.values() if len(twins) > 1]
