"""Users' values on their way to and from Redis. Each comes back equal, or the part that does not is named.

A value is stored as the JSON that pydantic writes for it, with `Infinity` and `NaN` allowed. It is read back at
once and compared. Whatever the JSON lost is stored beside it as `extras`.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import from_json, to_json

from workyard.schemas.differences import Path, parts, surely_same
from workyard.schemas.errors import InvalidInput, describe_faults
from workyard.schemas.json_form import describe_unwritable, dotted, json_form
from workyard.schemas.patches import adapter_for, apply_patches, find_patches, read, write

EXTRAS_KEY = "$workyard"
MAX_NAMED = 5

Extras = dict[str, Any]
Model = TypeVar("Model", bound=BaseModel)


class Encoded(NamedTuple):
    value: Any
    """JSON values, among which a float may be inf or nan."""
    extras: Extras | None = None
    """JSON values too. They may hold secrets, so they are never shown."""
    notes: tuple[str, ...] = ()
    """What will not come back equal."""


def json_value(value: Any, what: str) -> Any:
    """The JSON form of a value that will only ever be read as JSON. Raises `InvalidInput`."""
    try:
        return json_form(to_json(value), value)
    except ValueError as error:
        raise InvalidInput(f"{what} is not JSON: {describe_unwritable(value, error)}.") from None


def left_out(value: Any, document: Any, what: str) -> tuple[str, ...]:
    """Notes on subclasses' fields that the value's `document` lacks. pydantic writes only the declared class's."""

    def missing(whole: Any, written: Any, path: Path) -> Iterator[str]:
        if isinstance(whole, dict | list) and type(whole) is type(written) and whole != written:
            inside = parts(written) or {}
            for step, item in (parts(whole) or {}).items():
                yield from missing(item, inside[step], (*path, step)) if step in inside else [dotted((*path, step))]

    with suppress(ValueError):  # a subclass's field may have no JSON form
        fields = missing(from_json(to_json(value, polymorphic_serialization=True)), document, ())
        return _notes(what, [f"{name} is left out, since only a subclass declares it" for name in fields])
    return ()


def encode(value: Any, adapter: TypeAdapter[Any], what: str, *, exact: bool = False) -> Encoded:
    """Raises `InvalidInput` for a value with no JSON form, and with `exact` for one that would need a note."""
    try:
        document = json_form(adapter.dump_json(value, warnings=False), value)
    except ValueError as error:
        raise InvalidInput(f"{what} is not JSON: {describe_unwritable(value, error)}.") from None
    extras: Extras = {}
    try:
        try:
            copy = read(adapter, to_json(document))
        except ValidationError:  # the JSON for people has aliases and computed fields
            extras["json"] = json_form(write(adapter, value), value)
            copy = read(adapter, to_json(extras["json"]))
    except Exception as error:  # users' validators run here
        extras, losses = {"unreadable": True}, [f"it cannot be read back, so it stays JSON ({_why(error)})"]
    else:
        patches, losses = find_patches(value, copy, extras.get("json", document), _hint(adapter))
        extras |= {"patches": patches} if patches else {}
    notes = _notes(what, losses)
    if exact and notes:
        raise InvalidInput(notes[0])
    return Encoded(document, extras or None, notes)


def decode(value: Any, extras: Extras | None, adapter: TypeAdapter[Any]) -> Any:
    """The inverse of `encode`. Raises `ValidationError` if the value no longer fits the type."""
    extras = extras or {}
    if extras.get("unreadable"):
        return value
    document = extras.get("json", value)
    return restore(read(adapter, to_json(document)), document, extras, _hint(adapter))


def extras_for(value: Any, copy: Any, document: Any, hint: Any, what: str) -> Encoded:
    """For a caller that reads `copy` from `document` in its own way. `restore` then turns `copy` into `value`."""
    patches, losses = find_patches(value, copy, document, hint)
    return Encoded(document, {"patches": patches} if patches else None, _notes(what, losses))


def restore(copy: Any, document: Any, extras: Extras | None, hint: Any, notes: list[str] | None = None) -> Any:
    if not (extras and extras.get("patches")):
        return copy
    value, skipped = apply_patches(copy, document, extras["patches"], hint)
    if skipped and notes is not None:
        names = ", ".join(skipped[:MAX_NAMED])
        notes.append(f"The definition or a migration changed {names}, so only what its JSON holds was kept.")
    return value


