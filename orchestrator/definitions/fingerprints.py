"""What tells two definitions of a kind apart: all that a stored job depends on, and none of their prose or defaults."""

import hashlib
import warnings
from functools import lru_cache
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from workyard.schemas.values import dump

_SHAPING = ("type", "format", "$ref", "items", "prefixItems", "anyOf", "oneOf", "allOf", "additionalProperties")


class _AnyType(GenerateJsonSchema):
    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> dict[str, Any]:
        return {}  # only an input must have a JSON Schema, not a state


def fingerprint(*parts: Any) -> str:
    plain = [_shape(_schema(part)) if isinstance(part, type) else part for part in parts]
    return hashlib.sha256(dump(plain, sort_keys=True).encode()).hexdigest()[:12]


def field_names(model: type[BaseModel]) -> list[str]:
    """At every depth."""
    schema = _schema(model)
    return sorted({name for part in (schema, *schema.get("$defs", {}).values()) for name in part.get("properties", ())})


@lru_cache(maxsize=256)
def _schema(model: type[BaseModel]) -> dict[str, Any]:
    with warnings.catch_warnings(action="ignore"):  # about defaults that are not JSON
        return model.model_json_schema(schema_generator=_AnyType)


def _shape(schema: Any) -> Any:
    if isinstance(schema, list):
        return list(map(_shape, schema))
    if not isinstance(schema, dict):
        return schema
    named = {
        part: {name: _shape(item) for name, item in schema[part].items()}
        for part in ("properties", "$defs")
        if part in schema
    }
    choices = {"enum": sorted(map(repr, schema["enum"]))} if "enum" in schema else {}
    return {word: _shape(schema[word]) for word in _SHAPING if word in schema} | named | choices
