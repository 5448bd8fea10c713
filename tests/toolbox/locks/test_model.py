"""The Lua against a model that keeps one list of requests and rescans it after every change."""

import json
from dataclasses import dataclass
from itertools import count

from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from tests.toolbox.bench import LEASE, Bench, Blank
from workyard.orchestrator.execution.step import Step
from workyard.orchestrator.maintenance.reconciler import Reconciler
from workyard.schemas.steps import Asking, Wait
from workyard.toolbox.locks.client import Grant, LockRequest, Locks

RESERVATION, QUESTION = 3000, 9000  # so long that real time is lost in the rounding
SLOTS = ["left", "right"]
TOOLS = {
    "one": {"capacity": 1, "group": "desk"},
    "any": {"group": "desk"},
    "keyed": {"group": "desk", "lock_key": lambda key: key},
    "apart": {"capacity": 2, "lock_key": lambda key: key, "preemptible": False},
}
HOLDING = ("reserved", "confirming", "running")
STATUS = {"waiting": "waiting_lock", "confirming": "waiting_confirm"}


@dataclass(eq=False)
class Request:
    job: str
    tool: str
    key: str | None
    state: str = "absent"
    """Also waiting, lapsed, one of HOLDING, or a final status."""
    place: tuple = ()
    since: int = 0
    due: int = 0
    canceled: bool = False
    named: tuple | None = None
    """The holder that its question would stop, and that holder's ticket."""
    ticket: int = 0

    @property
    def needs(self):
        options = TOOLS[self.tool]
        key = [(self.key, 1)] if "lock_key" in options and self.key else []
        return [*key, (self.tool, options.get("capacity", 1000)), *[("desk", len(SLOTS))] * ("group" in options)]


class Model:
    def __init__(self):
        self.requests, self.now, self.turn, self._numbers = [], 0, 0, count(1)

    def having(self, *states):
        return [request for request in self.requests if request.state in states]

    def holders(self, lock):
        holding = [request for request in self.having(*HOLDING) if lock in dict(request.needs)]
        return sorted(holding, key=lambda request: (request.since, request.place))

    def line(self):
        return sorted(self.having("waiting"), key=lambda request: request.place)

    def full(self, request):
        return [lock for lock, capacity in request.needs if len(self.holders(lock)) >= capacity]

    def move(self, request, state):
        request.state = state
        for waiter in self.line():
            if not self.full(waiter):
                waiter.state, waiter.since, waiter.due = "reserved", self.turn, self.now + RESERVATION

    def acquire(self, request):
        if request.state == "absent":
            request.ticket = next(self._numbers)
            request.place = (1, request.ticket)
        if request.state != "reserved":
            self.move(request, "waiting")
        if request.state == "waiting":
            self.ask(request)

    def ask(self, request):
        stoppable = [holder for holder in self.holders(self.full(request)[0]) if holder.tool != "apart"]
        request.named = (stoppable[0], stoppable[0].ticket) if stoppable else None

    def cancel(self, request):
        request.canceled = True
        if request.state != "running":
            self.move(request, "canceled")

    def stop_other(self, request):
        holder, ticket = request.named
        if holder.state in HOLDING and holder.ticket == ticket:
            request.place, request.named = (0, next(self._numbers)), None
            self.cancel(holder)
        else:
            self.ask(request)


