"""A step's model calls in its journal, so that a phase that runs again neither pays twice nor takes another turn."""

import json
import threading
from collections import Counter, defaultdict
from functools import cached_property
from itertools import count

from workyard.orchestrator.execution.journal_format_1 import TIMEOUT_HANDLER
from workyard.orchestrator.execution.step import Step
from workyard.schemas.steps import Entry
from workyard.toolbox.event_loop import caller


class Replay:
    """A model call is found by its prompt. It is filed under the number of other calls that came before it."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self._journal = step.journal
        self._attempt = f"{step.count('first_step')}.{step.count('rollbacks')}"
        self._first = (step.count("timeouts") or 1) * TIMEOUT_HANDLER if "timed_out" in step.record else 0
        self._counts: Counter[int] = Counter()
        self._taken: set[str] = set()
        self._borrowed: set[str] = set()
        self._lock = threading.Lock()
        self._stored = {
            f: json.loads(text)
            for f, text in self._journal.stored.items()
            if f.startswith("model:") and 0 <= self._position_of(f) < TIMEOUT_HANDLER
        }
        self._by_prompt = defaultdict(list)
        for field in sorted(self._stored, key=lambda name: [int(n) for n in name.split(":")[1:]]):
            self._by_prompt[self._stored[field]["digest"]].append(field)

    def next(self, digest: str) -> tuple[str, Entry | None]:
        """The field for this call, and what an earlier run got for it if that still stands."""
        self._step.check_not_interrupted()
        position = self._journal.position
        with self._lock:
            self._counts[position] += 1
            fields = (f"model:{self._first + position}:{n}" for n in count(self._counts[position]))
            same = self._by_prompt[digest]
            found = next((field for field in same if field not in self._taken and self._stands(field)), None)
            if found is None and self._borrowed.intersection(same):
                self._journal.fail_as_swapped("A model's reply")
            if found is None:
                found = next(field for field in fields if field not in self._taken)
                # A call or a question was built on the outcome, so it stands even if the prompt has changed.
                if found in self._stored and caller() == self._journal.owner and self._is_built_on(found):
                    self._borrowed.add(found)
                    self._journal.mismatch("a model was given another prompt than before.")
                elif found in self._stored and self._stands(found):  # another thread may yet come for it
                    found = next(field for field in fields if field not in self._taken and field not in self._stored)
                else:
                    self._stored.pop(found, None)
            self._taken.add(found)
            return found, self._stored.get(found)

    def settled(self) -> None:
        self._journal.reached += 1

    def forget_if_uncaught(self, field: str | None, error: Exception) -> None:
        if field:
            self._journal.raising(error, field, None)
        else:
            self._journal.keep_if_uncaught(error)

    def write(self, field: str, digest: str, outcome: Entry, **more: str) -> None:
        self._journal.write(field, {"digest": digest, "attempt": self._attempt} | outcome, **more)

    def _stands(self, field: str) -> bool:
        """After a rollback or a `retry`, the reply may be the very thing that was wrong."""
        entry = self._stored[field]
        return self._is_built_on(field) or (entry["attempt"] == self._attempt and "reply" in entry)

    def _is_built_on(self, field: str) -> bool:
        """A call in an `except` counts too, but is no reason to keep the outcome past a rollback."""
        ordinary, handlers = self._later_calls
        position = self._position_of(field)
        return ordinary > position or (position + 1 in handlers and self._stored[field]["attempt"] == self._attempt)

    @cached_property
    def _later_calls(self) -> tuple[int, set[int]]:
        entries = [(entry["n"], "/" in entry.get("scope", "")) for entry in self._journal.entries()]
        return max((n for n, handler in entries if not handler), default=0), {n for n, handler in entries if handler}

    def _position_of(self, field: str) -> int:
        return int(field.split(":")[1]) - self._first
