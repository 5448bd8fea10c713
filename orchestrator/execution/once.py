"""`ctx.once`: any function's result, recorded so that a step that runs again gets it without another call."""

import inspect
import typing
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from workyard.orchestrator.execution.identity import bound_values
from workyard.orchestrator.execution.step import Step
from workyard.schemas import codec
from workyard.schemas.errors import FatalError, InvalidInput, describe_faults
from workyard.schemas.patches import adapter_for
from workyard.schemas.values import check_size, dump
from workyard.toolbox import fibers, raised
from workyard.toolbox.event_loop import on_loop

_inside: ContextVar[str | None] = ContextVar("inside_once", default=None)


def check_not_inside() -> None:
    if name := _inside.get():
        message = f"{name} is run by ctx.once, and so cannot make recorded calls: a replay would skip them."
        raise FatalError(message, code="CALL_INSIDE_ONCE")


def once(
    step: Step,
    turn: Callable[[], AbstractContextManager[None]],
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    """`turn` is held around the journal alone, so that several such functions can run at the same time."""
    if not callable(function):
        raise InvalidInput("ctx.once takes a function and then its arguments, as in ctx.once(uuid.uuid4).")
    name, adapter = getattr(function, "__qualname__", type(function).__name__), _returns(function)
    with turn():
        field, entry = step.journal.next(f"once {name}", [args, kwargs, *bound_values(function)])
    cause: Exception | None = None
    if "result" not in entry and "raised" not in entry:
        token = _inside.set(name)
        try:
            call = partial(function, *args, **kwargs)
            value = call() if inspect.iscoroutinefunction(function) else fibers.in_thread(call)
            value = on_loop(value) if inspect.isawaitable(value) else value
        except Exception as caught:
            cause, entry["raised"] = caught, raised.describe(caught)
        else:
            entry |= _encoded(step, value, adapter, name)
        finally:
            _inside.reset(token)
        step.journal.write(field, entry := entry | {"ran": "alone"})
    if "raised" in entry:
        # From the record on the first run too, so that a handler cannot see more than it will on a replay.
        step.journal.raising(error := raised.rebuild(entry["raised"]), field, None)
        raise error from cause
    step.journal.settled(entry)
    return codec.decode(entry["result"], entry.get("extras"), adapter)


def _encoded(step: Step, value: Any, adapter: TypeAdapter[Any], name: str) -> dict[str, Any]:
    what = f"The result of {name}"
    try:
        encoded = codec.encode(adapter.validate_python(value), adapter, what, exact=True)
    except ValidationError as error:
        raise FatalError(
            f"{what} does not fit its hint: {describe_faults(error.errors())}.", code="INVALID_RESULT"
        ) from None
    except InvalidInput as error:
        raise FatalError(
            f"{error.message} Give the function a return hint, or return JSON values.", code="INVALID_RESULT"
        ) from None
    check_size(len(dump(encoded.value).encode()), what, step.settings, "max_state_bytes")
    return {"result": encoded.value} | ({"extras": encoded.extras} if encoded.extras else {})


def _returns(function: Callable[..., Any]) -> TypeAdapter[Any]:
    with suppress(NameError, TypeError, PydanticUserError):
        return adapter_for(
            function
            if isinstance(function, type)
            else typing.get_type_hints(function, include_extras=True).get("return", Any)
        )
    return adapter_for(Any)
