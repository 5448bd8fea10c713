"""`crash_everywhere`: each step is run to its end, then again with a crash after each call, and must end the same.

The later runs replay the first one's journal. So no tool runs twice, and `ctx.now` and `ctx.once` give equal values.
"""

from dataclasses import dataclass
from typing import Any

from workyard.orchestrator.execution.step import Step
from workyard.schemas.steps import Entry, Stopped
from workyard.schemas.values import shorten
from workyard.store.scripts import Runs, workers

_ENDINGS = {
    "steps/commit": ("state", "output", "phase", "status"),
    "steps/fail": ("code", "category"),
}


@dataclass
class _Trial:
    expected: dict[str, Any]
    crashes: int = 1


class Crashes:
    def __init__(self, store: Runs) -> None:
        self._store = store
        self._trials: dict[tuple[str, int], _Trial] = {}
        self._failure: str | None = None

    def arm(self, step: Step) -> None:
        """Make this run crash one call later than the run before it did."""
        if not (trial := self._trials.get((step.job_id, step.number))):
            return
        settled, left = step.journal.settled, trial.crashes

        def settle_and_crash(entry: Entry) -> None:
            nonlocal left
            settled(entry)
            if (left := left - 1) == 0:
                trial.crashes += 1
                self._take_back(step.job_id, step.token)
                raise Stopped

        vars(step.journal)["settled"] = settle_and_crash

    def before(self, script: str, arguments: dict[str, Any]) -> None:
        """Crash just before the script that would first end a step. When the step gets there again, compare."""
        if script not in _ENDINGS:
            return
        outcome = {name: arguments[name] for name in _ENDINGS[script] if arguments.get(name) is not None}
        place = arguments["job"], arguments["step"]
        if not (trial := self._trials.pop(place, None)):
            self._trials[place] = _Trial(outcome)
            self._take_back(arguments["job"], arguments["token"])
            raise Stopped
        if outcome != trial.expected:
            why = f" ({arguments['message']})" if "message" in arguments else ""
            self._failure = (
                f"Step {place[1]} of job {place[0]} ends differently after a crash.\n"
                f"Without one: {_shown(trial.expected)}\nAfter one: {_shown(outcome)}{why}\n"
                "Read clocks, random numbers and outside state through ctx.now, ctx.once or a tool."
            )

    def check(self) -> None:
        failure, self._failure = self._failure, None
        if failure:
            raise AssertionError(failure)

    def _take_back(self, job_id: str, token: str) -> None:
        # As for a drain, so that the job's attempts, its error log and its limit of crashes are left alone.
        workers.abandon(self._store, steps=[{"job": job_id, "token": token}], leases=[], reason="drain")


def _shown(outcome: dict[str, Any]) -> str:
    texts = {name: v.decode(errors="replace") if isinstance(v, bytes) else str(v) for name, v in outcome.items()}
    return ", ".join(f"{name} {shorten(text, 500)}" for name, text in texts.items())
