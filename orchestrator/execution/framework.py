"""`ctx.framework`: what the adapter of Celery or of an agent framework needs of a step. It is not public."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import count, takewhile
from typing import TYPE_CHECKING, Any

from workyard.orchestrator.execution.step import Step
from workyard.schemas.errors import PhaseError, TransientError
from workyard.schemas.steps import Entry
from workyard.schemas.values import check_size, dump
from workyard.store.scripts import steps
from workyard.toolbox import raised
from workyard.toolbox.call_record import ran_to_its_end

if TYPE_CHECKING:
    from workyard.orchestrator.llm.meter import Meter


@dataclass
class Unit:
    """A piece of the framework's own work, such as a model's request or a call of its own tool."""

    step: Step
    field: str
    entry: Entry

    @property
    def recorded(self) -> bool:
        return "result" in self.entry or "raised" in self.entry

    def replay(self) -> Any:
        if "raised" in self.entry:
            self.step.journal.raising(error := raised.rebuild(self.entry["raised"]), self.field, None)
            raise error
        self.step.journal.settled(self.entry)
        return self.entry["result"]

    def succeed(self, result: Any, **more: str) -> None:
        """`more` goes to the same script."""
        check_size(
            len(dump(result).encode()), f"The result of {self.entry['op']}", self.step.settings, "max_state_bytes"
        )
        self.entry["result"] = result
        self.step.journal.write(self.field, self.entry, **more)

    def fail(self, error: Exception) -> None:
        """The framework may go on from an error, so a replay needs it. If it fails the step, the unit runs again."""
        if not isinstance(error, PhaseError):  # the call that raised one of ours has its own entry
            self.step.journal.write(self.field, self.entry | {"raised": raised.describe(error)})
            self.step.journal.raising(error, self.field, None)


class FrameworkCalls:
    def __init__(
        self, step: Step, turn: Callable[[], AbstractContextManager[None]], make_meter: Callable[[], "Meter"]
    ) -> None:
        self._step = step
        self._turn = turn
        self._make_meter = make_meter
        self._repeatable: dict[int, str] = {}
        """The units that had no effect, by their positions among this run's calls."""
        self._failures: dict[str, Exception] = {}
        self.turns: Counter[str] = Counter()
        """How many model calls each part has made in its present try."""

    @cached_property
    def meter(self) -> "Meter":
        return self._make_meter()

    @property
    def has_streamed(self) -> bool:
        return self._step.stream.position > 0

    def unit(
        self, name: str, key: str, *, repeatable: bool = False, shown: str | None = None, turn: int | None = None
    ) -> Unit:
        with self._turn():
            unit = Unit(self._step, *self._step.journal.next(name, shown, key=key, turn=turn))
            if repeatable:
                self._repeatable[self._step.journal.position] = unit.field
            return unit

    def keep(self, name: str, value: dict[str, Any]) -> None:
        """For the step's next run. It is no call, so it has no position among them."""
        self.record(field=f"kept:{name}", entry=dump(value))

    def kept(self, name: str) -> dict[str, Any] | None:
        stored = self._step.journal.stored.get(f"kept:{name}")
        return json.loads(stored) if stored else None

    def begin_part(self, part: str) -> None:
        """A part that the framework tries again within this run repeats no more than a retry of the step would."""
        journal, error = self._step.journal, self._failures.pop(part, None)
        self.turns.pop(part, None)
        with self._turn():
            fields = [
                field for name in [*journal.fields_in] if name.startswith(part) for field in journal.fields_in.pop(name)
            ]
            if error:
                journal.forget_if_uncaught(error, takewhile(set(self._repeatable.values()).__contains__, fields[::-1]))
            if fields:
                journal.ask_again(fields, error)

    def failed_in(self, part: str, error: Exception) -> None:
        self._failures[part] = error

    def asked_in(self, part: str) -> None:
        """The framework asks a person, who may be shown what the part's models said."""
        if self.turns[part] and not (unit := self.unit("question", "asked")).recorded:
            unit.succeed(None)

    @contextmanager
    def asking_anew_after_a_failure(self) -> Iterator[None]:
        """A reply that no call has been built on may be the very thing that was wrong."""
        try:
            yield
        except Exception as error:
            if not isinstance(error, TransientError):
                latest = takewhile(self._repeatable.__contains__, count(self._step.journal.position, -1))
                self._step.journal.forget_if_uncaught(error, [self._repeatable[position] for position in latest])
            raise

    @property
    def calls_made(self) -> int:
        return self._step.journal.position

    def call_made_for(self, error: BaseException) -> str | None:
        """A call of an `except` or `finally` block, which may have undone an earlier one."""
        return self._step.journal.handler_calls.made_for(error)

    def repeat_harmless_calls_after(self, error: Exception) -> None:
        """Only the last ones, which no other call was built on. The code may be retrying to see if they change."""
        used = self._step.journal.used
        self._step.journal.forget_if_uncaught(error, takewhile(lambda field: _is_harmless(used[field]), reversed(used)))

    def got_as_far_as(self, mark: int) -> None:
        """A step that gets further than before has its retries anew."""
        self._step.journal.reached = mark

    def record(self, **arguments: Any) -> None:
        steps.record(self._step, **arguments)

    def check_not_parked(self) -> None:
        self._step.check_not_interrupted()


def _is_harmless(entry: Entry) -> bool:
    """Whether making the call again would do nothing twice."""
    if "error" in entry:
        return not (ran_to_its_end(entry["error"]) or "children" in entry)
    return entry["op"] == "now" or "raised" in entry or ("idempotent" in entry and "undoable" not in entry)
