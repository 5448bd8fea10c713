"""A user's exception in the journal. A replay finds its class among those that are loaded, and imports nothing."""

import json
import sys
from contextlib import suppress
from functools import cache
from typing import Any

from workyard.schemas.errors import FatalError, PhaseError
from workyard.schemas.values import lenient_json, shorten
from workyard.toolbox.exits import message_of


def describe(error: BaseException) -> dict[str, Any]:
    """Its class and those above it, with what JSON can say of its arguments and attributes."""
    classes = [[kind.__module__, kind.__qualname__] for kind in type(error).__mro__ if issubclass(kind, Exception)]
    facts: dict[str, Any] = json.loads(lenient_json({"args": error.args, "attributes": vars(error)}))
    return {"classes": classes, "message": shorten(message_of(error), 4000)} | facts


def class_of(record: dict[str, Any]) -> type[Exception] | None:
    for module, name in record["classes"]:
        found: Any = sys.modules.get(module)
        for part in name.split("."):
            found = getattr(found, "__dict__", {}).get(part)
        if "<locals>" in name:
            found = _newest_subclass(Exception, module, name)
        if isinstance(found, type) and issubclass(found, Exception):
            return found
    return None


def rebuild(record: dict[str, Any]) -> Exception:
    with suppress(Exception):
        return _filled(class_of(record) or Exception, record)
    return FatalError(record["message"], code="UNEXPECTED_ERROR")


def as_both(error: PhaseError, record: dict[str, Any]) -> PhaseError:
    """Our error as an instance of the tool's own class too, so that either `except` catches it."""
    if error.raised is None or isinstance(error, error.raised):
        return error
    classes: tuple[Any, Any] = type(error), error.raised
    with suppress(Exception):  # some classes cannot be combined
        both: Any = _filled(_combined(*classes), record)
        vars(both).update(vars(error) | {"code": error.code})
        return both  # type: ignore[no-any-return]
    return error


@cache
def _combined(ours: Any, theirs: Any) -> type[Exception]:
    return type(
        theirs.__name__, (ours, theirs), {"__str__": lambda error: error.message, "__module__": theirs.__module__}
    )


def _filled(kind: type[Exception], record: dict[str, Any]) -> Exception:
    error = kind.__new__(kind)  # not its constructor, whose parameters are its own
    error.args = tuple(record["args"])
    vars(error).update(record["attributes"])
    return error


def _newest_subclass(base: type[Exception], module: str, name: str) -> type[Exception] | None:
    for kind in reversed(base.__subclasses__()):
        if (
            found := kind
            if (kind.__module__, kind.__qualname__) == (module, name)
            else _newest_subclass(kind, module, name)
        ):
            return found
    return None
