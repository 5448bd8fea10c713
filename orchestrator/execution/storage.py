"""What a kind can keep in Redis beside its state and its artifacts."""

from collections.abc import Sequence
from functools import partial
from itertools import count, takewhile

from workyard.orchestrator.client.threads import read_thread
from workyard.orchestrator.execution.step import Step
from workyard.schemas.errors import InvalidInput
from workyard.schemas.threads import Message, ThreadTurn
from workyard.schemas.values import check_seconds, check_size, dump, milliseconds
from workyard.store.scripts import steps


class Cache:
    """Values that all jobs of a namespace share, each for a limited time."""

    def __init__(self, step: Step) -> None:
        self._step = step

    def get(self, key: str) -> bytes | None:
        return self._step.cached(key)

    def set(self, key: str, value: bytes | str, *, ttl: float) -> None:
        check_seconds(-1 if ttl is None else ttl, "A cached value's ttl")
        _check_bytes(value, "A cached value", self._step)
        self._step.command("SET", self._step.store.key("cache", key), value, "PX", max(1, milliseconds(ttl)))


class Scratch:
    """One page of bytes per step, for a history that is too long for the state. It is kept as long as the job.

    A step that fails may leave a page, so keep the numbers of the pages that count in the state.
    """

    def __init__(self, step: Step) -> None:
        self._step = step
        self._appended: list[str] | None = None

    def append(self, page: bytes) -> None:
        """Store one more page for this step, after those of its earlier runs."""
        _check_bytes(page, "A page of the scratch", self._step)
        names = self.appended()
        steps.record(self._step, page=page, page_name=(name := f"{self._step.number}.{len(names)}"))
        names.append(name)

    def appended(self) -> list[str]:
        """The names of those pages, in order."""
        if self._appended is None:
            stored = set(self._step.command("HKEYS", self._step.store.key("scratch", self._step.job_id)))
            names = (f"{self._step.number}.{n}" for n in count())
            self._appended = list(takewhile(lambda name: name.encode() in stored, names))
        return self._appended

    def write(self, page: bytes) -> int:
        """Store this step's page, and return its number."""
        _check_bytes(page, "A page of the scratch", self._step)
        steps.record(self._step, page=page)
        return self._step.number

    def read(self, numbers: Sequence[int | str]) -> list[bytes | None]:
        key = self._step.store.key("scratch", self._step.job_id)
        return list(self._step.command("HMGET", key, *numbers)) if numbers else []


class JobThread:
    """The thread of an agent's job, if it has one."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self.name: str | None = step.record.get("thread")

    def earlier_turns(self, last: int) -> list[ThreadTurn]:
        """They stay the same until this job ends."""
        return self._step.read(partial(read_thread, self._step.store, self.name, last)).turns if self.name else []

    def set_turn(self, messages: Sequence[Message]) -> None:
        """What is added to the thread if this job completes."""
        if self.name:
            turn = dump({"messages": [message.model_dump(mode="json", exclude_defaults=True) for message in messages]})
            steps.record(self._step, turn=turn)


def _check_bytes(value: object, what: str, step: Step) -> None:
    if not isinstance(value, bytes | str):
        raise InvalidInput(f"{what} must be bytes or text, not {type(value).__name__}.")
    check_size(len(value), what, step.settings, "max_artifact_bytes")
