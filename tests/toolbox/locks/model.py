"""A model of lending that keeps one list of requests, and works everything out from it after every change."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import count

RESERVATION, QUESTION, AGEING = 3000, 9000, 1700  # so long that real time is lost in the rounding
GROUPS = {
    "desk": {"slots": ["left", "right"]},
    "gpu": {"per_host": True},
    "licence": {"capacity": 3},
}
HOSTS = {"a": ["0", "1", "2", "3"], "b": ["0", "1"], "c": ["0", "1", "2"]}
TOOLS = {
    "one": {"capacity": 1, "group": ["desk"]},
    "any": {"group": ["desk"]},
    "keyed": {"group": ["desk"], "lock_key": lambda key: key},
    "apart": {"capacity": 3, "lock_key": lambda key: key, "key_capacity": 2, "preemptible": False},
    "train": {"group": ["gpu"]},
    "solve": {"group": ["gpu", "licence"]},
    "check": {"group": ["licence"]},
}
SIZES = {"any": [1, 2], "train": [1, 1, 2, 4], "solve": [1, 2], "check": [1, 2, 3]}
HOLDING = ("reserved", "confirming", "running")
LEVELS = {"high": -1, "normal": 0, "low": 1}
UNLIMITED = 10_000


@dataclass(eq=False)
class Request:
    job: str
    tool: str
    key: str | None
    size: int
    priority: str
    tenant: str
    state: str = "absent"
    """Also waiting, lapsed, one of HOLDING, or a final status."""
    place: tuple = ()
    arrival: tuple = ()
    since: int = 0
    due: int = 0
    canceled: bool = False
    named: tuple | None = None
    """The holder that its question would stop, and that holder's ticket."""
    ticket: int = 0
    passed: int = 0
    host: str | None = None
    slots: list = field(default_factory=list)

    @property
    def groups(self):
        return TOOLS[self.tool].get("group", [])

    @property
    def needs(self):
        """Lock -> how many, narrowest first."""
        key = {self.key: 1} if "lock_key" in TOOLS[self.tool] and self.key else {}
        return key | {self.tool: 1} | {group: self.size if group == self.groups[0] else 1 for group in self.groups}


