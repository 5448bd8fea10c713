"""A value's JSON form with inf and nan kept, and the place of whatever has no JSON form."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import BaseModel, RootModel
from pydantic_core import from_json, to_json

from workyard.schemas.differences import ABSENT, Path, parts
from workyard.schemas.values import shorten


def json_form(data: bytes, value: Any) -> Any:
    """Parse the `data` that pydantic wrote for `value`, and put back the inf and nan that it wrote as null."""
    document = from_json(data)
    return _with_infinities(document, value) if b"null" in data else document


def _with_infinities(node: Any, value: Any) -> Any:
    while isinstance(value, RootModel):
        value = value.root
    if node is None:
        return float(value) if isinstance(value, float) and not math.isfinite(value) else None
    if isinstance(node, list):
        items = list(value) if isinstance(value, set | frozenset) else list((parts(value) or {}).values())
        return list(map(_with_infinities, node, items)) if len(items) == len(node) else node
    if not isinstance(node, dict):
        return node
    inside = parts(value) or {}
    if isinstance(value, dict) and len(value) == len(node) and inside.keys() != node.keys():
        inside = dict(zip(node, value.values(), strict=True))
    elif isinstance(value, BaseModel):
        model = type(value)
        inside |= {name: getattr(value, name) for name in model.model_computed_fields if node.get(name, 0) is None}
        for name, field in model.model_fields.items():
            if name not in node and field.serialization_alias:
                inside[field.serialization_alias] = inside[name]
    return {key: _with_infinities(item, inside.get(key)) for key, item in node.items()}


def dotted(path: Iterable[str | int]) -> str:
    return shorten(".".join(map(str, path)), 200)


def describe_unwritable(value: Any, error: Exception) -> str:
    """Name the field that `error` is about, which pydantic's serializer does not."""
    path: Path = ()
    within = {id(value)}
    while step := next(_unwritable_parts(value), None):
        path, value = (*path, step[0]), step[1]
        if id(value) in within:
            return f"{dotted(path)}: it contains itself"
        within.add(id(value))
        if len(path) > 100:
            return f"{dotted(path[:3])}: it is nested too deeply"
    why = "the number has too many digits" if type(value) is int else shorten(str(error), 300).rstrip(".")
    if "surrogates not allowed" in why:
        why = "the text is not valid Unicode"
    return f"{dotted(path)}: {why}" if path else why


def _unwritable_parts(value: Any) -> Iterator[tuple[Any, Any]]:
    inside = parts(value) or {}
    if isinstance(value, BaseModel):
        hidden = {name for name, field in type(value).model_fields.items() if field.exclude}
        hidden |= value.__private_attributes__.keys()
        # Each field is written by its model, which may have a serializer for it.
        return ((name, item) for name, item in inside.items() if name not in hidden and not _is_writable(value, name))
    return ((step, item) for step, item in inside.items() if item is not ABSENT and not _is_writable(item))


def _is_writable(value: Any, field: str | None = None) -> bool:
    try:
        from_json(to_json(value, include={field} if field and not isinstance(value, RootModel) else None))
    except ValueError:
        return False
    return True
