"""What the calls of an uncommitted step have done so far, by position, so that running it again repeats none."""

import hashlib
import json
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from workyard.schemas.errors import FatalError, PhaseError
from workyard.schemas.steps import Entry
from workyard.schemas.values import dump, lenient_json

if TYPE_CHECKING:
    from workyard.orchestrator.execution.step import Step

BRANCH_SPACING = 10**10
HANDLER_SPACING = 10**8


class Journal:
    def __init__(self, step: "Step", stored: Mapping[str, str]) -> None:
        self._step = step
        self.stored = stored
        self._undo: list[tuple[Exception, dict[int, Entry | None]]] = []
        self.position = 0
        self._on_branch = 0
        self._callers_error = sys.exception()

    def next(self, operation: str, given: object = None) -> tuple[int, Entry]:
        self._step.check_not_interrupted()
        position, blank = self._take_position(operation, given)
        stored = self.stored.get(str(position))
        entry: Entry = json.loads(stored) if stored else blank
        if entry["op"] != operation:
            message = (
                f'Phase "{self._step.phase}" ran again, and its call number {self.position} was "{operation}" where '
                f'it had been "{entry["op"]}". A phase must make the same calls in the same order each time.'
            )
            self._step.interrupt(FatalError(message, code="NONDETERMINISTIC_PHASE"))
        return position, entry

    def _take_position(self, operation: str, given: object) -> tuple[int, Entry]:
        error = sys.exception()
        if not isinstance(error, PhaseError) or error is self._callers_error:
            self.position, self._on_branch = self.position + 1, 0
            return self.position, {"op": operation}
        # Calls in an `except` or `finally` for one of our errors branch off, since the next attempt may get further.
        self._on_branch += 1
        blank = {"op": operation, "handling": type(error).__name__}
        if given is not None:
            blank["digest"] = hashlib.sha256(lenient_json([operation, given]).encode()).hexdigest()[:32]
        return self._place_on_branch(blank), blank

    def _place_on_branch(self, blank: Entry) -> int:
        """Another class of error may have led to another handler, whose call stands only for the very same call."""
        first = (self.position + 1) * BRANCH_SPACING + self._on_branch
        places = range(first, first + BRANCH_SPACING, HANDLER_SPACING)
        taken = {place: json.loads(self.stored[str(place)]) for place in places if str(place) in self.stored}
        for mark in ("handling", "digest"):
            for place, entry in taken.items():
                if mark in blank and entry.get(mark) == blank[mark]:
                    return place
        return next(place for place in places if place not in taken)

    def answer(self, position: int) -> dict[str, Any] | None:
        stored = self.stored.get(f"answer:{position}")
        return json.loads(stored) if stored else None

    def write(self, position: int, entry: Entry) -> None:
        self._step.run("steps/record", position=position, entry=dump(entry))

    def undo_if_uncaught(self, error: Exception, entries: dict[int, Entry | None]) -> None:
        self._undo.append((error, entries))

    def undo_for(self, failure: BaseException) -> str:
        """The entries to put back if `failure` is, or was raised because of, a call's recorded error."""
        causes: list[BaseException] = []
        cause: BaseException | None = failure
        while cause is not None and cause not in causes:
            causes.append(cause)
            cause = cause.__cause__ or cause.__context__
        # Only the nearest: an earlier one was handled by the phase, and its call must not run again.
        undone = next((entries for cause in causes for error, entries in self._undo if error is cause), {})
        return dump({position: dump(entry) if entry else "" for position, entry in undone.items()})
