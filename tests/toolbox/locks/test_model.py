"""The Lua against the model in model.py, over hosts, sizes, several groups, keys, orders and changes at run time."""

import json
import random
from collections import Counter
from contextlib import suppress

import pytest

from tests.toolbox.bench import LEASE, Bench, Blank
from tests.toolbox.locks.model import (
    AGEING,
    GROUPS,
    HOLDING,
    HOSTS,
    LEVELS,
    QUESTION,
    RESERVATION,
    SIZES,
    TOOLS,
    Model,
    Request,
)
from workyard.orchestrator.execution.step import Step
from workyard.orchestrator.maintenance.reconciler import Reconciler
from workyard.schemas.steps import Asking, Wait
from workyard.toolbox.locks.client import Grant, LockRequest, Locks

STATUS = {"waiting": "waiting_lock", "confirming": "waiting_confirm"}
MOVES = {"acquire": 5, "resume": 7, "release": 8, "approve": 3, "cancel": 2, "stop_other": 1}
MOVES |= {"expire": 1, "toggle_host": 1, "toggle_slot": 1, "set_capacity": 1}
WALKS, STEPS = 2, 250


class NothingToDo(Exception):
    pass


class Lending:
    def __init__(self, bench, order, chance, seen):
        self.chance = chance
        for host in list(bench._hosts._hosts):
            bench._hosts.remove(host)
        bench.server.client.flushall()
        bench._publish()
        self.bench, self.store, self.model, self.runs, self.seen = bench, bench._store, Model(order), {}, seen
        self.toggle_host("a")
        self.toggle_host("b")

    def pick(self, requests):
        if not requests:
            raise NothingToDo
        return self.chance.choice(requests)

    def attempt(self, request, confirm):
        """What the adapter does in one run of a step, short of ending the function."""
        workflow, toolbox = self.bench.app.workflows["idle"], self.bench.app.toolbox
        step, tool = Step(self.store, request.job, 1, None), toolbox.tools[request.tool]
        assert step.claim(workflow, workflow.phases["only"], "test") == "claimed"
        locks = Locks(step, "call", tool.name)
        wanted = LockRequest(toolbox.lane_for_tool(tool), request.key if tool.lock_key else None, request.size)
        granted = locks.acquire(wanted, tool) is None
        self.model.acquire(request)
        assert granted == (request.state == "reserved")
        if not granted:
            step.suspend(Wait("lock", Asking("lock", "", "call")))
        elif confirm:
            step.suspend(Wait("question", Asking("confirm", "", "call")))
            request.state, request.due = "confirming", self.model.now + QUESTION
        else:
            if request.host:
                assert locks.begin_call(tool, wanted, {}, {"tool": tool.name}, {}).host == request.host
                step.settings = step.settings.model_copy(update={"host": request.host})
            grant = locks.begin_call(tool, wanted, {}, {"tool": tool.name}, {})
            assert isinstance(grant, Grant)
            assert next(iter(grant.slots.values()), []) == request.slots
            request.state, self.runs[request] = "running", (step, grant.lease)

    def acquire(self):
        chance, count = self.chance, 2 * (len(self.model.line()) < 12)
        for tool in chance.choices([*TOOLS, "train", "train"], k=count):
            priority, tenant = chance.choice(list(LEVELS)), chance.choice("ppq")
            job = self.bench.manager.start("idle", priority=priority).id
            self.bench.give_key(job, tenant)
            key, size = chance.choice(["x", "y", None]), chance.choice(SIZES.get(tool, [1]))
            self.model.requests.append(Request(job, tool, key, size, priority, tenant))
            self.attempt(self.model.requests[-1], chance.random() < 0.3)
            self.next_turn()

    def toggle_host(self, host=None):
        host = host or self.pick([*HOSTS, *3 * [name for name in HOSTS if name not in self.model.hosts]])
        if self.model.hosts.pop(host, None):
            self.bench._hosts.remove(host)
        else:
            self.bench._hosts.add(host, {"gpu": HOSTS[host]})
            self.model.hosts[host] = HOSTS[host]
        self.model.hand_over()

    def toggle_slot(self):
        offered = {("gpu", host, slot) for host, slots in self.model.hosts.items() for slot in slots}
        offered |= {("desk", None, slot) for slot in GROUPS["desk"]["slots"]}
        group, host, slot = chosen = self.pick(sorted([*offered, *8 * [*self.model.disabled]], key=str))
        manager = self.bench.manager
        (manager.enable_slot if chosen in self.model.disabled else manager.disable_slot)(group, slot, host)
        self.model.disabled ^= {chosen}
        self.model.hand_over()

    def set_capacity(self):
        name = self.pick(["one", "desk", "gpu", "licence", *4 * sorted(self.model.overrides)])
        capacity = None if name in self.model.overrides else self.pick([0, 1, 2, 5])
        capacity = min(capacity, 2) if capacity and name == "desk" else capacity
        self.bench.manager.set_capacity(name, capacity)
        self.model.overrides = {k: n for k, n in (self.model.overrides | {name: capacity}).items() if n is not None}
        self.model.hand_over()

    def resume(self):
        self.attempt(self.pick(self.model.having("reserved", "lapsed", "absent")), self.chance.random() < 0.2)

    def release(self):
        self.end(self.pick(list(self.runs)))

    def end(self, request):
        step, lease = self.runs.pop(request)
        Locks(step, "call").end_call({}, {}, lease)
        step.finish(b"{}", None, partial=False)
        self.model.move(request, "canceled" if request.canceled else "completed")

    def approve(self):
        request = self.pick(self.model.having("confirming"))
        self.bench.reply(request.job, "approve")
        request.state, request.due = "reserved", self.model.now + RESERVATION

    def cancel(self):
        request = self.pick(self.model.having("waiting", "lapsed", *HOLDING))
        self.bench.manager.cancel(request.job)
        self.model.cancel(request)

    def stop_other(self):
        request = self.pick([request for request in self.model.line() if request.named])
        self.bench.reply(request.job, "stop_other")
        self.model.stop_other(request)

    def expire(self):
        seconds = self.pick([LEASE + 400, RESERVATION + 100, QUESTION + 100])
        dead = [request for request in self.runs if self.chance.random() < 0.5]
        for request in dead:
            del self.runs[request]
        self.store.skew += seconds
        self.model.now += seconds
        self.bench._hosts.renew()
        steps = [{"job": step.job_id, "token": step.token, "alive": True} for step, _ in self.runs.values()]
        leases = [lease for _, lease in self.runs.values()]
        self.store.run("workers/renew", steps=steps, leases=leases, worker="w", info="{}")
        # Of those that are due, any may go first, so the model follows Redis in that alone.
        client, by_job = self.bench.server.client, {request.job: request for request in self.model.requests}
        timers = client.zrange(self.store.key("timers"), 0, -1)
        order = [client.hget(self.store.key("lock_request", t[5:]), "job") for t in timers if t.startswith("lock:")]
        order += [job for job in timers if job in by_job and by_job[job].state == "confirming"]
        due = dead + [r for r in self.model.having("reserved", "confirming") if r.due <= self.model.now]
        client.delete(self.store.key("clock"))
        Reconciler(self.store).tick()
        for request in (by_job[job] for job in order if by_job[job] in due):
            after = {"running": "absent", "reserved": "lapsed", "confirming": "failed"}[request.state]
            self.model.move(request, "canceled" if request.canceled else after)
        assert not [request for request in due if request.state in HOLDING]

    def next_turn(self):
        self.model.turn += 1
        self.store.skew += 0.002

    def agrees_with_the_model(self):
        self.next_turn()
        inventory = self.bench.manager.tools()
        for use in inventory.tools + inventory.groups:
            holders = [
                (r.job, r.state, r.host, r.slots * (use.name != "licence")) for r in self.model.holders(use.name)
            ]
            assert sorted((h.job_id, h.state, h.host, h.slots) for h in use.holders) == sorted(holders)
            assert use.in_use == sum(request.needs[use.name] for request in self.model.holders(use.name))
            line = [request.job for request in self.model.line() if use.name in request.needs]
            assert use.waiting == len(line)
            if self.model.order != "fair" or use.name != "licence":  # whose waiters have places of two kinds
                assert [waiter.job_id for waiter in use.waiters] == line[:50]
        for group in inventory.groups:
            slots = [(holder.host, slot) for holder in group.holders for slot in holder.slots]
            assert len(set(slots)) == len(slots)
        for request in self.model.line():
            self.seen["kept from it"] += not self.model.full(request)
            self.seen["too big"] += not self.model.could_ever_run(request)
        self.seen.update(f"{r.tool} of {r.size}" for r in self.model.having(*HOLDING))
        with self.bench.server.client.pipeline(transaction=False) as pipe:
            for request in self.model.requests:
                pipe.hget(self.store.key("job", request.job), "record")
            for request, record in zip(self.model.requests, map(json.loads, pipe.execute()), strict=True):
                status, question = record["status"], record.get("question")
                final = request.state in ("completed", "canceled", "failed")
                assert status == (request.state if final else STATUS.get(request.state, "running"))
                assert ("stop_other" in (question or "")) == bool(request.state == "waiting" and request.named)
        self.model.requests = [r for r in self.model.requests if r.state not in ("completed", "canceled", "failed")]

    def teardown(self):
        for request in self.model.requests:
            self.bench.manager.cancel(request.job)
        for request in list(self.runs):
            self.end(request)
        assert self.bench.leftovers() == []


@pytest.mark.slow
@pytest.mark.parametrize("order", ["fifo", "priority", "fair"])
def test_the_lua_lends_as_the_model_does(server, order):
    year, seen = 365 * 24 * 3600, Counter()
    limits = {"reservation": RESERVATION, "question_timeout_holding": QUESTION, "cancel_grace": year}
    with Bench(server, max_lost_workers=1000, keep_completed=year, host="caller", **limits) as bench:
        bench.app.workflow("idle", state=Blank).phase(name="only", timeout=year)(lambda state, ctx: None)
        for name, options in GROUPS.items():
            bench.app.group(name, **options, **({} if name == "licence" else {"order": order, "ageing": AGEING}))
        for name, options in TOOLS.items():
            bench.add(name, **options)
        for walk in range(WALKS):
            lending = Lending(bench, order, chance := random.Random(f"{order} {walk}"), seen)
            for move in chance.choices(list(MOVES), list(MOVES.values()), k=STEPS):
                with suppress(NothingToDo):
                    getattr(lending, move)()
                    lending.agrees_with_the_model()
            lending.teardown()
    assert all(seen[case] for case in ("kept from it", "too big", "train of 2", "solve of 1")), seen
