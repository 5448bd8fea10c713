"""A rank for every item, from the innermost cluster outwards, so that each link points down and is short.

Graphviz's own ranking may turn a link between clusters round, and cannot keep a rank free for labels.
"""

from collections import defaultdict
from graphlib import TopologicalSorter
from itertools import accumulate
from typing import NamedTuple

from workyard.workers.kinds.diagram.forge.layout.problem import GROUP_PADDING, Link, Problem

_WIDEST_FAN, _FAN_ROW, _WIDEST_TIPS = 1500, 1400, 2400
_SMALLEST_FAN, _MOST_FAN_ROWS = 4, 8


class _Need(NamedTuple):
    """`head` must start at least `distance` ranks after `tail` does."""

    tail: str
    head: str
    distance: int


class _Block(NamedTuple):
    """An item or a cluster: the rank of each item in it, and how wide each of its ranks is."""

    ranks: dict[str, int]
    widths: list[float]


class Ranking(NamedTuple):
    """`lowered` pairs an item with the cluster in which it was set lower than any link requires."""

    ranks: dict[str, int]
    lowered: list[tuple[str, str]]


def ranking_of(problem: Problem) -> Ranking:
    blocks: defaultdict[str | None, dict[str, _Block]] = defaultdict(dict)
    links: defaultdict[str | None, list[Link]] = defaultdict(list)
    for item in problem.items:
        blocks[item.parent][item.key] = _Block({item.key: 0}, [item.room[problem.horizontal] + 2 * GROUP_PADDING])
    for link in problem.links:
        links[link.parent].append(link)
    on_border = {item.key for item in problem.items if item.on_border}
    lowered = []
    for cluster in reversed(problem.clusters):
        members = blocks[cluster.key]
        needs = _needs(members, links[cluster.key])
        tied = {end for need in needs for end in (need.tail, need.head)}
        apart = _rows(members, [key for key in members if key not in tied])
        starts = _starts(list(members), _staggered(members, needs)) | apart
        blocks[cluster.parent][cluster.key] = _merged(members, starts | dict.fromkeys(on_border & starts.keys(), 0))
        tops = (min(members[key].ranks, key=members[key].ranks.__getitem__) for key, start in apart.items() if start)
        lowered += [(top, cluster.key) for top in tops]
    members = blocks[None]
    ranks = _merged(members, _starts(list(members), _staggered(members, _needs(members, links[None])))).ranks
    # Labels get a thin rank of their own, beside the end that their edge starts from.
    labelled = {ranks[link.head] if link.backward else ranks[link.tail] + 1 for link in problem.links if link.label}
    added = list(accumulate(int(rank in labelled) for rank in range(max(ranks.values()) + 1)))
    return Ranking({key: rank + added[rank] for key, rank in ranks.items()}, lowered)


def _merged(blocks: dict[str, _Block], starts: dict[str, int]) -> _Block:
    merged = _Block({}, [0.0] * max(starts[key] + len(block.widths) for key, block in blocks.items()))
    for key, block in blocks.items():
        merged.ranks.update({item: starts[key] + rank for item, rank in block.ranks.items()})
        for rank in range(len(block.widths)):
            merged.widths[starts[key] + rank] += max(block.widths)
    return merged


def _needs(blocks: dict[str, _Block], links: list[Link]) -> list[_Need]:
    owners = {item: key for key, block in blocks.items() for item in block.ranks}
    two_way = {(owners[link.tail], owners[link.head]) for link in links if link.backward}
    needs = []
    for link in links:
        tail, head = owners[link.tail], owners[link.head]
        # Groups that follow one another are stacked like layers. Those that talk both ways may stand side by side.
        stacked = tail != link.tail and head != link.head and (tail, head) not in two_way
        leaves = len(blocks[tail].widths) - 1 if stacked or link.borders[0] == tail else blocks[tail].ranks[link.tail]
        enters = 0 if stacked or link.borders[1] == head else blocks[head].ranks[link.head]
        needs.append(_Need(tail, head, leaves + 1 - enters))
    return needs


