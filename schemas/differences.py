"""Finds where a value differs from its copy. It is stricter than `==`, which overlooks types and time zones."""

import copy
import dataclasses
import marshal
import operator
from collections import deque
from collections.abc import Callable, Iterator
from datetime import datetime, time
from decimal import Decimal
from functools import lru_cache
from types import NoneType
from typing import Any, NamedTuple, get_args, get_origin

from pydantic import BaseModel

from workyard.schemas.hints import field_hints, options

Path = tuple[str | int, ...]
Check = Callable[[Any, Any], bool]
ABSENT: Any = object()
"""Stands for an attribute that is not set."""

_SCALARS = (str, int, bool, NoneType)


class Difference(NamedTuple):
    path: Path
    original: Any
    copy: Any


def parts(value: Any) -> dict[Any, Any] | None:
    """What a container holds, by the steps of a path: names, text keys, and otherwise positions."""
    if isinstance(value, BaseModel):
        fields = {name: value.__dict__.get(name, ABSENT) for name in field_hints(type(value))}
        private = value.__pydantic_private__ or {}
        unset = dict.fromkeys(value.__private_attributes__, ABSENT)
        return (value.__pydantic_extra__ or {}) | fields | unset | private
    if isinstance(value, dict):
        return {key if type(key) is str else n: item for n, (key, item) in enumerate(value.items())}
    if isinstance(value, list | tuple | deque):
        return dict(enumerate(value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name, ABSENT) for field in dataclasses.fields(value)}
    return None


def with_parts(value: Any, changes: dict[Any, Any]) -> Any:
    """A changed copy, since `value` may be frozen, or a default that other instances share."""
    if isinstance(value, tuple):
        items = [changes.get(n, item) for n, item in enumerate(value)]
        return getattr(value, "_make", type(value))(items)
    value = copy.copy(value)
    keys = list(value) if isinstance(value, dict) else []
    for step, item in changes.items():
        if isinstance(value, BaseModel):
            private, field = step in value.__private_attributes__, step in field_hints(type(value))
            home: Any = value.__pydantic_private__ if private else value.__dict__ if field else value.__pydantic_extra__
            home[step] = item
        elif isinstance(value, dict | list | deque):
            value[keys[step] if keys and isinstance(step, int) else step] = item
        else:
            object.__setattr__(value, step, item)
    return value


def same(a: Any, b: Any) -> bool:
    return a is b or next(differences(a, b), None) is None


def differences(a: Any, b: Any, path: Path = (), within: tuple[int, ...] = ()) -> Iterator[Difference]:
    cls = type(a)
    if a is b or id(a) in within or isinstance(a, Iterator):  # an iterator was used up by writing it
        return
    if cls is not type(b):
        yield Difference(path, a, b)
    elif cls in (list, dict) and _same_builtins(a, b):
        return
    elif (ours := parts(a)) is None:
        if not _same_leaves(a, b):
            yield Difference(path, a, b)
    elif (theirs := parts(b) or {}).keys() != ours.keys() or not _same_shape(a, b):
        yield Difference(path, a, b)
    else:
        within = (*within, id(a))
        for step, item in ours.items():
            other = theirs[step]
            if type(item) not in _SCALARS or type(item) is not type(other) or item != other:
                yield from differences(item, other, (*path, step), within)


def _same_builtins(a: Any, b: Any) -> bool:
    """Compares types and values at the speed of C. The bytes are never stored or loaded."""
    try:
        return marshal.dumps(a, 2) == marshal.dumps(b, 2)
    except ValueError:
        return False


def _same_shape(a: Any, b: Any) -> bool:
    if isinstance(a, dict):
        return getattr(a, "default_factory", None) == getattr(b, "default_factory", None) and same([*a], [*b])
    return not isinstance(a, deque) or a.maxlen == b.maxlen


def _same_leaves(a: Any, b: Any) -> bool:
    if isinstance(a, float | Decimal | complex):
        return repr(a) == repr(b)
    if isinstance(a, datetime | time):
        naive = a.replace(tzinfo=None) == b.replace(tzinfo=None)
        return naive and a.fold == b.fold and a.utcoffset() == b.utcoffset() and _zone(a) == _zone(b)
    if isinstance(a, set | frozenset):
        members = {member: member for member in b}
        odd = [member for member in b if member not in a]  # nan, which is not equal to itself
        return len(a) == len(b) and all(
            same(member, members[member]) if member in members else any(same(member, other) for other in odd)
            for member in a
        )
    if not any("__eq__" in vars(cls) for cls in type(a).__mro__[:-1]):
        return not hasattr(a, "__dict__") or _same_attributes(vars(a), vars(b))
    try:
        return bool(a == b)
    except (TypeError, ValueError):  # an array
        return repr(a) == repr(b)


def _same_attributes(a: dict[str, Any], b: dict[str, Any]) -> bool:
    try:
        return same(a, b)
    except RecursionError:
        return False


def _zone(moment: datetime | time) -> object:
    """None for a fixed offset."""
    zone = moment.tzinfo
    return getattr(zone, "key", None) or (zone if zone and zone.utcoffset(None) is None else None)


def surely_same(a: Any, b: Any) -> bool:
    """A quick test for the common case. After False, `differences` has the last word."""
    if type(a) is not type(b):
        return False
    if not isinstance(a, BaseModel):
        return _same_builtins(a, b)
    if a.__pydantic_private__ or a.__pydantic_extra__ or b.__pydantic_private__ or b.__pydantic_extra__:
        return False
    ours, theirs = a.__dict__, b.__dict__
    try:
        for name, check in _checks(type(a)):
            if not check(ours[name], theirs[name]):
                return False
    except (KeyError, TypeError, ValueError):  # a field is unset, or holds what its hint does not allow
        return False
    return True


@lru_cache(maxsize=1024)
def _checks(model: type) -> list[tuple[str, Check]]:
    return [(name, _check_for(hint)) for name, hint in field_hints(model).items()]


def _check_for(hint: Any) -> Check:
    if _is_simple(hint):
        # A `defaultdict` equals the plain dict that it is read back as.
        return (lambda a, b: type(a) is type(b) and a == b) if any(map(get_origin, options(hint))) else operator.eq
    if get_origin(hint) is list and all(map(_is_flat_model, get_args(hint))):
        return lambda a, b: [*map(type, a)] == [*map(type, b)] and [*map(vars, a)] == [*map(vars, b)]
    return lambda a, b: surely_same(a, b) or same(a, b)


def _is_simple(hint: Any, depth: int = 8) -> bool:
    """Whether `==` is enough. It is not for a union such as `int | float`, since 1 equals 1.0."""
    members = [option for option in options(hint) if option is not NoneType]
    if len(set(map(id, members))) != 1 or not depth:
        return False
    if get_origin(members[0]) in (list, dict) and get_args(members[0]):
        return all(_is_simple(argument, depth - 1) for argument in get_args(members[0]))
    return members[0] in (str, int, bool, float)


def _is_flat_model(hint: Any) -> bool:
    if not (isinstance(hint, type) and issubclass(hint, BaseModel)):
        return False
    hidden = hint.__private_attributes__ or hint.model_config.get("extra") == "allow"
    return not hidden and all(map(_is_simple, field_hints(hint).values()))
