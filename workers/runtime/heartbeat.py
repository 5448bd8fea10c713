"""The duty of a worker's parent: renew its children's leases, stop those that lose one, and report those that die."""

import os
import time
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import structlog

from workyard.orchestrator.definitions.fleet_policy import publish_as_worker
from workyard.orchestrator.definitions.registry import Registry
from workyard.schemas.catalog import Profile, WorkerInfo
from workyard.store.scripts import workers
from workyard.store.store import Store
from workyard.toolbox import event_loop
from workyard.toolbox.exclusive import is_guard, read_guard
from workyard.toolbox.process_tags import Ending, any_of
from workyard.workers.runtime.forks import let_forks_be_terminated
from workyard.workers.runtime.process_table import ProcessTable, Work
from workyard.workers.runtime.watchdog import Watchdog

INTERVAL = 0.1
RENEWED_AT_ONCE = 250
UNWIND = 0.2
"""A token is also refused just after its own commit, so a child gets this long to clear its entry."""

logger = structlog.get_logger("workyard")


class Heartbeat:
    def __init__(
        self, store: Store, registry: Registry, processes: ProcessTable, info: WorkerInfo, profile: Profile
    ) -> None:
        self._store = store
        self._registry = registry
        self._processes = processes
        self._info = info
        self._profile = profile
        self._described = False
        self._renew_at = 0.0
        self._refused: dict[str, float] = {}
        self._lingering: dict[str, float] = {}
        self._grace_ends: float | None = None
        self._endings: dict[int, Ending] = {}
        guarded = any(group.exclusive for group in registry.toolbox.groups.values())
        self._watchdog = Watchdog(processes, store.settings.lease if guarded else None)
        let_forks_be_terminated()

    def drain(self, *, at_once: bool) -> None:
        ends = time.monotonic() + (0 if at_once else self._store.settings.grace)
        self._grace_ends = min(ends, self._grace_ends or ends)
        self._renew_at = 0

    def tick(self) -> None:
        now, everyone = time.monotonic(), self._processes.look()
        living = [work for work in everyone if work.state != "dead"]
        # First what needs no Redis, so that an outage does not hold up a shutdown.
        self._stop_overdue(living, now)
        dead = [work for work in everyone if work.state == "dead"]
        over = [work for work in dead if self._end_processes_of(work)]
        for work in over:
            self._hand_back(work, work.leases)
            self._processes.clear(work)
            del self._endings[work.pid]
        # A dead child keeps its leases for as long as anything that it started is running.
        living += [replace(work, state="alive") for work in dead if work not in over]
        if now >= self._renew_at:
            self._renew(living)
            self._renew_at = now + min(0.5, self._store.settings.lease / 5)

    def leave(self) -> None:
        give_up_at = time.monotonic() + self._store.settings.lease
        self.tick()
        while self._endings and time.monotonic() < give_up_at:
            time.sleep(INTERVAL)
            self.tick()
        with self._store.redis() as client, client.pipeline() as pipe:
            pipe.hdel(self._store.key("workers"), self._info.name).zrem(self._store.key("heartbeats"), self._info.name)
            pipe.execute()

    def _end_processes_of(self, work: Work) -> bool:
        return self._endings.setdefault(work.pid, Ending(any_of(work.owners))).poll()

    def _renew(self, living: list[Work]) -> None:
        # A frozen child's leases are left to run out. It is killed when its token is refused.
        steps = [step | {"alive": work.state == "alive"} for work in living for step in _steps(work)]
        names = [name for work in living if work.state == "alive" for name in work.leases]
        leases, asked_at = [name for name in names if not is_guard(name)], time.monotonic()
        status = {"jobs": [step["job"] for step in steps], "draining": self._grace_ends is not None}
        renew = partial(
            workers.renew,
            self._store,
            profile=None if status["draining"] else self._profile.id,
            description=None if self._described else self._profile.model_dump_json(exclude_none=True),
            worker=self._info.name,
            info=self._info.model_copy(update=status).model_dump_json(),
        )
        parts = [slice(n, n + RENEWED_AT_ONCE) for n in range(0, max(1, len(steps), len(leases)), RENEWED_AT_ONCE)]
        replies = [renew(steps=steps[part], leases=leases[part]) for part in parts]
        lost = [lease for reply in replies for lease in reply.get("lost", ())]
        guarded = {read_guard(name)[0] for name in names if is_guard(name)}
        self._watchdog.renewed(guarded.intersection(leases).difference(lost), asked_at)
        self._refused = _first_seen(self._refused, (token for reply in replies for token in reply.get("refused", ())))
        self._described = not any(reply["unknown"] for reply in replies)
        if not self._described:  # Redis may have lost its data
            publish_as_worker(self._store, self._registry, replace=False)

    def _stop_overdue(self, living: list[Work], now: float) -> None:
        # A call that timed out goes on in a thread and keeps its slot. Only ending its process really stops it.
        lingering = (t for work in living for t in work.leases if not work.steps or t in self._lingering)
        self._lingering = _first_seen(self._lingering, lingering)
        grace_over = self._grace_ends is not None and now >= self._grace_ends
        for work in living:
            refused = any(now - self._refused.get(token, now) > UNWIND for token in work.steps)
            overdue = any(now - self._lingering.get(t, now) > self._store.settings.cancel_grace for t in work.leases)
            if (refused or grace_over or (overdue and not work.steps)) and self._processes.kill(work):
                logger.warning("Stopped a process", pid=work.pid, jobs=list(work.steps.values()))
            elif refused and work.entry is None and not grace_over:
                for token in work.steps.keys() & self._refused.keys():
                    event_loop.cancel(token)
            elif grace_over and work.entry is None and work.steps:
                try:
                    self._hand_back(work, [])  # its slots lapse, as their functions are still running now
                finally:
                    os._exit(0)  # a thread cannot be stopped any other way

    def _hand_back(self, work: Work, leases: list[str]) -> None:
        workers.abandon(
            self._store, steps=_steps(work), leases=leases, reason="crash" if self._grace_ends is None else "drain"
        )


def _steps(work: Work) -> list[dict[str, object]]:
    return [{"job": job_id, "token": token} for token, job_id in work.steps.items() if job_id]


def _first_seen(known: dict[str, float], names: Iterable[str]) -> dict[str, float]:
    return {name: known.get(name, time.monotonic()) for name in names}
