"""Calls of an `exclusive` group, which are stopped before their lease can pass to another.

While such a function runs, the process table shows a guard beside its lease: the lease, and a moment at which it was
known to be fresh. The worker's watchdog reads those. Times are the machine's monotonic clock.
"""

SHARE_OF_LEASE = 0.6
"""How much of a lease may pass without a renewal. The rest is the time that there is to end the call's processes."""


def guard_for(lease: str, fresh_at: float) -> str:
    return f"!{fresh_at:.3f}!{lease}"


def is_guard(name: str) -> bool:
    return name.startswith("!")


def read_guard(guard: str) -> tuple[str, float]:
    _, fresh_at, lease = guard.split("!")
    return lease, float(fresh_at)