def _rows(blocks: dict[str, _Block], keys: list[str]) -> dict[str, int]:
    """How many ranks to lower each of some blocks by, if they would make too long a row."""
    width = sum(max(blocks[key].widths) for key in keys)
    if len(keys) < _SMALLEST_FAN or width <= _WIDEST_FAN:
        return {}
    rows = min(_MOST_FAN_ROWS, max(2, round(width / _FAN_ROW)))
    height = max(len(blocks[key].widths) for key in keys)
    return {key: index % rows * height for index, key in enumerate(keys)}


def _staggered(blocks: dict[str, _Block], needs: list[_Need]) -> list[_Need]:
    """Set some members of a wide fan further off, so that it fills a few short rows and not one long one."""
    neighbours: defaultdict[str, set[tuple[str, bool]]] = defaultdict(set)
    for need in needs:
        neighbours[need.tail].add((need.head, False))
        neighbours[need.head].add((need.tail, True))
    fans: defaultdict[frozenset[tuple[str, bool]], list[str]] = defaultdict(list)
    for key, around in neighbours.items():
        fans[frozenset(around)].append(key)
    further = {leaf: start for leaves in fans.values() for leaf, start in _rows(blocks, leaves).items()}
    tips = [leaves for around, leaves in fans.items() if [above for _, above in around] == [True]]
    further |= _stacked_tips(blocks, needs, [leaves for leaves in tips if leaves[0] not in further])
    sources = further.keys() - {need.head for need in needs}
    extras = (further.get(need.head, 0) + (further[need.tail] if need.tail in sources else 0) for need in needs)
    return [need._replace(distance=need.distance + extra) for need, extra in zip(needs, extras, strict=True)]


def _stacked_tips(blocks: dict[str, _Block], needs: list[_Need], tips: list[list[str]]) -> dict[str, int]:
    """A tree's small fans can make one long row together. Each is then stacked under its parent."""
    tips = [leaves for leaves in tips if len(leaves) > 1 and all(len(blocks[leaf].widths) == 1 for leaf in leaves)]
    if len(tips) < 2:
        return {}
    starts, widths = _starts(list(blocks), needs), defaultdict[int, float](float)
    for leaves in tips:
        widths[starts[leaves[0]]] += sum(blocks[leaf].widths[0] for leaf in leaves)
    crowded = (leaves for leaves in tips if widths[starts[leaves[0]]] > _WIDEST_TIPS)
    return {leaf: index % _MOST_FAN_ROWS for leaves in crowded for index, leaf in enumerate(leaves)}


def _starts(keys: list[str], needs: list[_Need]) -> dict[str, int]:
    above: dict[str, list[_Need]] = {key: [] for key in keys}
    below: dict[str, list[_Need]] = {key: [] for key in keys}
    for need in needs:
        above[need.head].append(need)
        below[need.tail].append(need)
    order = list(TopologicalSorter({key: [need.tail for need in above[key]] for key in keys}).static_order())
    starts: dict[str, int] = {}
    for key in order:
        starts[key] = max((starts[need.tail] + need.distance for need in above[key]), default=0)
    # Slide each block towards the side that has more links. Ties go down and then up, so whole chains can follow.
    for _ in range(2):
        for key in reversed(order):
            if below[key] and len(below[key]) >= len(above[key]):
                starts[key] = min(starts[need.head] - need.distance for need in below[key])
        for key in order:
            if above[key] and len(above[key]) >= len(below[key]):
                starts[key] = max(starts[need.tail] + need.distance for need in above[key])
    # Graphviz starts each connected part of a cluster at the cluster's top, and its ranks must come out as ours.
    settled: dict[str, int] = {}
    for key in order:
        part, found = [] if key in settled else [key], {key}
        for member in part:
            ends = {end for need in above[member] + below[member] for end in (need.tail, need.head)} - found
            part += ends
            found |= ends
        top = min((starts[member] for member in part), default=0)
        settled |= {member: starts[member] - top for member in part}
    return settled
