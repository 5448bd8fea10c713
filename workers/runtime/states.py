"""A job's state and output on their way to and from Redis."""

import json
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import PydanticSerializationError, to_json

from workyard.schemas.errors import FatalError, describe_faults
from workyard.schemas.settings import Settings
from workyard.schemas.values import check_depth, check_size


def parse_input(saved: bytes, model: type[BaseModel]) -> BaseModel:
    return model.model_validate_json(saved)


def parse_state(saved: bytes, model: type[BaseModel]) -> BaseModel:
    state: BaseModel = model.model_validate_json(saved, by_alias=False, by_name=True)
    return state


def dump_state(state: BaseModel, model: type[BaseModel], settings: Settings, notes: list[str]) -> bytes:
    """A checkpoint that could not be read again would strand its job, so it is read again now."""
    try:
        saved = state.model_dump_json(by_alias=False, round_trip=True, warnings=False).encode()
        _check_limits(saved, "The state", settings)
        parse_state(saved, model)
    except (ValidationError, PydanticSerializationError) as error:
        why = describe_faults(error.errors()) if isinstance(error, ValidationError) else str(error)
        raise FatalError(f"The phase left its state invalid: {why}.", code="SCHEMA_VALIDATION_ERROR") from None
    return saved


def dump_output(output: Any, settings: Settings, notes: list[str]) -> bytes:
    try:
        saved = to_json(output, inf_nan_mode="null")
    except PydanticSerializationError as error:
        raise FatalError(f"The output is not JSON: {error}.", code="SCHEMA_VALIDATION_ERROR") from None
    _check_limits(saved, "The output", settings)
    return saved


def _check_limits(saved: bytes, what: str, settings: Settings) -> None:
    check_size(len(saved), what, settings, "max_state_bytes")
    if saved.count(b"[") + saved.count(b"{") > settings.max_json_depth:
        check_depth(json.loads(saved), what, settings)
