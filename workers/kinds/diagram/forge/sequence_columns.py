"""How far apart the lifelines of a sequence diagram must be for every label between them to fit."""

from collections import defaultdict
from collections.abc import Iterable
from math import ceil
from typing import NamedTuple


class Gap(NamedTuple):
    """Lifeline `right` must be at least `width` to the right of lifeline `left`."""

    left: int
    right: int
    width: float


def columns(count: int, gaps: Iterable[Gap]) -> list[float]:
    """Short gaps are settled first, and what a long one still lacks is shared evenly among those under it."""
    widest: defaultdict[tuple[int, int], float] = defaultdict(float)
    for left, right, width in gaps:
        if 0 <= left < right < count:
            widest[left, right] = max(widest[left, right], width)
    steps = [0] * max(0, count - 1)
    for (left, right), width in sorted(widest.items(), key=lambda gap: (gap[0][1] - gap[0][0], gap[0])):
        if (lack := width - sum(steps[left:right])) > 0:
            steps[left:right] = [step + ceil(lack / (right - left)) for step in steps[left:right]]
    xs = [0.0]
    for step in steps:
        xs.append(xs[-1] + step)
    return xs[:count]
