"""What a type hint says about the values inside it."""

import dataclasses
import typing
from collections import deque
from collections.abc import Iterator, Mapping
from functools import lru_cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel


def options(hint: Any) -> list[Any]:
    """The members of a union, without aliases and annotations. What cannot be resolved counts as `Any`."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return [option for argument in arguments for option in options(argument)]
    if origin in (Annotated, typing.Required, typing.NotRequired, typing.Final):
        return options(arguments[0])
    if origin is Literal:
        return [type(argument) for argument in arguments]
    for attribute in ("__value__", "__supertype__"):  # `type X = ...` and `NewType`
        if not isinstance(hint, type) and hasattr(hint, attribute):
            return options(getattr(hint, attribute))
    if hint is None:
        return [NoneType]
    return [hint if isinstance(origin or hint, type) and hint is not object else Any]


@lru_cache(maxsize=1024)
def field_hints(cls: type) -> dict[str, Any]:
    if issubclass(cls, BaseModel):
        return {name: field.annotation for name, field in cls.model_fields.items()}
    if dataclasses.is_dataclass(cls) or issubclass(cls, dict | tuple):  # also TypedDict and NamedTuple
        try:
            return typing.get_type_hints(cls)
        except NameError:
            return {}
    return {}


def matching(hints: list[Any], value: Any) -> list[Any]:
    """Those of `hints` that `value` is an instance of, whatever it holds."""
    return [option for hint in hints for option in options(hint) if _is_instance(value, option)]


def _is_instance(value: Any, option: Any) -> bool:
    cls = get_origin(option) or option
    if hasattr(cls, "__required_keys__"):
        return isinstance(value, dict)
    generic = getattr(cls, "__pydantic_generic_metadata__", {}).get("origin")
    # pydantic's markers, such as `AwareDatetime`, have no instances of their own.
    if cls is Any or cls in type(value).__mro__ or generic is type(value):
        return True
    if cls.__module__.startswith("pydantic") and cls.__init__ is object.__init__:
        return not isinstance(value, str | int | float)
    try:
        return isinstance(value, cls)
    except TypeError:  # a protocol
        return True


def item_hints(hints: list[Any], container: Any, step: str | int) -> list[Any]:
    """The hints for one field or item of `container`."""
    cls: type = type(container)
    if isinstance(container, BaseModel) or hasattr(cls, "__dataclass_fields__"):
        return [field_hints(cls).get(str(step), Any)]
    found = []
    for option in matching(hints, container):
        arguments, fields = get_args(option), field_hints(get_origin(option) or option)
        if fields:
            found.append(fields.get(step, Any) if isinstance(step, str) else [*fields.values()][step])
        elif isinstance(container, Mapping):
            found.append(arguments[1] if len(arguments) == 2 else Any)
        elif get_origin(option) is tuple and ... not in arguments:
            found += arguments[int(step) : int(step) + 1]
        else:
            found.append(arguments[0] if arguments else Any)
    return found or [Any]


def declared_classes(hint: Any) -> Iterator[type]:
    """The classes that `hint` mentions at any depth, with their loaded subclasses. Nothing is imported."""
    seen: dict[int, Any] = {}
    waiting = deque([hint])
    while waiting:
        for option in options(waiting.popleft()):
            if option is Any or id(option) in seen:
                continue
            seen[id(option)] = option
            waiting.extend(get_args(option))
            cls = get_origin(option) or option
            if cls.__module__ in ("builtins", "collections", "collections.abc"):
                continue
            yield cls
            waiting.extend([*field_hints(cls).values(), *type.__subclasses__(cls)])
            waiting.append(getattr(cls, "__pydantic_generic_metadata__", {}).get("origin"))
