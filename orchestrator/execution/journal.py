"""What the calls of an uncommitted step have done so far, so that running it again repeats none.

An entry is found by what was asked: the operation, its arguments or key, and how often that was asked before. So the
order of calls does not matter. A call of the phase's own thread or task that finds nothing takes the next entry of its
`line` that no call has taken, since a phase may pass a timestamp. The line is "" for the phase's ordinary calls.
"""

import json
import sys
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NoReturn

from workyard.orchestrator.execution import journal_format_1
from workyard.orchestrator.execution.borrowing import Borrowed, Borrowings
from workyard.orchestrator.execution.current import place_of_call
from workyard.orchestrator.execution.handlers import HandlerCalls, causes_of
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
TOLD = "told:"
"""The job has been stopped for calls that may have run twice. Whoever retries it accepts those."""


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
        self.fields_in: dict[str, list[str]] = {}
        """By the part of the code that `naming_calls` names: what it has asked for, in order."""
        self.handler_calls = HandlerCalls()
        self._scope = f"timeout {step.count('timeouts')}" if "timed_out" in step.record else ""
        self._size = sum(map(len, stored.values()))
        self._asked: Counter[str] = Counter()
        self._lengths: Counter[str] = Counter()
        self._untaken = {field for field in stored if ":" not in field}
        self._recorded = len(self._untaken)
        self._parsed: dict[str, Entry] = {}
        self._borrowings = Borrowings()
        self._marks = {field for field in stored if field.startswith(BORROWED)}
        self._noted = False
        self._overtaken: dict[tuple[str, str], int] = {}
        self.used: dict[str, Entry] = {}
        """The entries of this run's calls, in order, but for new calls with a key."""
        self._raised: list[tuple[BaseException, str, dict[str, Entry | None]]] = []
        self._callers_error = sys.exception()
        self._old_fields, self._old_marks = journal_format_1.describe(stored)
        self._recall_borrowings()

    def next(
        self,
        operation: str,
        given: object = None,
        *,
        key: str | None = None,
        lenient: bool = False,
        strict: bool = False,
        turn: int | None = None,
    ) -> tuple[str, Entry]:
        """With `lenient`, other arguments are no sign of trouble, as for a sleep. With `strict`, they always are.

        A call with a `turn` that finds nothing takes that turn's entry in its part, if later calls were built on it.
        """
        self._step.check_not_interrupted()
        if key is not None and not (isinstance(key, str) and key):
            raise InvalidInput(f"A call's key must be text, not {shorten(repr(key), 60)}.")
        scope, lines = self._place()
        self.position += scope == self._scope
        self.handler_calls.add(operation, in_handler=lines[0] != self._scope)
        text, own = canonical(given), caller() == self.owner
        self._lengths[lines[0]] += own
        if part := place_of_call():
            key = f"{part} {key or digest('' if lenient else text)}"
        if key is None:
            field = self._field(scope, operation, "" if lenient and own else text)
        else:
            field = self._keyed_field(scope, operation, text, key)
        if part:
            self.fields_in.setdefault(part, []).append(field)
        if field in self.stored:
            return self._take_own(field, lines[0] if own else None)
        entry: Entry = {"op": operation, "n": self.position + (scope != self._scope), "shown": shorten(text, SHOWN)}
        entry |= {"line": lines[0], "place": self._lengths[lines[0]]} if own and key is None else {}
        entry |= {"scope": scope} if scope else {}
        entry |= {"part": digest(part)[:8]} if part else {}
        if turn and self._untaken and (earlier := self._built_on(entry, turn)):
            return self._borrow(earlier, entry, self._strict)
        if key is None and (borrowed := self._borrowings.owned_by(operation, entry["shown"])):
            self._swapped(borrowed)
        if key is None and self._untaken and (earlier := self._next_in_line(lines, own, operation, given)):
            return self._borrow(earlier, entry, strict or self._strict)
        if self._size > self._step.settings.max_journal_bytes:
            message = f'The calls of phase "{self._step.phase}" have recorded {self._size:,} bytes, over the limit of '
            message += f"{self._step.settings.max_journal_bytes:,} (WORKYARD_MAX_JOURNAL_BYTES). Split the phase."
            self._step.interrupt(FatalError(message, code="JOURNAL_FULL"))
        entry |= {"after": self._recorded} if self._recorded else {}  # which tells it from those of earlier runs
        if key is None:
            self.used[field] = entry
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

    def forget_if_uncaught(self, error: Exception, fields: Iterable[str]) -> None:
        """Beside whatever `error` already puts back."""
        self._raised.insert(0, (error, "", dict.fromkeys(fields) | self._undone_by(error)))

    def keep_if_uncaught(self, error: Exception) -> None:
        """Should `error` fail the step, no call runs again whose own error was being handled."""
        self._raised.append((error, "", {}))

    def ask_again(self, fields: list[str], error: Exception | None) -> None:
        """These calls are about to be made again in this run. They replay as they would after `error` had failed it."""
        for field, entry in (self._undone_by(error) if error else {}).items():
            steps.record(self._step, field=field, entry=dump(entry) if entry else None)
        names = [*fields, *(f"answer:{field}" for field in fields)]
        found = self._step.command("HMGET", self._step.store.key("journal", self._step.job_id), *names)
        kept = {name: text for name, text in self.stored.items() if name not in names}
        self.stored = kept | {name: text.decode() for name, text in zip(names, found, strict=True) if text}
        for field in fields:
            self._asked.pop(field.rpartition(".")[0], None)

    def entries(self) -> Iterator[Entry]:
        """What earlier runs recorded in this run's scope, or in its handlers."""
        found = (self._read(field) for field in self.stored if ":" not in field)
        return (entry for entry in found if entry.get("scope", "").partition("/")[0] == self._scope)

    def check_complete(self) -> None:
        """At the end of a run. A call that was made beside a like one, which is now left over, ran twice."""
        told = json.loads(self.stored[TOLD])["after"] if TOLD in self.stored else -1
        left = [e for e in self._untaken_entries().values() if self._had_effect(e) and e.get("after", 0) > told]
        for operation in dict.fromkeys(entry["op"] for entry in left):
            first = min((e for e in left if e["op"] == operation), key=lambda entry: entry.get("after", 0))
            later = (
                entry
                for field, entry in self.used.items()
                if field not in self.stored or entry.get("after", 0) > first.get("after", 0)
            )
            if made := next((entry for entry in later if entry["op"] == operation), None):
                error = self._nondeterministic(
                    f'"{operation}" was made with {made["shown"]}, and the one made earlier with '
                    f"{first.get('shown')} was not asked for again. So it may have run twice."
                )
                self._raised.append((error, "", {TOLD: {"after": self._recorded}}))
                raise error

    def undo_for(self, failure: BaseException) -> dict[str, str]:
        """The entries to put back if `failure` is, or was raised because of, a call's recorded error."""
        return {field: dump(entry) if entry else "" for field, entry in self._undone_by(failure).items()}

    def _undone_by(self, failure: BaseException) -> dict[str, Entry | None]:
        causes = causes_of(failure)
        # Only the nearest: an earlier one was handled by the phase, and its call must not run again.
        return next((entries for cause in causes for error, _, entries in self._raised if error is cause), {})

    def fail_as_swapped(self, what: str) -> NoReturn:
        self._step.interrupt(self._nondeterministic(f"{what} was given to another call, which matched nothing."))

    def mismatch(self, what: str, *, strict: bool = False) -> None:
        """A call has been given what an earlier run got for other arguments."""
        if strict or self._strict:
            self._step.interrupt(self._nondeterministic(what))
        if not self._noted:
            self._step.note(f'Phase "{self._step.phase}" ran again, and {what} The earlier call stands.')
        self._noted = True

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

    def _keyed_field(self, scope: str, operation: str, text: str, key: str) -> str:
        field = self._field(self._scope, f"{operation} key", key)
        if field in self.stored:
            return field
        # A deploy may have given a recorded call its key.
        unkeyed = self._field(scope, operation, text)
        if unkeyed in self._untaken:
            return unkeyed
        self._asked[digest(scope, operation, text)] -= 1
        return field

    def _read(self, field: str) -> Entry:
        entry: Entry = json.loads(self.stored[field])
        return journal_format_1.updated(entry) | self._old_marks[field] if field in self._old_marks else entry

    def _take(self, field: str) -> Entry:
        self._untaken.discard(field)
        entry = self.used[field] = self._parsed.pop(field) if field in self._parsed else self._read(field)
        return entry

    def _take_own(self, field: str, line: str | None) -> tuple[str, Entry]:
        if borrowed := self._borrowings.by_field.get(field):
            self._swapped(borrowed)
        entry = self._take(field)
        if line is not None and entry.get("line") == line and entry.get("place", 0) > self._lengths[line]:
            self._overtaken[line, entry["op"]] = max(entry["place"], self._overtaken.get((line, entry["op"]), 0))
        return field, entry

    def _untaken_entries(self) -> dict[str, Entry]:
        if not self._parsed:
            # A handler's calls share their `n`. In format 1, only their fields' numbers give their order.
            entries = ((field, self._read(field)) for field in sorted(self._untaken, key=lambda f: (len(f), f)))
            self._parsed = dict(sorted(entries, key=lambda item: (item[1]["n"], item[1].get("place", 0))))
        return self._parsed

    def _next_in_line(self, lines: tuple[str, ...], own: bool, operation: str, given: object) -> str | None:
        if not (own or self._old_marks):
            return None
        entries, ours = self._untaken_entries(), "@" in lines[0]
        old_lines = lines if ours else (self._scope,)  # format 1 kept apart only the handlers of our own errors

        def is_next(field: str, entry: Entry) -> bool:
            if field in self._old_marks:
                return entry["line"] in old_lines and entry.get("place", 0) <= self.position
            # A call that was refused left no entry, so the next one in the line may be a later call's.
            in_line = own and entry.get("line") in lines and entry["place"] <= self._lengths[lines[0]]
            return in_line and not (self._strict and entry.get("spare"))  # it failed the job, and may be mended since

        waiting = next((field for field, entry in entries.items() if is_next(field, entry)), None)
        return waiting or journal_format_1.same_handler_call(entries, operation, given, self.position if ours else None)

    def _built_on(self, asked: Entry, turn: int) -> str | None:
        beside = {f: e for f, e in self._untaken_entries().items() if e.get("part") == asked.get("part", "")}
        later = any(entry["op"] != asked["op"] for entry in beside.values())
        return next((field for field, entry in beside.items() if later and entry.get("turn") == turn), None)

    def _borrow(self, field: str, asked: Entry, strict: bool) -> tuple[str, Entry]:
        entry, operation = self._take(field), asked["op"]
        if entry["op"] != operation:
            what = f'Its call number {asked["n"]} was "{operation}" where it had been "{entry["op"]}".'
            self._step.interrupt(self._nondeterministic(what))
        if entry.get("shown", asked["shown"]) == asked["shown"] and not asked["shown"].endswith("…"):
            return field, entry  # format 1 recorded no arguments for it, or it is the same call in another handler
        recorded = str(entry.get("shown", asked["shown"]))
        # Once a call has taken a later entry, positions no longer say which call is which.
        shuffled = self._overtaken.get((entry.get("line", ""), operation), 0) > entry.get("place", 0)
        self.mismatch(
            f'"{operation}" was given {asked["shown"]} where it had been given {recorded}.', strict=strict or shuffled
        )
        self._borrowings.add(field, operation, recorded, asked["shown"])
        # A handler is often given the error's text, which may differ in one attempt and come back in the next.
        mark = {"by": asked["shown"]} | ({"attempt": self._attempt} if "@" in entry.get("line", "") else {})
        if BORROWED + field not in self._marks:
            self._marks.add(BORROWED + field)
            data = {"phase": self._step.phase, "operation": operation, "recorded": recorded, "given": asked["shown"]}
            self.write(BORROWED + field, mark, event="replay.mismatch", data=lenient_json(data))
        return field, entry

    @property
    def _attempt(self) -> str:
        return ".".join(str(self._step.count(name)) for name in ("first_step", "retries", "rollbacks"))

    def _recall_borrowings(self) -> None:
        """What earlier runs did with a borrowed result still stands, so its real owner is still refused."""
        for name in sorted(self._marks):
            field, mark = name.removeprefix(BORROWED), json.loads(self.stored[name])
            if mark.get("attempt", self._attempt) != self._attempt or field not in self.stored:
                self._marks.discard(name)
            else:
                entry = self._read(field)
                self._borrowings.add(field, entry["op"], str(entry.get("shown")), mark["by"])

    def _swapped(self, borrowed: Borrowed) -> NoReturn:
        entry = self._read(borrowed.field)
        error = self._nondeterministic(
            f'What "{entry["op"]}" did for {entry.get("shown")} had been given to its call with {borrowed.by}.'
        )
        self._raised.append((error, borrowed.field, dict.fromkeys(self._marks)))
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
