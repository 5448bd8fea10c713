"""When two calls are the same call: their arguments as text that is equal in every process."""

import dataclasses
import hashlib
import json
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from workyard.schemas.values import lenient_json


def _plain(value: Any) -> Any:
    if hasattr(value, "get_secret_value"):  # the text is shown in errors and events
        return "secret " + hashlib.sha256(repr(value.get_secret_value()).encode(errors="replace")).hexdigest()[:16]
    if isinstance(value, set | frozenset):
        return sorted(value, key=canonical)
    if isinstance(value, BaseModel):
        return dict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "__next__"):  # reading it would use it up
        return f"<{type(value).__name__}>"
    return to_jsonable_python(value, bytes_mode="base64", fallback=lambda other: f"<{type(other).__name__}>")


_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), sort_keys=True, default=_plain).encode


def canonical(value: object) -> str:
    try:
        return _encode(value)
    except (TypeError, ValueError, RecursionError):  # keys that JSON lacks, or a cycle: the call itself refuses those
        return lenient_json(value)


def digest(*parts: str) -> str:
    return hashlib.blake2b("\n".join(parts).encode(errors="backslashreplace"), digest_size=12).hexdigest()
