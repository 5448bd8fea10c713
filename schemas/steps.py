"""What the ToolBox and the engine agree on about a step that a worker has claimed."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal, NoReturn, Protocol

from workyard.schemas.retries import Retry
from workyard.schemas.settings import Settings

Entry = dict[str, Any]
"""What a step's journal holds for one call."""

_watchers: ContextVar[tuple[list["Interrupt"], ...]] = ContextVar("interrupt_watchers", default=())


class Interrupt(BaseException):
    """Unwinds a phase. Not an Exception, so that `except Exception` in a phase cannot swallow it."""

    def __init__(self, *args: object) -> None:
        super().__init__(*args)
        for seen in _watchers.get():
            seen.append(self)


@contextmanager
def unswallowed() -> Iterator[None]:
    """A block that was interrupted has no result, though `gather(return_exceptions=True)` made a value of that."""
    token = _watchers.set((*_watchers.get(), seen := list[Interrupt]()))
    try:
        yield
    except Exception:
        if not seen:
            raise
    finally:
        _watchers.reset(token)
    if seen:
        raise seen[0]


def is_unwinding() -> bool:
    """Whether the nearest `unswallowed` block around this code has been interrupted."""
    return any(_watchers.get()[-1:])


class Parked(Interrupt):
    """The job must wait. Its phase runs again from the top when it is woken."""


class Stopped(Interrupt):
    """The job was canceled, or this worker no longer has its lease."""


@dataclass(frozen=True)
class Asking:
    """A question to open. Its answer comes back in the journal, under `field`."""

    type: Literal["lock", "confirm", "unknown_outcome", "input"]
    prompt: str
    field: str
    tool: str | None = None
    args: dict[str, Any] | None = None
    timeout: float | None = None
    soft: bool = False
    """A rejection or an expiry goes back to the phase, rather than ending the job."""
    args_at: str | None = None
    """Where in the job's hash long arguments are stored, in place of `args`."""
    edits: dict[str, Any] | None = None
    approvers: Sequence[str] = ()


@dataclass(frozen=True)
class Wait:
    reason: Literal["lock", "question", "rate", "budget", "children", "sleep", "backoff", "signal", "full", "worker"]
    question: Asking | None = None
    until: int | None = None
    children: int | None = None
    enough: int | None = None
    """How many of the children must be final, if not all."""
    signal: str | None = None
    tool: str | None = None
    """The step needs a worker that has this tool."""
    host: str | None = None
    """And one on this host, where its slots are."""
    phase: str | None = None
    """The step goes on in this phase."""


class Journal(Protocol):
    def next(self, operation: str, given: object = None, *, key: str | None = None) -> tuple[str, Entry]:
        """The field for this call, with what an earlier run recorded for it. `given` is its arguments."""

    def answer(self, field: str) -> dict[str, Any] | None:
        """The answer to the last question that this call asked."""

    def write(self, field: str, entry: Entry, **more: Any) -> int:
        """Returns Redis's time. `more` goes to the same script."""

    def stored_form(self, entry: Entry) -> str:
        """For a script that writes the entry."""

    def settled(self, entry: Entry) -> None:
        """The phase has got past this call."""

    def raising(self, error: Exception, field: str, again: Entry | None) -> None:
        """The call ends in `error`. Should that fail the step, its entry becomes `again`, and is not replayed."""


def blank(entry: Entry) -> Entry:
    """The entry as the journal first gave it, with nothing of what became of the call."""
    return {name: entry[name] for name in ("op", "n", "line", "place", "scope", "shown", "after") if name in entry}


class ClaimedStep(Protocol):
    @property
    def job_id(self) -> str: ...
    @property
    def number(self) -> int: ...
    @property
    def journal_id(self) -> int:
        """The number of the step that began this journal. With a field, it names a call for good."""

    @property
    def labels(self) -> dict[str, str]: ...
    @property
    def headers(self) -> dict[str, str]: ...
    @property
    def settings(self) -> Settings: ...
    @property
    def journal(self) -> Journal: ...
    @property
    def canceled(self) -> bool: ...

    @property
    def call_retry(self) -> Retry | None:
        """The policy for a tool that has none of its own."""

    def note(self, text: str) -> None: ...

    def now(self) -> int: ...

    def read_field(self, field: str) -> bytes:
        """A field of the job's hash."""

    def cached(self, key: str) -> bytes | None: ...

    def run(self, script: str, /, **arguments: Any) -> Any:
        """Run a script with the step's token, waiting out an outage. Raises `Stopped` if the token is refused."""

    def emit(self, event_type: str, data: dict[str, Any]) -> None: ...

    def park(self, wait: Wait) -> NoReturn: ...

    def check_not_interrupted(self) -> None:
        """Raise again if the phase swallowed its parking."""

    def renewing(self, lease: str) -> AbstractContextManager[None]:
        """Have the worker renew a running slot's lease, whatever becomes of the job."""
