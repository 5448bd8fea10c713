"""Python's standard types as JSON that keeps the type: `(1, 2)` is `["tuple", 1, 2]`."""

import base64
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from pathlib import PosixPath, PurePosixPath
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from pydantic import Secret, SecretBytes, SecretStr

Convert = Callable[[Any], Any]

_TEXTS = (Decimal, Fraction, UUID, PosixPath, PurePosixPath, complex)
_COLLECTIONS = (list, tuple, set, frozenset)
_MAPPINGS = (dict, OrderedDict, Counter)
_SECRETS = (SecretStr, SecretBytes, Secret)
_FACTORIES = (None, list, dict, set, int, float, str)
_OTHERS = (bytes, bytearray, date, datetime, time, timedelta, deque, defaultdict)
_TYPES: dict[str, Any] = {cls.__name__: cls for cls in (*_TEXTS, *_COLLECTIONS, *_MAPPINGS, *_SECRETS, *_OTHERS)}


def write(value: Any, other: Convert) -> Any:
    """`other` writes an instance of any other class, as a JSON object."""
    cls = type(value)
    if value is None or cls in (str, int, float, bool):
        return value
    if _TYPES.get(cls.__name__) is not cls:
        return other(value)
    return [cls.__name__, *(write(part, other) for part in _parts(value))]


def _parts(value: Any) -> list[Any]:
    cls = type(value)
    if cls in _TEXTS or cls is date:
        return [str(value)]
    if cls in _COLLECTIONS:
        return list(value)
    if cls in _SECRETS:
        return [value.get_secret_value()]
    if cls in (bytes, bytearray):
        return [base64.b64encode(value).decode()]
    if cls in (datetime, time):
        return [value.isoformat(), getattr(value.tzinfo, "key", None), value.fold]
    if cls is timedelta:
        return [value.days, value.seconds, value.microseconds]
    if cls is deque:
        return [value.maxlen, *value]
    pairs = [part for pair in value.items() for part in pair]
    return [_FACTORIES.index(value.default_factory), *pairs] if cls is defaultdict else pairs


def read(node: Any, other: Convert) -> Any:
    if isinstance(node, dict):
        return other(node)
    if not isinstance(node, list):
        return node
    cls, parts = _TYPES[node[0]], [read(part, other) for part in node[1:]]
    if cls in _COLLECTIONS:
        return cls(parts)
    if cls in _MAPPINGS:
        return cls(_paired(parts))
    if cls in (bytes, bytearray):
        return cls(base64.b64decode(parts[0]))
    if cls is date:
        return date.fromisoformat(parts[0])
    if cls in (datetime, time):
        moment = cls.fromisoformat(parts[0]).replace(fold=parts[2])
        return moment.replace(tzinfo=ZoneInfo(parts[1])) if parts[1] else moment
    if cls is deque:
        return deque(parts[1:], parts[0])
    if cls is defaultdict:
        return defaultdict(_FACTORIES[parts[0]], _paired(parts[1:]))
    return cls(*parts)


def _paired(parts: list[Any]) -> dict[Any, Any]:
    return dict(zip(parts[::2], parts[1::2], strict=True))
