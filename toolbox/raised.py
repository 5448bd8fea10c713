"""A user's exception in the journal. A replay finds its class among those that are loaded, and imports nothing."""

import json
import sys
from contextlib import suppress
from functools import cache
from types import MemberDescriptorType
from typing import Any

from workyard.schemas.errors import FatalError, PhaseError
from workyard.schemas.values import lenient_json, shorten
from workyard.toolbox.exits import message_of


def describe(error: BaseException) -> dict[str, Any]:
    """Its class and those above it, with what JSON can say of its arguments and attributes."""
    classes = [[kind.__module__, kind.__qualname__] for kind in type(error).__mro__ if issubclass(kind, Exception)]
    # Built-in classes keep attributes such as `errno` outside `vars`.
    members = (item for kind in type(error).__mro__ for item in vars(kind).items())
    names = [name for name, member in members if isinstance(member, MemberDescriptorType) and name[0] != "_"]
    slots = {name: value for name in names if (value := getattr(error, name, None)) is not None and name != "obj"}
    facts: dict[str, Any] = json.loads(lenient_json({"args": error.args, "attributes": vars(error), "slots": slots}))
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
    """The exception, or one of the nearest class above it that can be made without its constructor."""
    for first in range(len(record["classes"])):
        with suppress(Exception):
            return _filled(class_of({"classes": record["classes"][first:]}) or Exception, record)
    return FatalError(record["message"], code="UNEXPECTED_ERROR")


def as_both(error: PhaseError, record: dict[str, Any]) -> PhaseError:
    """The tool's own exception as an instance of our class too, so that either `except` catches it.

    Its attributes are the tool's, even `code` and `message`. The engine reads ours from `stands_for`.
    """
    if error.raised is None or isinstance(error, error.raised):
        return error
    classes: tuple[Any, Any] = error.raised, type(error)
    with suppress(Exception):  # some classes cannot be combined
        both: Any = _filled(_combined(*classes), record)
        ours = vars(error) | {"code": error.code}
        vars(both).update(
            {name: ours[name] for name in ours if name not in vars(both) and not hasattr(classes[0], name)}
        )
        vars(both).update(stands_for=error, raised=error.raised, exhausted=error.exhausted, _text=record["message"])
        return both  # type: ignore[no-any-return]
    return error


@cache
def _combined(theirs: Any, ours: Any) -> type[Exception]:
    members = {"__str__": lambda error: vars(error)["_text"], "__module__": theirs.__module__}
    return type(theirs.__name__, (theirs, ours), members)


def _filled(kind: type[Exception], record: dict[str, Any]) -> Exception:
    error = kind.__new__(kind)  # not its constructor, whose parameters are its own
    error.args = tuple(record["args"])
    vars(error).update(record["attributes"])
    for name, value in record.get("slots", {}).items():
        with suppress(AttributeError, TypeError):
            setattr(error, name, value)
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