def validate_given(model: type[Model], given: Mapping[str, Any], document: dict[str, Any]) -> Model:
    """Validate Python values as they are. One that fits only as JSON, such as a UUID for a `str`, is taken so."""
    try:
        return model.model_validate(given, strict=False)
    except ValidationError as error:
        misfits = {fault["loc"][0] for fault in error.errors() if fault["loc"]}
    with suppress(ValidationError):
        mixed = {name: document.get(name, item) if name in misfits else item for name, item in given.items()}
        return model.model_validate(mixed, strict=False)
    return model.model_validate_json(to_json(document))


def dump_model(value: BaseModel, model: type[Model], what: str) -> tuple[bytes, Model, tuple[str, ...]]:
    """The bytes to store, the model that they read back as, and notes. Raises `InvalidInput` with the fault alone."""
    adapter = adapter_for(model)
    try:
        data = write(adapter if type(value) is model else adapter_for(type(value)), value)
    except ValueError as error:
        raise InvalidInput(describe_unwritable(value, error)) from None
    with suppress(Exception):  # it may be an inf, written as null, that a validator refuses
        copy = read(adapter, data)
        if surely_same(value, copy) and not _may_have_extras(data):
            return data, copy, ()

    def rewrite(source: Any, written: bytes | None = None) -> tuple[Any, Any]:
        form = json_form(written or write(adapter, source), source)
        return form, read(adapter, to_json(form))

    try:
        document, copy = rewrite(value, data)
    except ValidationError as error:
        raise InvalidInput(_why(error)) from None
    except ValueError as error:
        raise InvalidInput(describe_unwritable(value, error)) from None
    patches, losses = find_patches(value, copy, document, model, rewrite)
    extras = {"patches": patches} if patches else None
    return pack(document, extras), restore(copy, document, extras, model), _notes(what, losses)


def load_model(stored: bytes | str, model: type[Model], notes: list[str] | None = None) -> Model:
    """The inverse of `dump_model`. Raises `ValidationError` if what is stored no longer fits the model."""
    adapter = adapter_for(model)
    loaded: Model
    if _may_have_extras(stored):
        document, extras = unpack(stored)
        loaded = restore(read(adapter, to_json(document)), document, extras, model, notes)
    else:
        loaded = read(adapter, stored)
    return loaded


def pack(value: Any, extras: Extras | None = None) -> bytes:
    """One JSON text. The extras are the last key of an object, and any other value is moved inside them."""
    if not (extras or (isinstance(value, dict) and EXTRAS_KEY in value)):
        return to_json(value)
    if isinstance(value, dict) and EXTRAS_KEY not in value:
        return to_json(value | {EXTRAS_KEY: extras})
    return to_json({EXTRAS_KEY: (extras or {}) | {"value": value}})


def unpack(stored: bytes | str) -> tuple[Any, Extras | None]:
    value = json.loads(stored)
    if not (isinstance(value, dict) and isinstance(value.get(EXTRAS_KEY), dict)):
        return value, None
    extras = value.pop(EXTRAS_KEY)
    return extras.pop("value", value), extras or None


def plain(stored: bytes | str) -> Any:
    """The JSON value that users see for a stored input, state or output."""
    return unpack(stored)[0]


def _may_have_extras(stored: bytes | str) -> bool:
    return EXTRAS_KEY in stored if isinstance(stored, str) else EXTRAS_KEY.encode() in stored


def _hint(adapter: TypeAdapter[Any]) -> Any:
    return adapter._type  # noqa: SLF001 (pydantic has no public name for it)


def _why(error: Exception) -> str:
    return describe_faults(error.errors()) if isinstance(error, ValidationError) else type(error).__name__


def _notes(what: str, losses: list[str]) -> tuple[str, ...]:
    more = f"; and {len(losses) - MAX_NAMED:,} more" if len(losses) > MAX_NAMED else ""
    return (f"{what} does not come back equal: {'; '.join(losses[:MAX_NAMED])}{more}.",) if losses else ()
