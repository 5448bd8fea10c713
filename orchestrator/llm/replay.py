"""A step's model calls in its journal, so that a phase that runs again neither pays twice nor takes another turn."""

import json
import threading
from collections import Counter
from collections.abc import Iterable
from typing import Any

from workyard.orchestrator.execution.journal import BRANCH_SPACING
from workyard.orchestrator.execution.step import Step
from workyard.schemas.steps import Entry
from workyard.schemas.values import dump


class Replay:
    """Model calls take no position of their own. They are filed under the position of the call before them."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self._attempt = f"{step.count('first_step')}.{step.count('rollbacks')}"
        self._counts: Counter[int] = Counter()
        self._used: set[str] = set()
        self._lock = threading.Lock()

    def next(self, digest: str) -> tuple[str, Entry | None]:
        """The field for this call, and what an earlier run got for it if that still stands."""
        self._step.check_not_interrupted()
        stored, position = self._step.journal.stored, self._step.journal.position
        prefix = f"model:{position}:"
        with self._lock:
            self._counts[position] += 1
            field = f"{prefix}{self._counts[position]}"
            left = {f: json.loads(text) for f, text in stored.items() if f.startswith(prefix) and f not in self._used}
            # By digest first, since threads may make their calls in another order.
            same = [name for name in (field, *left) if name in left and left[name]["digest"] == digest]
            recent = [name for name in left if left[name]["attempt"] == self._attempt]
            if str(position + 1) in stored:
                # A tool call or a question was built on the outcome, so it stands even if the prompt has changed.
                found = [*same, field]
            elif str((position + 1) * BRANCH_SPACING + 1) in stored:
                # The same for a call in an `except`, but that is no reason to keep the outcome past a rollback.
                found = [name for name in (*same, field) if name in recent]
            else:
                # After a rollback or a `retry`, the reply may be the very thing that was wrong.
                found = [name for name in same if name in recent and "reply" in left[name]]
            if not found or found[0] not in left:
                return field, None
            self._used.add(found[0])
            return found[0], left[found[0]]

    def forget_if_uncaught(self, fields: Iterable[str], error: Exception) -> None:
        entries: dict[Any, Entry | None] = dict.fromkeys(fields)
        self._step.journal.undo_if_uncaught(error, entries)

    def write(self, field: str, digest: str, outcome: Entry, **more: str) -> None:
        entry = dump({"digest": digest, "attempt": self._attempt} | outcome)
        self._step.run("steps/record", position=field, entry=entry, **more)
