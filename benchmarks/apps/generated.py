"""Generated phases, which run the same way on a job's `ctx` and on a plain one in memory."""

import itertools
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from workyard import ToolError

CALLS = {"charge": 20, "gated": 2, "flaky": 1, "once": 8, "ask": 5, "sleep": 1, "child": 1}
KEYED = ("charge", "gated", "flaky", "ask", "child")
ANOTHER_THREAD = ThreadPoolExecutor(1)


@dataclass(frozen=True)
class Block:
    """Some users' chains of calls. Each call is given the result of the one before it."""

    chains: dict[str, list[str]]
    threads: bool
    shuffled: bool
    """The chains are interleaved anew in each run."""
    stamped: bool
    """Calls pass a value that is new in each run."""
    keyed: bool
    in_handler: bool

    @property
    def may_stop(self):
        """The replay rules promise nothing more than a stop for these."""
        return not self.keyed and (self.stamped if self.threads else self.shuffled)


def generate(chance):
    """Two phases, each a list of blocks."""
    users = (f"user{n}" for n in itertools.count())

    def block():
        keyed, threads = chance.random() < 0.25, chance.random() < 0.5
        stamped = chance.random() < (0.15 if threads and not keyed else 0.4)
        # A thread's call that passes a timestamp and parks is a new call in every run, so its job would never end.
        allowed = KEYED if keyed else ("charge", "once", "sleep") if threads and stamped else CALLS
        calls = {name: CALLS[name] for name in allowed}
        return Block(
            {
                next(users): chance.choices(list(calls), list(calls.values()), k=chance.choice([1, 1, 2]))
                for _ in range(chance.choice([1, 2, 2, 2, 3]))
            },
            threads=threads,
            shuffled=chance.random() < (0.9 if threads or keyed else 0.4),
            stamped=stamped,
            keyed=keyed,
            in_handler=chance.random() < 0.15,
        )

    return [[block() for _ in range(chance.randint(1, 2))], [block() for _ in range(chance.random() < 0.15)]]


class World:
    """All that is outside the engine: the side effects, the clock, the order of things, and when to crash."""

    def __init__(self, seed, crash=None):
        self.chance = random.Random(seed)
        self.program = generate(self.chance)
        self.effects = Counter()
        self.looked_up = set()
        """Effects that an operator has found to be done, when asked."""
        self._crash = crash
        self._crashes_at = {self.chance.randrange(20) for _ in range(self.chance.randrange(3))}
        self._moments, self._clock, self._failed = itertools.count(), itertools.count(1000), set()

    def effect(self, what, given):
        if (what, given) not in self.looked_up:
            self.effects[what, given] += 1
        return f"{what}({given})"

    def tool(self, name, given):
        self.maybe_crash()
        result = self.effect(name, given)
        self.maybe_crash()
        return result

    def fails(self, given):
        first = given not in self._failed
        self._failed.add(given)
        return first

    def maybe_crash(self):
        if next(self._moments) in self._crashes_at and self._crash:
            self._crash()

    def run_phase(self, number, ctx):
        results = {}
        for block in self.program[number]:
            try:
                if block.in_handler:
                    ctx.call_tool("refuse")
            except ToolError:
                results |= self._run_block(block, ctx)
            else:
                results |= self._run_block(block, ctx)
        return results

    def _run_block(self, block, ctx):
        turns = [user for user, calls in block.chains.items() for _ in calls]
        if block.shuffled:
            self.chance.shuffle(turns)
        values, made = {user: user for user in block.chains}, Counter()
        for user in turns:
            self.maybe_crash()
            at, key = next(self._clock) * block.stamped, f"{user}.{made[user]}" if block.keyed else None
            call = (ctx, block.chains[user][made[user]], values[user], at, key)
            values[user] = ANOTHER_THREAD.submit(self._call, *call).result() if block.threads else self._call(*call)
            made[user] += 1
        return values

    def _call(self, ctx, name, given, at, key):
        match name:
            case "once":
                return ctx.once(lambda _: self.effect("once", given), at)
            case "ask":
                return ctx.ask(f"{given} at {at}", key=key)
            case "sleep":
                ctx.sleep(60)
                return given
            case "child":
                return ctx.wait([ctx.start("child", {"given": given, "at": at}, key=key)])[0].output
        return ctx.call_tool(name, {"given": given, "at": at}, key=key)


def reply_to(world, prompt):
    return world.effect("ask", prompt.rpartition(" at ")[0])


class PlainContext:
    """What each call means, with no journal, no park and no crash."""

    def __init__(self, world):
        self._world = world

    def call_tool(self, name, args=None, key=None):
        if name == "refuse":
            raise ToolError("Refused.")
        return self._world.effect(name, args["given"])

    def once(self, function, *args):
        return function(*args)

    def ask(self, prompt, key):
        return reply_to(self._world, prompt)

    def sleep(self, seconds):
        pass

    def start(self, kind, given, key):
        self.output = self._world.effect("child", given["given"])

    def wait(self, ids):
        return [self]
