"""Patches that put back what JSON loses, applied to a value after pydantic has read it.

A patch has the `path` of a part, the type that it `was` read as, and what it `is`, in the form of `tagged`.
`field` and `crc` identify the JSON that it belongs to, so it is never applied to what a migration has changed.
"""

import json
import zlib
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any

from pydantic import BaseModel, RootModel, TypeAdapter, ValidationError
from pydantic_core import PydanticCustomError, from_json, to_json

from workyard.schemas import tagged
from workyard.schemas.differences import ABSENT, Difference, Path, differences, parts, same, with_parts
from workyard.schemas.hints import declared_classes, item_hints, matching
from workyard.schemas.json_form import dotted, json_form

Patch = dict[str, Any]


@lru_cache(maxsize=1024)
def adapter_for(cls: Any) -> TypeAdapter[Any]:
    return TypeAdapter(cls)


def write(adapter: TypeAdapter[Any], value: Any) -> bytes:
    return adapter.serializer.to_json(value, by_alias=False, round_trip=True, warnings=False)


def read(adapter: TypeAdapter[Any], data: bytes | str) -> Any:
    return adapter.validator.validate_json(data, by_alias=False, by_name=True)


def find_patches(
    value: Any, copy: Any, document: Any, hint: Any, rewrite: Callable[[Any], Any] | None = None
) -> tuple[list[Patch], list[str]]:
    """What turns `copy`, which was read from `document`, into `value`, and a line for each part that stays changed.

    `rewrite` gives the document for a value and the copy read from it. With it, a change that a validator makes
    only once, such as trimming text that a phase assigned, is kept as the model's author meant it to be.
    """
    if not (changed := list(differences(value, copy))):
        return [], []
    patches, losses = [], []
    classes, crc, parts_of = _Classes(hint), cache(partial(_crc, document)), _remembered_parts()
    later = cache(lambda: _later_documents(copy, rewrite))
    for difference in changed:
        path, original, found = difference
        hints, owner = [hint], value
        for step in path[:-1]:
            hints, owner = item_hints(hints, owner, step), parts_of(owner)[step]
        hints = item_hints(hints, owner, path[-1]) if path else hints
        if type(original) is not type(found) and not matching(hints, original):
            if not (isinstance(original, str | int | float) and original == found):
                losses.append(_loss(difference, "was converted to its declared type"))
        elif _is_derived(owner, difference) or (
            type(original) is type(found)
            and _is_read(owner, path)
            and _is_settled(path, [document, *later()], parts_of)
        ):
            losses.append(_loss(difference, "was changed by its model's validation"))
        else:
            try:
                node = from_json(to_json(tagged.write(original, classes.write)))
                kept = same(original, tagged.read(node, classes.read))
            except Exception:  # users' serializers and validators run here
                kept = False
            if kept:
                field = _field_of(value, path, document)
                patches.append({"path": [*path], "was": _name(found), "is": node, "field": field, "crc": crc(field)})
            else:
                losses.append(_loss(difference, "cannot be stored as it is"))
    return patches, losses


def apply_patches(copy: Any, document: Any, patches: list[Patch], hint: Any) -> tuple[Any, list[str]]:
    """The patched value, and the paths of the patches that no longer fit."""
    classes, crc, skipped = _Classes(hint), cache(partial(_crc, document)), list[Patch]()

    def patched(part: Any, group: list[Patch], depth: int) -> Any:
        if len(group[0]["path"]) == depth:
            if group[0]["was"] == _name(part):
                return _restored(group[0], classes)
            skipped.extend(group)
            return part
        inside, by_step = parts(part) or {}, dict[Any, list[Patch]]()
        for patch in group:
            step = patch["path"][depth]
            (by_step.setdefault(step, []) if step in inside else skipped).append(patch)
        changes = {step: patched(inside[step], below, depth + 1) for step, below in by_step.items()}
        changes = {step: item for step, item in changes.items() if item is not inside[step]}
        return with_parts(part, changes) if changes else part

    fitting: list[Patch] = []
    for patch in patches:
        (fitting if patch["crc"] == crc(patch["field"]) else skipped).append(patch)
    return patched(copy, fitting, 0) if fitting else copy, [dotted(patch["path"]) for patch in skipped]


def _restored(patch: Patch, classes: "_Classes") -> Any:
    try:
        return tagged.read(patch["is"], classes.read)
    except (LookupError, ValueError) as error:
        why = PydanticCustomError("not_restored", "Cannot be restored: {why}", {"why": str(error)})
        raise ValidationError.from_exception_data(
            "stored value", [{"type": why, "loc": tuple(patch["path"]), "input": None}], hide_input=True
        ) from None