class Model:
    def __init__(self, order):
        """`order` is that of "gpu" and "desk"."""
        self.requests, self.now, self.turn, self._numbers = [], 0, 0, count(1)
        self.order, self.hosts, self.disabled, self.overrides = order, {}, set(), {}
        self.round, self.next_round = Counter(), {}

    def having(self, *states):
        return [request for request in self.requests if request.state in states]

    def holders(self, lock):
        holding = [request for request in self.having(*HOLDING) if lock in request.needs]
        return sorted(holding, key=lambda request: (request.since, request.place))

    def line(self):
        return sorted(self.having("waiting"), key=lambda request: request.place)

    def capacity(self, request, lock):
        if lock == request.key:
            return TOOLS[request.tool].get("key_capacity", 1)
        defined = (GROUPS | TOOLS)[lock].get("capacity", 2 if lock == "desk" else UNLIMITED)
        return self.overrides.get(lock, defined)

    def usable(self, group, host=None):
        offered = self.hosts.get(host, []) if group == "gpu" else GROUPS[group]["slots"]
        return [slot for slot in offered if (group, host, slot) not in self.disabled]

    def free(self, group, host=None):
        held = [slot for holder in self.holders(group) if holder.host == host for slot in holder.slots]
        return [slot for slot in self.usable(group, host) if slot not in held]

    def room(self, request, lock):
        room = self.capacity(request, lock) - sum(holder.needs[lock] for holder in self.holders(lock))
        return min(room, len(self.free("desk"))) if lock == "desk" else room

    def hosts_with_room(self, request, kept):
        fitting = [host for host in self.hosts if len(self.free("gpu", host)) - kept[host] >= request.size]
        return sorted(fitting, key=lambda host: (len(self.free("gpu", host)), host))

    def full(self, request, kept=None):
        kept = kept or Counter()
        return [
            lock
            for lock, n in request.needs.items()
            if self.room(request, lock) - kept[lock] < n or (lock == "gpu" and not self.hosts_with_room(request, kept))
        ]

    def could_ever_run(self, request):
        most = {"desk": len(self.usable("desk")), "gpu": max([0, *(len(self.usable("gpu", h)) for h in self.hosts)])}
        return all(n <= min(self.capacity(request, lock), most.get(lock, n)) for lock, n in request.needs.items())

    def ordered_by(self, request):
        return next((group for group in request.groups if group in ("gpu", "desk") and self.order != "fifo"), None)

    def in_order(self):
        """Of each tool and size, the first waiter whose key and tool have room."""
        heads = {}
        for request in self.line():
            if set(self.full(request)) <= set(request.groups):
                heads.setdefault((request.tool, request.size), request)
        lines = {}
        for request in sorted(heads.values(), key=lambda request: request.place):
            lines.setdefault((self.order == "fair" and self.ordered_by(request)) or None, []).append(request)
        while lines := {name: line for name, line in lines.items() if line}:
            yield min(lines.values(), key=lambda line: line[0].arrival).pop(0)

    def grant_next(self):
        kept, patient = Counter(), []
        for request in self.in_order():
            if not self.full(request, kept):
                for other in patient if "gpu" in request.groups else ():
                    other.passed += 1
                request.host = self.hosts_with_room(request, kept)[0] if "gpu" in request.groups else None
                named = [group for group in request.groups if group != "licence"]
                request.slots = self.free(named[0], request.host)[: request.size] if named else []
                request.state, request.since, request.due = "reserved", self.turn, self.now + RESERVATION
                if self.order == "fair" and (group := self.ordered_by(request)) and request.place[0]:
                    self.round[group] = max(self.round[group], request.place[1])
                    self.next_round = {k: n for k, n in self.next_round.items() if n >= self.round[k[0]]}
                return True
            if "gpu" in request.groups and request.passed < 2:
                patient.append(request)
            elif self.could_ever_run(request):
                kept.update({group: request.needs[group] for group in request.groups})
                big = [h for h in self.hosts if len(self.usable("gpu", h)) >= request.size and not kept[h]]
                if "gpu" in request.groups and big:
                    kept[max(big, key=lambda host: (len(self.free("gpu", host)), host))] = request.size
        return False

    def hand_over(self):
        while self.grant_next():
            pass

    def move(self, request, state):
        if request.state == "waiting" and self.order == "fair":
            turn = self.ordered_by(request), request.tenant
            if turn in self.next_round:
                self.next_round[turn] -= request.size
        request.state = state
        self.hand_over()

    def arrive(self, request):
        request.passed = 0
        request.ticket, group = next(self._numbers), self.ordered_by(request)
        ahead = LEVELS[request.priority] * AGEING if group and self.order == "priority" else 0
        request.place = request.arrival = (1, self.now + ahead, request.ticket)
        if group and self.order == "fair":
            first = max(self.round[group], self.next_round.get((group, request.tenant), 0))
            self.next_round[group, request.tenant] = first + request.size
            request.place = (1, first, request.ticket)

    def acquire(self, request):
        if request.state == "absent":
            self.arrive(request)
        if request.state == "reserved" and request.slots:
            usable = self.usable(request.groups[0], request.host)
            if not set(request.slots) <= set(usable):
                self.move(request, "lapsed")
        if request.state != "reserved":
            self.move(request, "waiting")
        if request.state == "waiting":
            self.ask(request)

    def ask(self, request):
        lock = next(iter(self.full(request)), None) if self.could_ever_run(request) else None
        stoppable = [
            holder
            for holder in self.holders(lock)
            if holder.tool != "apart"
            and holder.needs[lock] >= request.needs[lock]
            and (lock != "gpu" or holder.host in self.hosts)
        ]
        request.named = (stoppable[0], stoppable[0].ticket) if stoppable else None

    def cancel(self, request):
        request.canceled = True
        if request.state != "running":
            self.move(request, "canceled")

    def stop_other(self, request):
        holder, ticket = request.named
        if holder.state in HOLDING and holder.ticket == ticket:
            request.place = request.arrival = (0, 0, next(self._numbers))
            request.named = None
            self.cancel(holder)
            self.hand_over()
        else:
            self.ask(request)
