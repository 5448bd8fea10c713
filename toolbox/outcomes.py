"""How a call's failure is written in the journal, and raised again the same on every replay."""

from typing import Any

from workyard.schemas.errors import (
    PhaseError,
    RecoverableError,
    SlotLost,
    ToolError,
    ToolRejected,
    TransientError,
    WorkyardError,
)
from workyard.schemas.values import is_seconds, shorten
from workyard.toolbox.exits import Exited, describe, message_of

_CLASSES: dict[str, type[PhaseError]] = {
    "transient": TransientError,
    "recoverable": RecoverableError,
    "rejected": ToolRejected,
    "slot_lost": SlotLost,
    "failed": ToolError,
}
# By name, which covers Python's own and those of httpx, requests and redis without importing any.
_NETWORK_FAULTS = {"ConnectionError", "TimeoutError", "TimeoutException", "NetworkError", "RemoteProtocolError"}


class OutcomeUnknown(TransientError):
    """The call may or may not have had its effect. Only an idempotent one runs again without asking."""

    code = "NETWORK_ERROR"


def as_phase_error(error: BaseException, tool: str, phases_error: BaseException | None) -> PhaseError:
    """`phases_error` is what the calling phase was handling, which Python chains to the tool's own."""
    if isinstance(error, Exited):
        return ToolError(f'Tool "{tool}" raised {error}')
    if isinstance(error, TransientError | RecoverableError | ToolError):
        return error
    if isinstance(error, WorkyardError):
        return ToolError(message_of(error), code=error.code)
    message = f'Tool "{tool}" raised {describe(error)}'
    if not isinstance(error, Exception):  # it was interrupted from outside
        return OutcomeUnknown(message, code="TOOL_FAILED")
    # Even a refused connection proves nothing, since it may not have been the function's first.
    return OutcomeUnknown(message) if _is_network_fault(error, phases_error) else ToolError(message)


def _is_network_fault(error: BaseException | None, phases_error: BaseException | None) -> bool:
    """HTTP clients and drivers wrap these in classes of their own, so the causes count too."""
    seen = {id(phases_error)}
    while error is not None and id(error) not in seen:
        if any(kind.__name__ in _NETWORK_FAULTS for kind in type(error).__mro__):
            return True
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return False


def to_record(error: PhaseError) -> dict[str, Any]:
    record: dict[str, Any] = {
        "class": next(name for name, kind in _CLASSES.items() if isinstance(error, kind)),
        "code": shorten(str(error.code), 100),
        "message": shorten(message_of(error), 4000),
    }
    if isinstance(error, TransientError) and is_seconds(error.retry_after):
        record["retry_after"] = error.retry_after
    return record


def from_record(record: dict[str, Any]) -> PhaseError:
    if "retry_after" in record:
        return TransientError(record["message"], code=record["code"], retry_after=record["retry_after"])
    return _CLASSES[record["class"]](record["message"], code=record["code"])
