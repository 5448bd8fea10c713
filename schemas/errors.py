"""Every error that Workyard raises on purpose. Each has a stable `code`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Literal

Category = Literal["transient", "recoverable", "fatal"]


class WorkyardError(Exception):
    """The base of all our errors. The message says what happened, where, and what to do."""

    code: str = "WORKYARD_ERROR"

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        if code is not None:
            self.code = code


class PhaseError(WorkyardError):
    """An error raised in a phase or a tool. Its class tells the engine what to do next."""

    category: ClassVar[Category] = "fatal"
    raised: type[BaseException] | None = None
    """The class of the exception that a tool's function raised, if this stands for one."""
    exhausted = False
    """Whether a tool's own retry policy has had the last word on it."""


class TransientError(PhaseError):
    """The same step runs again after a backoff, or after `retry_after` seconds if that is longer."""

    code = "TEMPORARY_UNAVAILABLE"
    category = "transient"

    def __init__(self, message: str, *, code: str | None = None, retry_after: float | None = None) -> None:
        super().__init__(message, code=code)
        self.retry_after = retry_after


class RecoverableError(PhaseError):
    """The job rolls back to its latest valid checkpoint, loses the artifacts made since, and goes on from there."""

    code = "RECOVERABLE_ERROR"
    category = "recoverable"


class FatalError(PhaseError):
    """The job fails at once."""

    code = "FATAL_ERROR"


class ToolError(FatalError):
    """A tool call failed: an unknown tool, bad arguments, a bad result, or an exception in the tool."""

    code = "TOOL_FAILED"


class ToolRejected(FatalError):
    """A person rejected a call, or nobody approved it in time. Raised only for `on_reject="raise"`."""

    code = "TOOL_REJECTED"


class SlotLost(FatalError):
    """A `ctx.hold` lapsed, so the slot may have been lent to another job since."""

    code = "SLOT_LOST"


class SlotFaulty(ToolError):
    """A tool raises it to disable its slot, or only `slot` if it has several. The call then runs again on another."""

    code = "SLOT_FAULTY"

    def __init__(self, message: str = "", *, slot: str | None = None) -> None:
        super().__init__(message or "The slot is faulty.")
        self.slot = slot


class WaitTimeout(FatalError, TimeoutError):
    """`ctx.receive` or `ctx.wait` reached its timeout."""

    code = "WAIT_TIMEOUT"
    results: Sequence[Any] = ()
    """From `ctx.wait`: the results of the children that were final by then."""


class DefinitionError(WorkyardError):
    """A workflow, tool or group is defined in a way that cannot work."""

    code = "INVALID_DEFINITION"


class ConfigurationError(WorkyardError):
    """A setting is missing or wrong."""

    code = "INVALID_CONFIGURATION"


class InvalidInput(WorkyardError, ValueError):
    """A request was refused, and nothing was changed."""

    code = "INVALID_INPUT"


class UnknownKind(InvalidInput):
    """No worker has published this kind."""

    code = "UNKNOWN_KIND"


class LimitExceeded(InvalidInput):
    """Something is larger than the setting that the message names allows."""

    code = "LIMIT_EXCEEDED"


class TooManyJobs(WorkyardError):
    """The namespace holds as many unfinished jobs as it may. Try again later."""

    code = "TOO_MANY_JOBS"


class Forbidden(WorkyardError):
    """The token, or the person, may not do this."""

    code = "FORBIDDEN"


class NotFound(WorkyardError, LookupError):
    """No such job, artifact or checkpoint."""

    code = "NOT_FOUND"


class Conflict(WorkyardError):
    """The request does not fit the job as it is now: a reused key, a closed question, a job that is not final."""

    code = "CONFLICT"


class ResultTimeout(WorkyardError, TimeoutError):
    """The job was not final in time. It goes on."""

    code = "RESULT_TIMEOUT"


class RedisUnavailable(WorkyardError, ConnectionError):
    """Redis cannot be reached."""

    code = "REDIS_UNAVAILABLE"


def describe_faults(faults: Iterable[Mapping[str, Any]]) -> str:
    """Put pydantic's `error.errors()` on one line that names each field and repeats no value."""
    return "; ".join(
        f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" if fault["loc"] else fault["msg"] for fault in faults
    )
