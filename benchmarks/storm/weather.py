"""Carries out a plan on a system: starts its jobs, strikes its workers, messages and server, and waits for calm."""

import json
import os
import random
import signal
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from benchmarks.storm.audit import audit
from benchmarks.storm.subjects import OUTAGE
from benchmarks.storm.tail import Tail

QUIET = 2
"""Seconds of an idle system, with nothing new in the ledger, that end a storm."""
LONGEST_FREEZE = 4
"""Times the plan's own length of a freeze."""
STAYS_AWAY = 6
"""Seconds after a promotion, so that the old primary's return cannot be what wakes the fleet."""


class Storm:
    """A fault returns whether it struck. One that found no victim is tried again until the work runs out."""

    def __init__(self, rig, subject, plan, *, workers, concurrency, patience=30):
        self.rig, self.subject, self.plan = rig, subject, plan
        self.concurrency, self.patience = concurrency, patience
        self.chance = random.Random(plan.seed)
        self.tail = Tail(rig.ledger)
        self.workers = [subject.spawn_worker(concurrency, 0) for _ in range(workers)]
        self.release = 0
        self.outdated = set()  # the workers that a deploy has yet to replace
        self.draining = None  # the one that it is replacing
        self.frozen = {}  # a child's or a worker's pid -> since when, and a run that is caught in it
        self.redis_returns = None
        self.failover = None  # the primary that was struck, how to bring it back, and when once another is promoted
        self.next_look = 0
        self.stopping = threading.Event()

    def run(self):
        for worker in self.workers:
            self.rig.wait_until_ready(worker, lambda worker=worker: self.subject.is_ready(worker))
        with ThreadPoolExecutor(1) as pool:
            producer = pool.submit(self._produce)
            try:
                self._rage(producer)
            finally:
                self.stopping.set()
        for worker in self.rig.processes:
            worker.kill()
            for line in worker.log.read_text().splitlines():
                if "raised unexpected" in line:  # Celery's words. Recovery would otherwise hide such a bug
                    self._note("escape", log=line[-2000:])
        return audit([order for _, order in self.plan.orders], list(self.subject.accounts()), self.rig.ledger.read())

    def kill_child(self):
        if not (run := self._victim()):
            return False
        self._note("kill", child=run["pid"])
        _send(os.kill, run["pid"], signal.SIGKILL)
        time.sleep(0.005)  # for the signal to land
        return self.tail.forget("pid", run["pid"])

    def kill_worker(self):
        if not (run := self._victim()):
            return False
        self._note("kill", worker=run["parent"])
        index = [worker.pid for worker in self.workers].index(run["parent"])
        self.workers[index].kill()
        self.workers[index] = self.subject.spawn_worker(self.concurrency, self.release)
        return self.tail.forget("parent", run["parent"])

    def freeze_child(self):
        if run := self._victim():
            self._note("freeze", child=run["pid"])
            _send(os.kill, run["pid"], signal.SIGSTOP)
            self.frozen[run["pid"]] = (time.monotonic(), run)
        return bool(run)

    def freeze_worker(self):
        if run := self._victim():
            self._note("freeze", worker=run["parent"])
            _send(os.killpg, run["parent"], signal.SIGSTOP)
            self.frozen[run["parent"]] = (time.monotonic(), run)
        return bool(run)

    def drop_message(self):
        for name in self.chance.sample(self.subject.lists, len(self.subject.lists)):
            if message := self.subject.server.client.lpop(name):
                self._note("drop", job=self.subject.name_of(json.loads(message)["headers"]["root_id"]))
                return True
        return False

    def duplicate_message(self):
        for name in self.chance.sample(self.subject.lists, len(self.subject.lists)):
            if message := self.subject.server.client.lindex(name, 0):
                self.subject.server.client.lpush(name, message)
                self._note("duplicate", job=self.subject.name_of(json.loads(message)["headers"]["root_id"]))
                return True
        return False

    def kill_redis(self):
        if self.redis_returns:
            return False
        self._note("outage")
        self.subject.server.kill()
        self.redis_returns = time.monotonic() + self.plan.outage
        return True

    def kill_primary(self):
        servers = self.subject.server.servers
        return self._fail_over(lambda index: servers[index].kill(), lambda index: servers[index].start())

    def cut_off_primary(self):
        """It keeps running, and believes that it is the primary. Its connections stay open and go silent."""
        proxies = self.subject.server.proxies
        return self._fail_over(lambda index: proxies[index].flowing.clear(), lambda index: proxies[index].flowing.set())

    def _fail_over(self, strike, mend):
        if self.failover or time.monotonic() < self.next_look:
            return False
        self.next_look = time.monotonic() + 0.5
        if not self.subject.server.is_whole():
            return False
        index = self.subject.server.primary
        self._note("outage")
        strike(index)
        self.failover = (index, mend, None)
        return True

    def _follow_failover(self, now):
        index, mend, mend_at = self.failover
        others = [server for n, server in enumerate(self.subject.server.servers) if n != index]
        if mend_at is None and any(server.client.role()[0] == "master" for server in others):
            self._note("promotion")
            self._note("outage over")
            self.failover = (index, mend, now + STAYS_AWAY)
        elif mend_at and now > mend_at:
            mend(index)
            self.failover = None

    def deploy(self):
        """Begin to replace the workers, one at a time, with those of the next release."""
        if self.outdated or self.draining:
            return False
        self.release += 1
        self.outdated = set(self.workers)
        self._note("deploy", release=self.release)
        return True

    def _roll(self):
        """A worker is drained once the one before it has gone and every worker is up."""
        self.outdated &= set(self.workers)
        if self.draining and not self.draining.alive:
            self.draining = None
        if self.outdated and not (self.draining or self.frozen) and all(map(self.subject.is_ready, self.workers)):
            index = next(index for index, worker in enumerate(self.workers) if worker in self.outdated)
            self.draining = self.workers[index]
            self._note("drain", worker=self.draining.pid)
            _send(os.kill, self.draining.pid, signal.SIGTERM)
            self.workers[index] = self.subject.spawn_worker(self.concurrency, self.release)

    def _produce(self):
        began = time.monotonic()
        for at, order in self.plan.orders:
            pause = began + at - time.monotonic()
            while not self.stopping.wait(max(pause, 0)):
                with suppress(*OUTAGE):
                    self.subject.start(order)
                    break
                pause = 0.05

    def _rage(self, producer):
        planned, due = deque(self.plan.faults), deque()
        active_at = tended_at = time.monotonic()
        while True:
            now = time.monotonic()
            while planned and planned[0][0] <= self.tail.jobs_begun:
                due.append(planned.popleft()[1])
            if due and not self._strike(fault := due.popleft()):
                due.append(fault)
            if self.tail.catch_up() or self.frozen or self.redis_returns or self.failover or not producer.done():
                active_at = now
            if now - tended_at > 0.1:
                tended_at = now
                self._mend(now)
                with suppress(*OUTAGE):
                    self._roll()
                    self.subject.operate(self.tail)
                    if now - active_at > self.patience or (now - active_at > QUIET and self.subject.is_idle()):
                        return producer.result()
            time.sleep(0.005 if due else 0.02)

    def _strike(self, fault):
        with suppress(*OUTAGE):
            return getattr(self, fault)()
        return False

    def _mend(self, now):
        if self.failover:
            self._follow_failover(now)
        if self.redis_returns and now >= self.redis_returns:
            self.subject.server.start()
            self.redis_returns = None
            self._note("outage over")
        for pid, (since, run) in list(self.frozen.items()):
            # The worst time to wake is just after another worker has taken the step over, so that is waited for.
            if now - since >= self.plan.freeze * (LONGEST_FREEZE if self.tail.awaits_takeover(run) else 1):
                parent = run["parent"]
                del self.frozen[pid]
                with suppress(ProcessLookupError):
                    if os.getpgid(pid) == parent:  # its worker may have killed it, and the number be another's
                        _send(os.killpg if pid == parent else os.kill, pid, signal.SIGCONT)
        for index, worker in enumerate(self.workers):
            if not worker.alive:
                self._note("exit", worker=worker.pid, log=worker.log.read_text()[-2000:])
                worker.signal_group(signal.SIGKILL)
                self.workers[index] = self.subject.spawn_worker(self.concurrency, self.release)

    def _victim(self):
        """A run under way in one of our workers, outside what is frozen."""
        ours = {worker.pid for worker in self.workers} - self.frozen.keys()
        runs = [run for run in self.tail.running() if run["parent"] in ours and run["pid"] not in self.frozen]
        return self.chance.choice(runs) if runs else None

    def _note(self, what, **fields):
        self.rig.ledger.write(what, **fields)


def _send(send, pid, number):
    with suppress(ProcessLookupError):
        send(pid, number)
