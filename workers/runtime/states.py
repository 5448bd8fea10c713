"""A job's input, state and output on their way to and from Redis."""

from typing import Any, NamedTuple

from pydantic import BaseModel
from pydantic_core import to_json

from workyard.schemas import codec
from workyard.schemas.errors import FatalError, InvalidInput
from workyard.schemas.settings import Settings
from workyard.schemas.values import check_depth, check_size


class SavedState(NamedTuple):
    data: bytes
    state: BaseModel
    """The model as it reads back from `data`."""


def parse_input(saved: bytes, model: type[BaseModel], notes: list[str] | None = None) -> BaseModel:
    if codec.EXTRAS_KEY.encode() not in saved:
        return model.model_validate_json(saved)
    document, extras = codec.unpack(saved)
    extras = extras or {}
    if notes is not None:
        notes += extras.get("notes", ())
    if extras.get("mapping"):  # its values have not been validated yet, so they are restored first
        return codec.validate_given(model, codec.restore(document, document, extras, Any, notes), document)
    parsed: BaseModel = codec.restore(model.model_validate_json(to_json(document)), document, extras, model, notes)
    return parsed


def parse_state(saved: bytes, model: type[BaseModel], notes: list[str] | None = None) -> BaseModel:
    return codec.load_model(saved, model, notes)


def dump_state(state: BaseModel, model: type[BaseModel], settings: Settings, notes: list[str]) -> SavedState:
    """A checkpoint that could not be read again would strand its job, so it is read again now."""
    try:
        data, copy, changes = codec.dump_model(state, model, "The state")
    except InvalidInput as error:
        raise FatalError(f"The phase left its state invalid: {error}.", code="SCHEMA_VALIDATION_ERROR") from None
    _check_limits(data, "The state", settings)
    notes += changes
    return SavedState(data, copy)


def check_final_state(saved: bytes, state: BaseModel, notes: list[str]) -> None:
    """As the output, it is read without its extras."""
    if codec.EXTRAS_KEY.encode() in saved:
        notes += codec.left_out(state, codec.json_value(state, "The output"), "The output")


def dump_output(output: Any, settings: Settings, notes: list[str]) -> bytes:
    """An output is read as JSON, unless it comes from `codec.encode`, whose extras are then kept with it."""
    if not isinstance(output, codec.Encoded):
        try:
            document = codec.json_value(output, "The output")
            output = codec.Encoded(document, None, codec.left_out(output, document, "The output"))
        except InvalidInput as error:
            raise FatalError(error.message, code="SCHEMA_VALIDATION_ERROR") from None
    saved = codec.pack(output.value, output.extras)
    _check_limits(saved, "The output", settings)
    notes += output.notes
    return saved


def _check_limits(saved: bytes, what: str, settings: Settings) -> None:
    check_size(len(saved), what, settings, "max_state_bytes")
    if saved.count(b"[") + saved.count(b"{") > settings.max_json_depth:
        check_depth(codec.plain(saved), what, settings)