class _Classes:
    """Writes and reads instances of the classes that a hint declares, and of their loaded subclasses."""

    def __init__(self, hint: Any) -> None:
        self._declared = cache(lambda: set(declared_classes(hint)))

    def write(self, value: Any) -> dict[str, Any]:
        cls = type(value)
        node: dict[str, Any] = {"class": cls.__qualname__, "module": cls.__module__}
        if self._find(node) is not cls:
            raise LookupError(cls)
        adapter = adapter_for(cls)
        document = json_form(write(adapter, value), value)
        patches, _ = find_patches(value, read(adapter, to_json(document)), document, cls)
        return node | {"json": document, "patches": patches}

    def read(self, node: dict[str, Any]) -> Any:
        cls = self._find(node)
        return apply_patches(read(adapter_for(cls), to_json(node["json"])), node["json"], node["patches"], cls)[0]

    def _find(self, node: dict[str, Any]) -> Any:
        named = [cls for cls in self._declared() if cls.__qualname__ == node["class"]]
        # The module only breaks a tie, since a class may move, and a script is `__main__` in one process only.
        found = [cls for cls in named if cls.__module__ == node["module"]] or named
        if len(found) != 1:
            raise LookupError(f"this process has {len(found) or 'no'} matching classes named {node['class']}")
        return found[0]


def _remembered_parts() -> Callable[[Any], dict[Any, Any]]:
    """`parts`, computed once for a long list that many paths go through."""
    known: dict[int, dict[Any, Any]] = {}

    def parts_of(value: Any) -> dict[Any, Any]:
        if id(value) not in known:
            known[id(value)] = parts(value) or {}
        return known[id(value)]

    return parts_of


def _is_derived(owner: Any, difference: Difference) -> bool:
    """Whether it is a private attribute that the model computes whenever it is validated."""
    if not (difference.path and isinstance(owner, BaseModel)) or difference.copy is ABSENT:
        return False
    private = owner.__private_attributes__.get(str(difference.path[-1]))
    return private is not None and private.default_factory is None and not same(private.default, difference.copy)


def _is_read(owner: Any, path: Path) -> bool:
    """pydantic writes a dataclass's `init=False` field, and then ignores it."""
    field = getattr(owner, "__dataclass_fields__", {}).get(path[-1]) if path else None
    return field is None or bool(field.init)


def _later_documents(copy: Any, rewrite: Callable[[Any], Any] | None) -> list[Any]:
    if rewrite is None:
        return []
    try:
        second, copy = rewrite(copy)
        return [second, rewrite(copy)[0]]
    except Exception:  # a validator that refuses its own result has not settled
        return []


def _is_settled(path: Path, documents: list[Any], parts_of: Callable[[Any], dict[Any, Any]]) -> bool:
    """Whether the JSON at `path` changed when it was first read, and not when it was read again."""
    if len(documents) < 3:
        return False
    for step in path:
        if step != "root" or step in parts_of(documents[0]):
            documents = [parts_of(node).get(step, ABSENT) for node in documents]
    first, second, third = documents
    if isinstance(first, list) and isinstance(second, list) and sorted(map(repr, first)) == sorted(map(repr, second)):
        return False  # a set has no order
    return type(first) is type(second) and repr(first) != repr(second) == repr(third)


def _field_of(value: Any, path: Path, document: Any) -> str | None:
    """The key of `document` that a path lies under, or None for the whole of it."""
    if not (path and isinstance(path[0], str) and isinstance(document, dict)) or isinstance(value, RootModel):
        return None
    field = type(value).model_fields.get(path[0]) if isinstance(value, BaseModel) else None
    alias = field.serialization_alias if field else None
    return alias if alias and alias in document and path[0] not in document else path[0]


def _crc(document: Any, field: str | None) -> int | None:
    if field is not None and not (isinstance(document, dict) and field in document):
        return None
    return zlib.crc32(json.dumps(document if field is None else document[field], sort_keys=True).encode())


def _name(value: Any) -> str:
    return type(value).__name__


def _loss(difference: Difference, why: str) -> str:
    path, original, found = difference
    change = "" if type(original) is type(found) else f" ({_name(original)} comes back as {_name(found)})"
    return f"{dotted(path) or 'the value'} {why}{change}"
