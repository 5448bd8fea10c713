"""A storm as data: which jobs start when, and which faults strike when. The same seed gives the same plan."""

import random
from dataclasses import dataclass

FLAVORS = {
    "plain": 37,
    "pair": 5,
    "trainer": 3,
    "charge": 20,
    "screen": 8,
    "gpu": 12,
    "timer": 5,
    "flaky": 5,
    "parent": 5,
}
"""Shares of a hundred jobs."""


@dataclass(frozen=True)
class Plan:
    seed: int
    orders: list[tuple[float, dict]]
    """Each with its second of the storm."""
    faults: list[tuple[int, str]]
    """Methods of `Storm`, each with how many jobs begin before it. By the clock, a slow machine would get no work done
    between them, and the same few steps would be killed again and again."""
    freeze: float
    outage: float


def make_plan(*, seed, jobs, rate, kills, freezes, mishaps, outages, deploys=0, failovers=0, freeze=7.0, outage=2.0):
    """A third of the kills and half of the freezes take a whole worker. Half of the mishaps drop a message."""
    chance = random.Random(seed)
    flavors = chance.choices(list(FLAVORS), list(FLAVORS.values()), k=jobs)
    orders = [
        (number / rate, {"name": f"job{number}", "flavor": flavor, "pause": round(chance.uniform(0.005, 0.03), 3)})
        for number, flavor in enumerate(flavors)
    ]
    counts = {
        "kill_worker": kills // 3,
        "kill_child": kills - kills // 3,
        "freeze_worker": freezes // 2,
        "freeze_child": freezes - freezes // 2,
        "drop_message": mishaps // 2,
        "duplicate_message": mishaps - mishaps // 2,
        "kill_redis": outages,
        "deploy": deploys,
        "kill_primary": failovers // 2,
        "cut_off_primary": failovers - failovers // 2,
    }
    # One in each equal share of the jobs, so that the faults of a kind neither bunch up nor come too late.
    faults = [
        (int(jobs * 0.95 * (number + chance.random()) / count), name)
        for name, count in counts.items()
        for number in range(count)
    ]
    return Plan(seed, orders, sorted(faults), freeze, outage)