class Lending(RuleBasedStateMachine):
    def __init__(self, bench):
        super().__init__()
        bench.server.client.flushall()
        bench._publish()
        self.bench, self.store, self.model, self.runs = bench, bench._store, Model(), {}

    def pick(self, data, requests):
        return requests[data.draw(st.integers(0, len(requests) - 1))]

    def attempt(self, request, confirm):
        """What the adapter does in one run of a step, short of ending the function."""
        workflow, toolbox = self.bench.app.workflows["idle"], self.bench.app.toolbox
        step, tool = Step(self.store, request.job, 1, None), toolbox.tools[request.tool]
        assert step.claim(workflow, workflow.phases["only"], "test") == "claimed"
        locks = Locks(step, "call")
        wanted = LockRequest(toolbox.lane_for_tool(tool), request.key if tool.lock_key else None)
        granted = locks.acquire(wanted, tool)
        self.model.acquire(request)
        assert granted == (request.state == "reserved")
        if not granted:
            step.suspend(Wait("lock", Asking("lock", "", "call")))
        elif confirm:
            step.suspend(Wait("question", Asking("confirm", "", "call")))
            request.state, request.due = "confirming", self.model.now + QUESTION
        else:
            grant = locks.begin_call(tool, wanted, {}, {"tool": tool.name})
            assert isinstance(grant, Grant)
            request.state, self.runs[request] = "running", (step, grant.lease)

    @rule(
        calls=st.lists(
            st.tuples(st.sampled_from(list(TOOLS)), st.sampled_from(["x", "y", None]), st.booleans()),
            min_size=1,
            max_size=3,
        )
    )
    def acquire(self, calls):
        for tool, key, confirm in calls:
            self.model.requests.append(Request(self.bench.manager.start("idle").id, tool, key))
            self.attempt(self.model.requests[-1], confirm)
            self.next_turn()

    @precondition(lambda self: self.model.having("reserved", "lapsed", "absent"))
    @rule(data=st.data(), confirm=st.booleans())
    def resume(self, data, confirm):
        self.attempt(self.pick(data, self.model.having("reserved", "lapsed", "absent")), confirm)

    @precondition(lambda self: self.runs)
    @rule(data=st.data())
    def release(self, data):
        self.end(self.pick(data, list(self.runs)))

    def end(self, request):
        step, lease = self.runs.pop(request)
        Locks(step, "call").end_call({}, {}, lease)
        step.finish(b"{}", None, partial=False)
        self.model.move(request, "canceled" if request.canceled else "completed")

    @precondition(lambda self: self.model.having("confirming"))
    @rule(data=st.data())
    def approve(self, data):
        request = self.pick(data, self.model.having("confirming"))
        self.bench.reply(request.job, "approve")
        request.state, request.due = "reserved", self.model.now + RESERVATION

    @precondition(lambda self: self.model.having("waiting", "lapsed", *HOLDING))
    @rule(data=st.data())
    def cancel(self, data):
        request = self.pick(data, self.model.having("waiting", "lapsed", *HOLDING))
        self.bench.manager.cancel(request.job)
        self.model.cancel(request)

    @precondition(lambda self: any(request.named for request in self.model.line()))
    @rule(data=st.data())
    def stop_other(self, data):
        request = self.pick(data, [request for request in self.model.line() if request.named])
        self.bench.reply(request.job, "stop_other")
        self.model.stop_other(request)

    @rule(data=st.data(), seconds=st.sampled_from([LEASE + 400, RESERVATION + 100, QUESTION + 100]))
    def expire(self, data, seconds):
        dead = [request for request in self.runs if data.draw(st.booleans())]
        for request in dead:
            del self.runs[request]
        self.store.skew += seconds
        self.model.now += seconds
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

    @invariant()
    def agrees_with_the_model(self):
        self.next_turn()
        inventory = self.bench.manager.tools()
        for use in inventory.tools + inventory.groups:
            holders = [(request.job, request.state) for request in self.model.holders(use.name)]
            assert sorted((holder.job_id, holder.state) for holder in use.holders) == sorted(holders)
            line = [request.job for request in self.model.line() if use.name in dict(request.needs)]
            assert ([waiter.job_id for waiter in use.waiters], use.waiting) == (line[:50], len(line))
        slots = [holder.slot for holder in inventory.groups[0].holders]
        assert len(set(slots) & set(SLOTS)) == len(slots)
        with self.bench.server.client.pipeline(transaction=False) as pipe:
            for request in self.model.requests:
                pipe.hget(self.store.key("job", request.job), "record")
            for request, record in zip(self.model.requests, map(json.loads, pipe.execute()), strict=True):
                status, question = record["status"], record.get("question")
                final = request.state in ("completed", "canceled", "failed")
                assert status == (request.state if final else STATUS.get(request.state, "running"))
                assert ("stop_other" in (question or "")) == bool(request.state == "waiting" and request.named)

    def teardown(self):
        for request in self.model.requests:
            self.bench.manager.cancel(request.job)
        for request in list(self.runs):
            self.end(request)
        assert self.bench.leftovers() == []


def test_the_lua_lends_as_the_model_does(server):
    year = 365 * 24 * 3600
    limits = {"reservation": RESERVATION, "question_timeout_holding": QUESTION, "cancel_grace": year}
    with Bench(server, max_lost_workers=1000, keep_completed=year, **limits) as bench:
        bench.app.workflow("idle", state=Blank).phase(name="only", timeout=year)(lambda state, ctx: None)
        bench.app.group("desk", slots=SLOTS)
        for name, options in TOOLS.items():
            bench.add(name, **options)
        budget = settings(
            max_examples=40,
            stateful_step_count=40,
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
        )
        run_state_machine_as_test(seed(8)(lambda: Lending(bench)), settings=budget)
