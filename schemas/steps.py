"""What the ToolBox and the engine agree on about a step that a worker has claimed."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Literal, NoReturn, Protocol

from workyard.schemas.settings import Settings

Entry = dict[str, Any]
"""One position of a step's journal."""


class Interrupt(BaseException):
    """Unwinds a phase. Not an Exception, so that `except Exception` in a phase cannot swallow it."""


class Parked(Interrupt):
    """The job must wait. Its phase runs again from the top when it is woken."""


class Stopped(Interrupt):
    """The job was canceled, or this worker no longer has its lease."""


@dataclass(frozen=True)
class Asking:
    """A question to open. Its answer comes back in the journal, at `position`."""

    type: Literal["lock", "confirm", "unknown_outcome", "input"]
    prompt: str
    position: int
    tool: str | None = None
    args: dict[str, Any] | None = None
    timeout: float | None = None
    soft: bool = False
    """A rejection or an expiry goes back to the phase, rather than ending the job."""


@dataclass(frozen=True)
class Wait:
    reason: Literal["lock", "question", "rate", "children"]
    question: Asking | None = None
    until: int | None = None
    children: tuple[str, ...] = ()


class Journal(Protocol):
    def next(self, operation: str, given: object = None) -> tuple[int, Entry]:
        """Take the next position, with what an earlier run recorded there. `operation` must be the same as then.

        `given` is its arguments, which tell apart the calls of different error handlers.
        """

    def answer(self, position: int) -> dict[str, Any] | None:
        """The answer to the last question asked at this position."""

    def write(self, position: int, entry: Entry) -> None: ...

    def undo_if_uncaught(self, error: Exception, entries: dict[int, Entry | None]) -> None:
        """Should `error` fail the step, put these entries back so that their calls run again rather than replay it."""


class ClaimedStep(Protocol):
    @property
    def job_id(self) -> str: ...
    @property
    def number(self) -> int: ...
    @property
    def journal_id(self) -> int:
        """The number of the step that began this journal. With a position, it names a call for good."""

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

    def run(self, script: str, /, **arguments: Any) -> Any:
        """Run a script with the step's token, waiting out an outage. Raises `Stopped` if the token is refused."""

    def emit(self, event_type: str, data: dict[str, Any]) -> None: ...

    def park(self, wait: Wait) -> NoReturn: ...

    def check_not_interrupted(self) -> None:
        """Raise again if the phase swallowed its parking."""

    def renewing(self, ticket: str) -> AbstractContextManager[None]:
        """Have the worker renew a running slot's lease, whatever becomes of the job."""
