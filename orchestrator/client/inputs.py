"""Checks a job's input against its kind's JSON Schema and the limits on size."""

import base64
import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from pydantic import BaseModel

from workyard.schemas.catalog import KindInfo
from workyard.schemas.errors import InvalidInput, LimitExceeded
from workyard.schemas.settings import Settings
from workyard.schemas.values import check_size, dump, shorten, strict_json


def checked_input(value: Any, kind: KindInfo, settings: Settings) -> tuple[dict[str, Any], str]:
    what = f'The input of "{kind.name}"'
    if isinstance(value, BaseModel):
        value = value.model_dump(mode="json", by_alias=True, round_trip=True)
    if value is not None and not isinstance(value, Mapping):
        raise InvalidInput(f"{what} must be a JSON object, not {type(value).__name__}.")
    text = strict_json(dict(value or {}), what, settings)
    job_input = json.loads(text)
    check_size(len(text.encode()) - _attachment_characters(job_input, settings), what, settings, "max_input_bytes")
    check_against_schema(job_input, kind.input_schema, what)
    return job_input, text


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

    if fault := best_match(_validator(dump(schema)).iter_errors(value)):
        path = ".".join(map(str, fault.absolute_path))
        message = fault.message.replace(repr(fault.instance), shorten(repr(fault.instance), 60))
        if fault.validator == "additionalProperties" and isinstance(fault.schema, dict):
            message += f"; the fields are {', '.join(fault.schema.get('properties', ())) or 'none'}"
        raise InvalidInput(
            f"{what} is wrong{f' at {shorten(repr(path), 100)}' if path else ''}: {shorten(message, 400)}."
        )


@lru_cache(maxsize=256)
def _validator(schema: str) -> Any:
    from jsonschema import Draft202012Validator
    from referencing import Registry

    # An empty registry, since the default one would fetch a `$ref` from the network.
    return Draft202012Validator(json.loads(schema), registry=Registry())
