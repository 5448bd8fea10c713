"""A tool function's parameters and return hint, by which its arguments and results are checked and stored."""

import inspect
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from workyard.schemas import codec
from workyard.schemas.differences import surely_same
from workyard.schemas.errors import DefinitionError, InvalidInput, ToolError, describe_faults
from workyard.schemas.values import dump
from workyard.toolbox.context import ToolContext

Arguments = dict[str, Any]


@dataclass(frozen=True)
class BoundCall:
    """A tool with arguments that have been validated."""

    values: Arguments
    normalised: Arguments
    """As JSON, with defaults filled in."""
    function: Callable[[ToolContext], Any]
    is_async: bool = False
    """May return a coroutine."""


class Signature:
    def __init__(self, function: Callable[..., Any], name: str) -> None:
        hints = typing.get_type_hints(function, include_extras=True)
        self._function, self._name = function, name
        self._context_name, fields = _parameters(function, hints, name)
        self.names = list(fields)
        """The parameters in order, without the context."""
        # Fields are numbered and the names are aliases, as a parameter may be called `json`, `copy` or `_id`.
        self.model: type[BaseModel] = create_model(
            name, __config__=ConfigDict(extra="forbid"), **{f"p{n}": f for n, f in enumerate(fields.values())}
        )
        self.returns: TypeAdapter[Any] = TypeAdapter(hints.get("return", Any))
        by_name = dict(zip(fields, (field.annotation for field in self.model.model_fields.values()), strict=True))
        self._hint = typing.cast(Any, typing.TypedDict)("Arguments", by_name)

    def encode_arguments(self, args: Arguments, document: Arguments) -> codec.Encoded:
        if surely_same(args, document):
            return codec.Encoded(document)
        try:
            copy = self._values(self.model.model_validate_json(dump(document)))
            wanted = self._values(codec.validate_given(self.model, args, document))
        except ValidationError:  # `bind` refuses them
            return codec.Encoded(document)
        wanted, copy = ({name: values[name] for name in args} for values in (wanted, copy))
        return codec.extras_for(wanted, copy, document, self._hint, f'An argument of tool "{self._name}"')

    def bind(self, args: Arguments, extras: codec.Extras | None = None) -> BoundCall:
        try:
            parsed = self.model.model_validate_json(dump(args))
            values = codec.restore(self._values(parsed), args, extras, self._hint)
        except ValidationError as error:
            message = f'Bad arguments for tool "{self._name}": {describe_faults(error.errors())}.'
            raise ToolError(message, code="INVALID_ARGUMENTS") from None
        normalised = _normalised(parsed.model_dump(by_alias=True, warnings=False))
        if extras:
            normalised[codec.EXTRAS_KEY] = [[patch["path"], patch["is"]] for patch in extras["patches"]]
        context = self._context_name
        return BoundCall(
            values,
            normalised,
            lambda ctx: self._function(**values, **({context: ctx} if context else {})),
            inspect.iscoroutinefunction(self._function),
        )

    def check_result(self, value: Any) -> Any:
        return self.encode_result(value).value

    def encode_result(self, value: Any) -> codec.Encoded:
        try:
            return codec.encode(self.returns.validate_python(value), self.returns, f'The result of tool "{self._name}"')
        except ValidationError as error:
            raise self._bad_result(error) from None
        except InvalidInput as error:
            raise ToolError(error.message, code="INVALID_RESULT") from None

    def decode_result(self, value: Any, extras: codec.Extras | None) -> Any:
        try:
            return codec.decode(value, extras, self.returns)
        except ValidationError as error:
            raise self._bad_result(error) from None

    def _bad_result(self, error: ValidationError) -> ToolError:
        message = f'Tool "{self._name}" returned a bad result: {describe_faults(error.errors())}.'
        return ToolError(message, code="INVALID_RESULT")

    def _values(self, parsed: BaseModel) -> Arguments:
        return {parameter: getattr(parsed, f"p{n}") for n, parameter in enumerate(self.names)}


def _normalised(value: Any) -> Any:
    """JSON that is equal just when the values are: pydantic's own masks secrets, and has sets in any order."""
    if hasattr(value, "get_secret_value"):
        return _normalised(value.get_secret_value())
    if isinstance(value, dict):
        return {str(name): _normalised(item) for name, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(_normalised, value), key=dump)
    if isinstance(value, list | tuple):
        return [_normalised(item) for item in value]
    return to_jsonable_python(value, inf_nan_mode="strings", fallback=repr)


def _parameters(function: Callable[..., Any], hints: dict[str, Any], tool: str) -> tuple[str | None, dict[str, Any]]:
    context_name, fields = None, {}
    for name, parameter in inspect.signature(function).parameters.items():
        hint = hints.get(name, Any)
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise DefinitionError(f'Tool "{tool}" must take its arguments by name, which "{parameter}" does not.')
        if hint in (ToolContext, ToolContext | None) or (name == "ctx" and hint is Any):
            context_name = name
        else:
            default = ... if parameter.default is parameter.empty else parameter.default
            given = default if isinstance(default, FieldInfo) else Field(default)
            fields[name] = typing.Annotated[hint, given, Field(alias=name)]
    return context_name, fields
