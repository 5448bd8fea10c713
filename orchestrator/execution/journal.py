"""What the calls of an uncommitted step have done so far, so that running it again repeats none.

An entry is found by what was asked: the operation, its arguments or key, and how often that was asked before. So the
order of calls does not matter. A call of the phase's own thread or task that finds nothing takes the next entry of its
`line` that no call has taken, since a phase may pass a timestamp. The line is "" for the phase's ordinary calls.
"""

import json
import sys
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NoReturn

from workyard.orchestrator.execution import journal_format_1
from workyard.orchestrator.execution.identity import canonical, digest
from workyard.schemas.errors import FatalError, InvalidInput, PhaseError
from workyard.schemas.steps import Entry
from workyard.schemas.values import dump, lenient_json, shorten
from workyard.store.scripts import steps
from workyard.toolbox.event_loop import caller

if TYPE_CHECKING:
    from workyard.orchestrator.execution.step import Step

SHOWN = 500
BORROWED = "borrowed:"


class Journal:
    def __init__(self, step: "Step", stored: Mapping[str, str], *, strict: bool = False) -> None:
        self._step = step
        self._strict = strict
        self.stored = stored
        self.owner: Hashable = caller()
        """The phase's own thread or task."""
        self.position = 0
        """How many calls this run has made outside the handlers of our errors."""
        self.reached = 0
        """How many of those it has got past."""
        self._scope = f"timeout {step.count('timeouts')}" if "timed_out" in step.record else ""
        self._size = sum(map(len, stored.values()))
        self._asked: Counter[str] = Counter()
        self._lengths: Counter[str] = Counter()
        self._untaken = {field for field in stored if ":" not in field}
        self._parsed: dict[str, Entry] | None = None
        self._borrowed: dict[str, str] = {}
        self._made: dict[str, Entry] = {}
        self._raised: list[tuple[BaseException, str, dict[str, Entry | None]]] = []
        self._callers_error = sys.exception()
        self._old_fields, self._old_marks = journal_format_1.describe(stored)

    def next(
        self, operation: str, given: object = None, *, key: str | None = None, lenient: bool = False
    ) -> tuple[str, Entry]:
        """With `lenient`, other arguments are no sign of trouble, as for the length of a sleep."""
        self._step.check_not_interrupted()
        if key is not None and not (isinstance(key, str) and key):
            raise InvalidInput(f"A call's key must be text, not {shorten(repr(key), 60)}.")
        scope, lines = self._place()
        self.position += scope == self._scope
        text, own = canonical(given), caller() == self.owner
        self._lengths[lines[0]] += own
        field = (
            self._field(scope, operation, text) if key is None else self._field(self._scope, f"{operation} key", key)
        )
        if key is not None and field not in self.stored:  # a deploy may have given a recorded call its key
            unkeyed = self._field(scope, operation, text)
            field = unkeyed if unkeyed in self._untaken else field
        if field in self.stored:
            if field in self._borrowed or BORROWED + field in self.stored:
                self._swapped(field)
            return self._take(field)
        entry: Entry = {"op": operation, "n": self.position + (scope != self._scope), "shown": shorten(text, SHOWN)}
        entry |= ({"line": lines[0], "place": self._lengths[lines[0]]} if own and key is None else {}) | (
            {"scope": scope} if scope else {}
        )
        if key is None and self._untaken and (earlier := self._next_in_line(lines, own, operation, given)):
            return self._borrow(earlier, entry, lenient or scope != self._scope)
        if self._size > self._step.settings.max_journal_bytes:
            message = f'The calls of phase "{self._step.phase}" have recorded {self._size:,} bytes, over the limit of '
            message += f"{self._step.settings.max_journal_bytes:,} (WORKYARD_MAX_JOURNAL_BYTES). Split the phase."
            self._step.interrupt(FatalError(message, code="JOURNAL_FULL"))
        if key is None:
            self._made[field] = entry
        else:
            entry["spare"] = True  # a run that does not ask for this key has not lost it
        return field, entry

    def answer(self, field: str) -> dict[str, Any] | None:
        stored = self.stored.get(f"answer:{field}")
        return json.loads(stored) if stored else None

    def write(self, field: str, entry: Entry, **more: Any) -> int:
        return steps.record(self._step, field=field, entry=self.stored_form(entry), **more)["now"]

    def stored_form(self, entry: Entry) -> str:
        text = dump(entry)
        if "started" not in entry:  # that one is about to be replaced
            self._size += len(text)
        return text

    def settled(self, entry: Entry) -> None:
        self.reached += entry.get("scope", "") == self._scope

    def raising(self, error: Exception, field: str, again: Entry | None) -> None:
        self._raised.append((error, field, {field: again}))

    def keep_if_uncaught(self, error: Exception) -> None:
        """Should `error` fail the step, no call runs again whose own error was being handled."""
        self._raised.append((error, "", {}))

    def entries(self) -> Iterator[Entry]:
        """What earlier runs recorded in this run's scope, or in its handlers."""
        found = (self._read(field) for field in self.stored if ":" not in field)
        return (entry for entry in found if entry.get("scope", "").partition("/")[0] == self._scope)

    def check_complete(self) -> None:
        """At the end of a run. A call that matched nothing, beside a like one that was left over, ran twice."""
        left = {field: entry for field, entry in self._untaken_entries().items() if self._had_effect(entry)}
        for field, entry in self._made.items() if left else ():
            if twins := {name: other for name, other in left.items() if other["op"] == entry["op"]}:
                error = self._nondeterministic(
                    f'"{entry["op"]}" was made with {entry["shown"]}, and the one made earlier with '
                    f"{next(iter(twins.values())).get('shown')} was not asked for again. So it may have run twice."
                )
                # Whoever retries the job has been told, and the call is then made once more.
                made = {name: None for name, other in self._made.items() if other["op"] == entry["op"]}
                self._raised.append((error, field, made | {name: e | {"spare": True} for name, e in twins.items()}))
                raise error

    def undo_for(self, failure: BaseException) -> dict[str, str]:
        """The entries to put back if `failure` is, or was raised because of, a call's recorded error."""
        causes: list[BaseException] = []
        cause: BaseException | None = failure
        while cause is not None and not any(cause is seen for seen in causes):
            causes.append(cause)
            cause = cause.__cause__ or cause.__context__
        # Only the nearest: an earlier one was handled by the phase, and its call must not run again.
        undone = next((entries for cause in causes for error, _, entries in self._raised if error is cause), {})
        return {field: dump(entry) if entry else "" for field, entry in undone.items()}

    def fail_as_swapped(self, what: str) -> NoReturn:
        self._step.interrupt(self._nondeterministic(f"{what} was given to another call, which matched nothing."))

    def _place(self) -> tuple[str, tuple[str, ...]]:
        """Calls in an `except` or `finally` are kept apart, since the next attempt may get further.

        Those for one of our errors are also other calls than the same ones outside it. So a `finally` runs again.
        """
        error = sys.exception()
        if error is None or error is self._callers_error:
            return self._scope, (self._scope,)
        name = type(error).__name__
        if not isinstance(error, PhaseError):
            return self._scope, (f"{self._scope}/{name}",)
        source = next((field for raised, field, _ in self._raised if raised is error), "")
        by_position = f"{self._scope}/{name}@{self.position}"
        return f"{self._scope}/{source}", (f"{self._scope}/{name}@{source}", by_position) if source else (by_position,)

    def _field(self, scope: str, operation: str, text: str) -> str:
        asked = digest(scope, operation, text)
        self._asked[asked] += 1
        field = f"{asked}.{self._asked[asked]}"
        return self._old_fields.get(field, field)

    def _read(self, field: str) -> Entry:
        entry: Entry = json.loads(self.stored[field])
        return journal_format_1.updated(entry) | self._old_marks[field] if field in self._old_marks else entry

    def _take(self, field: str) -> tuple[str, Entry]:
        self._untaken.discard(field)
        return field, self._read(field)

    def _untaken_entries(self) -> dict[str, Entry]:
        if self._parsed is None:
            self._parsed = dict(sorted(((f, self._read(f)) for f in self._untaken), key=lambda item: item[1]["n"]))
        self._parsed = {field: entry for field, entry in self._parsed.items() if field in self._untaken}
        return self._parsed

    def _next_in_line(self, lines: tuple[str, ...], own: bool, operation: str, given: object) -> str | None:
        entries = self._untaken_entries()
        # A call that was refused left no entry, so the next one in the line may be a later call's.
        reached = self.position if self._old_marks and lines[0] == self._scope else self._lengths[lines[0]]
        waiting = (
            field
            for field, entry in entries.items()
            if entry.get("line") in lines
            and entry.get("place", 0) <= reached
            and (own or field in self._old_marks)
            and not (self._strict and entry.get("spare"))  # it failed the job, and may have been mended since
        )
        return next(waiting, None) or journal_format_1.same_handler_call(
            entries, operation, given, self.position if "@" in lines[0] else None
        )

    def _borrow(self, field: str, asked: Entry, lenient: bool) -> tuple[str, Entry]:
        _, entry = self._take(field)
        if entry["op"] != asked["op"]:
            self._step.interrupt(
                self._nondeterministic(
                    f'Its call number {asked["n"]} was "{asked["op"]}" where it had been "{entry["op"]}".'
                )
            )
        if lenient or "shown" not in entry:
            return field, entry
        mismatch = f'"{entry["op"]}" was given {asked["shown"]} where it had been given {entry["shown"]}.'
        if self._strict:
            self._step.interrupt(self._nondeterministic(mismatch))
        if not self._borrowed:
            self._step.note(f'Phase "{self._step.phase}" ran again, and {mismatch} The earlier call stands.')
        self._borrowed[field] = asked["shown"]
        if BORROWED + field not in self.stored:
            data = {
                "phase": self._step.phase,
                "operation": entry["op"],
                "recorded": entry["shown"],
                "given": asked["shown"],
            }
            self.write(BORROWED + field, {"by": asked["shown"]}, event="replay.mismatch", data=lenient_json(data))
        return field, entry

    def _swapped(self, field: str) -> NoReturn:
        entry, by = self._read(field), self._borrowed.get(field) or json.loads(self.stored[BORROWED + field])["by"]
        error = self._nondeterministic(
            f'What "{entry["op"]}" did for {entry.get("shown")} had been given to its call with {by}.'
        )
        marks = {BORROWED + name for name in self._borrowed} | {
            name for name in self.stored if name.startswith(BORROWED)
        }
        self._raised.append((error, field, dict.fromkeys(marks)))
        self._step.interrupt(error)

    def _had_effect(self, entry: Entry) -> bool:
        ordinary = entry.get("scope", "") == self._scope and entry.get("line", self._scope) == self._scope
        return (
            ordinary and ("ran" in entry or "children" in entry) and not (entry.get("idempotent") or entry.get("spare"))
        )

    def _nondeterministic(self, what: str) -> FatalError:
        advice = "Make the same calls each time, in the same order or each with a `key=`."
        return FatalError(
            f'Phase "{self._step.phase}" ran again with other calls. {what} {advice}', code="NONDETERMINISTIC_PHASE"
        )
