"""The order of the runs across a channel between two ranks, so that few cross and none lie on one another."""

from typing import NamedTuple

from workyard.workers.kinds.diagram.forge.layout.stops import Hop

_APART = 6


class _Run(NamedTuple):
    start: float
    end: float
    hop: Hop


def assign_tracks(hops: list[Hop]) -> int:
    """Fill in the turns of every hop, and return how many tracks that took."""
    runs = [_Run(hop.xs[0], hop.xs[1], hop) for hop in hops if hop.xs[0] != hop.xs[1]]
    rightward, leftward = [run for run in runs if run.end > run.start], [run for run in runs if run.end < run.start]
    upper, lower = min((rightward, leftward), (leftward, rightward), key=lambda pair: len(_blocked(*pair)))
    # A run that would come down on another's way down stops half way, and goes on under it.
    blocked = _blocked(upper, lower)
    rest = [run._replace(start=(run.start + run.end) // 2) for run in upper if run.hop in blocked]
    upper = [run._replace(end=(run.start + run.end) // 2) if run.hop in blocked else run for run in upper]
    placed: list[tuple[float, float, object, int]] = []
    for tier in (upper, lower, rest):
        for run in sorted(tier, key=lambda r: (-r.start, -r.end) if r.end > r.start else (r.start, r.end)):
            left, right, trunk = min(run[:2]) - _APART, max(run[:2]) + _APART, run.hop.trunk or run.hop
            above = (track for low, high, other, track in placed if low < right and left < high and other != trunk)
            track = max(max(above, default=-1), run.hop.turns[-1][0] if run.hop.turns else -1) + 1
            placed.append((left, right, trunk, track))
            run.hop.turns.append((track, run.end))
    return max((track for *_, track in placed), default=-1) + 1


def _blocked(upper: list[_Run], lower: list[_Run]) -> set[Hop]:
    starts = {round(run.start) + shift for run in lower for shift in range(1 - _APART, _APART)}
    return {run.hop for run in upper if round(run.end) in starts}
