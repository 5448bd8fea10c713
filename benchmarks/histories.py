"""Seeded histories of generated phases, each compared with a plain run in memory.

The phases make their calls in shuffled orders, from other threads, with timestamps and in handlers. Parks, crashes and
deploys come between. A job must end with the plain run's result and side effects, or stop with a cause. Only a phase
that breaks the replay rules may stop. The exit status is 1 if any history is wrong.
"""

import sys
import time
from collections import Counter
from contextlib import ExitStack, closing

import structlog
from pydantic import create_model

from benchmarks import report
from benchmarks.apps.generated import PlainContext, World, reply_to
from benchmarks.rig import prepare_process
from tests.harness.server import Server
from tests.harness.stepped import RealYard
from workyard import App, Finish, TransientError
from workyard.orchestrator.definitions.publishing import catalog_tables
from workyard.schemas.steps import Stopped

DEPLOYS = {
    "first": ["wider", "wider", "renamed phase", "renamed field"],
    "wider": ["first", "renamed phase", "renamed field", "migrated"],
    "renamed phase": ["renamed field", "migrated"],
    "renamed field": [],
    "migrated": [],
}
"""What may follow each release. "wider" adds a field and a phase. "renamed field" forgets its migration."""
SAME, MENDED, STOPPED = "the same", "stopped by a deploy, then the same", "stopped with NONDETERMINISTIC_PHASE"
STOPS_OF_DEPLOYS = {("DEFINITION_CHANGED", "renamed field"), ("UNKNOWN_PHASE", "first")}
MAX_TURNS = 60


def make_app(release, lab):
    app, age = App(builtins=[]), list(DEPLOYS).index(release)
    amount = "amount_cents" if age >= 3 else "cents"
    fields = {amount: (int, 0), "results": (dict[str, str], {})} | ({"currency": (str, "USD")} if age else {})
    migration = {"version": 2, "migrate": {1: lambda old: {"amount_cents": old.pop("cents"), **old}}}
    job = app.workflow("job", state=create_model("State", **fields), **migration if release == "migrated" else {})

    def one(state, ctx):
        state.results |= lab.world.run_phase(0, ctx)

    def two(state, ctx):
        return Finish([getattr(state, amount), state.results | lab.world.run_phase(1, ctx)])

    job.phase(**{"name": "uno", "was": ["one"]} if age >= 2 else {})(one)
    if age:
        job.phase(name="audit")(lambda state, ctx: None)
    job.phase(two)

    def flaky(given: str, at: int) -> str:
        if lab.world.fails(given):
            raise TransientError("Busy.")
        return lab.world.tool("flaky", given)

    def refuse() -> None:
        raise ValueError("Refused.")

    app.tool(flaky)
    app.tool(refuse)
    app.tool(name="charge")(lambda given, at: lab.world.tool("charge", given))
    app.tool(name="gated", confirm=True, capacity=1)(lambda given, at: lab.world.tool("gated", given))
    app.function(name="child")(lambda given, at: lab.world.effect("child", given))
    return app


class Lab(ExitStack):
    """The real engine on a real server, with a worker of each release and a clock that moves when told to."""

    def __init__(self, server):
        super().__init__()
        self.server, self.seen = server, Counter()
        apps = {release: make_app(release, self) for release in DEPLOYS}
        self._yards = {name: self.enter_context(RealYard(app, server, max_retries=9)) for name, app in apps.items()}
        self._tables = {name: catalog_tables(app, None) for name, app in apps.items()}
        self._yard, self._skew = None, 0

    def verdict(self, seed):
        """SAME, MENDED, STOPPED, or what went wrong."""
        plain = World(seed)
        expected = [seed, plain.run_phase(0, PlainContext(plain)) | plain.run_phase(1, PlainContext(plain))]
        self.world = World(seed, self._crash)
        self._deploy("first")
        manager = self._yard.manager
        job, verdict = self._drive(manager.start("job", {"cents": seed}).id), SAME
        if job.error and (job.error.code, self._release) in STOPS_OF_DEPLOYS:
            self._deploy("migrated")
            job, verdict = self._drive(manager.retry(job.id).id), MENDED
        may_stop = any(block.may_stop for phase in plain.program for block in phase)
        if not job.final:
            manager.cancel(job.id)
            return f"wrong: still {job.status}"
        if job.error:
            self._yard.work()  # its children
            return STOPPED if job.error.code == "NONDETERMINISTIC_PHASE" and may_stop else f"wrong: {job.error}"
        if (output := manager.result(job.id).output) != expected:
            return f"wrong: the result {output}, not {expected}"
        effects = self.world.effects
        return verdict if effects == plain.effects else f"wrong: {effects - plain.effects}, {plain.effects - effects}"

    def _drive(self, job_id):
        for _ in range(MAX_TURNS):
            if DEPLOYS[self._release] and self.world.chance.random() < 0.15:
                self._deploy(self.world.chance.choice(DEPLOYS[self._release]))
                self.seen["deploys"] += 1
            ran = self._yard.work(steps=1)
            self.seen["runs of a step"] += ran
            job = self._yard.manager.status(job_id)
            if job.final:
                break
            if job.question:
                self._answer(job)
            elif not ran:
                self._pass(61)
        return job

    def _answer(self, job):
        question, world = job.question, self.world
        self.seen["questions"] += 1
        if question.type == "unknown_outcome":
            world.looked_up |= {(question.tool, question.args["given"])} & world.effects.keys()
        choice = {"input": "reply", "confirm": "approve", "unknown_outcome": "retry"}[question.type]
        text = reply_to(world, question.prompt) if choice == "reply" else None
        self._yard.manager.answer(job.id, question.id, choice, text=text)

    def _crash(self):
        """The lease runs out, so nothing more that this run does is stored."""
        self.seen["crashes"] += 1
        self._pass(6)
        raise Stopped

    def _pass(self, seconds):
        self._skew += seconds
        for yard in self._yards.values():
            yard._store.skew = self._skew
        self._yard._pass_time(0)

    def _deploy(self, release):
        if self._yard is not self._yards[release]:
            self._release, self._yard = release, self._yards[release]
            for table in ("kinds", "routes"):
                self.server.client.hset(self._yard._store.key(table), mapping=self._tables[release][table])


def main():
    parser = report.parser_for(__doc__)
    parser.add_argument("--histories", type=report.positive, default=10_000, help="how many")
    parser.add_argument("--seed", type=int, default=0, help="of the first; each next one has the next number")
    options = parser.parse_args()
    prepare_process()
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("error"))
    report.print_machine()
    with closing(Server("--appendonly", "no")) as server, Lab(server) as lab:
        verdicts = {seed: lab.verdict(seed) for seed in range(options.seed, options.seed + options.histories)}
    wrong = {seed: verdict for seed, verdict in verdicts.items() if verdict.startswith("wrong")}
    counts = Counter(verdicts.values())
    rows = [(name, counts[name]) for name in (SAME, MENDED, STOPPED)] + [("wrong", len(wrong))]
    report.print_table(("Histories", len(verdicts)), [*rows, *lab.seen.items(), ("CPU seconds", time.process_time())])
    if wrong:
        sys.exit("\n".join(f"Seed {seed} is {verdict}" for seed, verdict in list(wrong.items())[:20]))


if __name__ == "__main__":
    main()
