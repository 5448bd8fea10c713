"""When two calls are the same call: their arguments as text that is equal in every process."""

import dataclasses
import functools
import hashlib
import inspect
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import date
from decimal import Decimal
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from workyard.schemas.values import lenient_json


def _plain(value: Any) -> Any:
    if hasattr(value, "get_secret_value"):  # the text is shown in errors and events
        return "secret " + hashlib.sha256(repr(value.get_secret_value()).encode(errors="replace")).hexdigest()[:16]
    if isinstance(value, set | frozenset):
        return sorted(value, key=canonical)
    if isinstance(value, BaseModel | Mapping):
        return dict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "__next__"):  # reading it would use it up
        return f"<{type(value).__name__}>"
    return to_jsonable_python(value, bytes_mode="base64", fallback=_opaque)


def _opaque(value: Any) -> str:
    """An object with no JSON form is known by its bytes, or by its public text and numbers, such as a row's id."""
    if inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value):
        return f"<{getattr(value, '__qualname__', value.__name__)}>"
    with suppress(TypeError, ValueError):
        return f"<{type(value).__name__} {hashlib.blake2b(memoryview(value).tobytes(), digest_size=8).hexdigest()}>"
    slots = {name: getattr(value, name, None) for name in getattr(type(value), "__slots__", ())}
    public = {
        name: item
        for name, item in (slots | getattr(value, "__dict__", {})).items()
        if not name.startswith("_") and isinstance(item, str | int | UUID | Decimal | date | PurePath)
    }
    return f"<{type(value).__name__} {digest(canonical(public))[:16]}>" if public else f"<{type(value).__name__}>"


_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), sort_keys=True, default=_plain).encode


def canonical(value: object) -> str:
    try:
        return _encode(value)
    except (TypeError, ValueError, RecursionError):  # keys that JSON lacks, or a cycle: the call itself refuses those
        return lenient_json(value)


def digest(*parts: str) -> str:
    return hashlib.blake2b("\n".join(parts).encode(errors="backslashreplace"), digest_size=12).hexdigest()


def bound_values(function: Callable[..., Any]) -> list[str]:
    """What a function brings along, as `partial(charge, user)`, `user.charge` and `lambda: charge(user)` all do.

    Each is a digest, since it may be a secret that the phase never meant to pass.
    """
    values: list[Any] = []
    if isinstance(function, functools.partial):
        values = [function.func, *function.args, function.keywords, *bound_values(function.func)]
    elif inspect.isfunction(function):
        code = function.__code__
        if function.__name__ == "<lambda>":  # it has no name, so what it says stands for one
            values.append([code.co_names, [c for c in code.co_consts if not inspect.iscode(c)]])
        values += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # it has no value yet
                values.append(cell.cell_contents)
    elif inspect.ismethod(function):
        values = [function.__self__]
    elif not (inspect.isroutine(function) or inspect.isclass(function)):
        values = [function]
    return [digest(canonical(value))[:8] for value in values]
