"""Checks a job's input against its kind's JSON Schema and the limits on size."""

import base64
import json
import math
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from workyard.schemas import codec
from workyard.schemas.catalog import KindInfo
from workyard.schemas.differences import surely_same
from workyard.schemas.errors import InvalidInput, LimitExceeded, describe_faults
from workyard.schemas.json_form import describe_unwritable, json_form
from workyard.schemas.settings import Settings
from workyard.schemas.values import check_depth, check_size, dump, shorten


def checked_input(value: Any, kind: KindInfo, settings: Settings) -> tuple[dict[str, Any], str]:
    """The input as JSON values, and the text to store."""
    what = f'The input of "{kind.name}"'
    if isinstance(value, BaseModel):
        job_input, extras = _encode_model(value, what)
    elif value is None or isinstance(value, Mapping):
        job_input, extras = _encode_mapping(dict(value or {}), what, settings)
    else:
        job_input, extras = value, None
    if not isinstance(job_input, dict):
        raise InvalidInput(f"{what} must be a JSON object, not {type(job_input).__name__}.")
    check_depth(job_input, what, settings)
    data = codec.pack(job_input, extras)
    check_size(len(data) - _attachment_characters(job_input, settings), what, settings, "max_input_bytes")
    check_against_schema(job_input, kind.input_schema, what)
    return job_input, data.decode()


def _encode_model(value: BaseModel, what: str) -> tuple[Any, codec.Extras | None]:
    try:
        document = json_form(value.model_dump_json(by_alias=True, round_trip=True).encode(), value)
    except ValueError as error:
        raise InvalidInput(f"{what} is not JSON: {describe_unwritable(value, error)}.") from None
    try:
        copy = value.model_validate_json(to_json(document))
    except ValidationError as error:  # the worker's model may still accept it
        return document, {"notes": [f"{what} does not fit its own model as JSON: {describe_faults(error.errors())}."]}
    _, extras, notes = codec.extras_for(value, copy, document, type(value), what)
    return document, (extras or {}) | {"notes": notes} if notes else extras


def _encode_mapping(value: dict[str, Any], what: str, settings: Settings) -> tuple[Any, codec.Extras | None]:
    check_depth(value, what, settings)
    document = codec.json_value(value, what)
    if surely_same(value, document):
        return document, None
    _, extras, notes = codec.extras_for(value, document, document, Any, what)
    if notes:
        # Subclasses of JSON's own types, such as a `StrEnum`, are taken as those types.
        try:
            dump(value)
        except (TypeError, ValueError):
            raise InvalidInput(f"{notes[0]} Give JSON values, or an instance of the input's model.") from None
    return document, extras | {"mapping": True} if extras else None


def _attachment_characters(job_input: dict[str, Any], settings: Settings) -> int:
    """Check `attachments`, which have limits of their own, and return how much of the input they are."""
    listed = job_input.get("attachments")
    files = (
        [a for a in listed if isinstance(a, dict) and isinstance(a.get("data"), str)]
        if isinstance(listed, list)
        else []
    )
    if len(files) > settings.max_attachments:
        limit = settings.max_attachments
        raise LimitExceeded(f"{len(files)} attachments are over the limit of {limit} (WORKYARD_MAX_ATTACHMENTS).")
    for file in files:
        what = f"The attachment {shorten(repr(file.get('name')), 80)}"
        try:
            size = len(base64.b64decode(file["data"], validate=True))
        except ValueError:
            raise InvalidInput(f"{what} is not base64.") from None
        check_size(size, what, settings, "max_attachment_bytes")
    return sum(len(file["data"]) for file in files)


def check_against_schema(value: Any, schema: dict[str, Any], what: str) -> None:
    from jsonschema.exceptions import best_match

    try:
        fault = best_match(_validator(dump(schema)).iter_errors(value))
    except re.error:  # pydantic and MCP servers read patterns that Python's `re` cannot, and they check again
        return
    if fault:
        path = ".".join(map(str, fault.absolute_path))
        message = fault.message.replace(repr(fault.instance), shorten(repr(fault.instance), 60))
        if fault.validator == "type" and isinstance(fault.instance, float) and not math.isfinite(fault.instance):
            message += "; it is not JSON, so only a field for floats takes it"
        if fault.validator == "additionalProperties" and isinstance(fault.schema, dict):
            message += f"; the fields are {', '.join(fault.schema.get('properties', ())) or 'none'}"
        raise InvalidInput(
            f"{what} is wrong{f' at {shorten(repr(path), 100)}' if path else ''}: {shorten(message, 400)}."
        )


@lru_cache(maxsize=256)
def _validator(schema: str) -> Any:
    from jsonschema import Draft202012Validator, exceptions, validators
    from referencing import Registry

    def multiple_of(validator: Any, step: Any, instance: Any, within: Any) -> Any:
        if isinstance(instance, float) and not math.isfinite(instance):  # the library's own check raises
            return [exceptions.ValidationError(f"{instance} is not a multiple of {step}")]
        return Draft202012Validator.VALIDATORS["multipleOf"](validator, step, instance, within)

    extend: Any = validators.extend
    # An empty registry, since the default one would fetch a `$ref` from the network.
    return extend(Draft202012Validator, {"multipleOf": multiple_of})(json.loads(schema), registry=Registry())
