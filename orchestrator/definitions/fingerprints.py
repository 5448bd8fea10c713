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
    plain = [_shapes(part) if isinstance(part, type) else part for part in parts]
    return hashlib.sha256(dump(plain, sort_keys=True).encode()).hexdigest()[:12]


def field_names(model: type[BaseModel]) -> list[str]:
    """Its own fields and their aliases, and after a dot those of the models inside it."""
    names = set(model.model_fields)
    for schema in (_schema(model, by_alias) for by_alias in (False, True)):
        inner = schema.get("$defs", {})
        outer = inner.get(schema.get("$ref", "").rpartition("/")[2], schema)  # a model that holds itself
        names |= set(outer.get("properties", ()))
        names |= {f".{name}" for part in inner.values() for name in part.get("properties", ())}
    return sorted(names)


def _shapes(model: type[BaseModel]) -> list[Any]:
    """An input is stored by its aliases and a state by its names. A JSON Schema may also leave a field out."""
    return [sorted(model.model_fields), *(_shape(_schema(model, by_alias)) for by_alias in (False, True))]


@lru_cache(maxsize=256)
def _schema(model: type[BaseModel], by_alias: bool) -> dict[str, Any]:
    with warnings.catch_warnings(action="ignore"):  # about defaults that are not JSON
        return model.model_json_schema(by_alias=by_alias, schema_generator=_AnyType)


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
