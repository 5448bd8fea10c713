"""A tool's spec: what it takes and returns, and the rules under which it is lent."""

import inspect
import re
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from pydantic import ConfigDict, Field, PydanticUserError, TypeAdapter, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic_core import PydanticSerializationError, to_jsonable_python

from workyard.schemas.catalog import ToolInfo
from workyard.schemas.errors import DefinitionError, ToolError, describe_faults
from workyard.schemas.values import check_defined_name, check_defined_seconds, dump
from workyard.toolbox.context import ToolContext

Arguments = dict[str, Any]
PERIODS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


class ToolOptions(TypedDict, total=False):
    description: str
    capacity: int | None
    group: str | None
    lock_key: Callable[..., object] | None
    rate: str | None
    confirm: bool | Callable[..., bool]
    hold_while_confirming: bool
    confirm_timeout: float | None
    on_reject: Literal["cancel", "raise"]
    preemptible: bool
    idempotent: bool
    timeout: float | None
    cache_ttl: float | None


@dataclass(frozen=True)
class BoundCall:
    """A tool with arguments that have been validated."""

    values: Arguments
    normalised: Arguments
    """As JSON, with defaults filled in."""
    function: Callable[[ToolContext], Any]
    """May return a coroutine."""


@dataclass(frozen=True, kw_only=True)
class ToolSpec:
    name: str
    params: dict[str, Any]
    result: dict[str, Any]
    bind: Callable[[Arguments], BoundCall]
    """Raises `ToolError` for bad arguments."""
    check_result: Callable[[Any], Any]
    """Returns the result as JSON values, or raises `ToolError`."""
    connect: Callable[[], None] = lambda: None
    """Runs before the call counts as started, so an error here has had no effect."""
    function: Callable[..., Any] | None = None
    """What was decorated, by which an agent's definition may name the tool."""
    timeout_code: str = "TOOL_TIMEOUT"
    server_group: str | None = None
    """A second group, which is an MCP server's own capacity."""

    description: str = ""
    capacity: int | None = None
    group: str | None = None
    lock_key: Callable[..., object] | None = None
    rate: str | None = None
    confirm: bool | Callable[..., bool] = False
    hold_while_confirming: bool = True
    confirm_timeout: float | None = None
    on_reject: Literal["cancel", "raise"] = "cancel"
    preemptible: bool = True
    idempotent: bool = False
    timeout: float | None = None
    cache_ttl: float | None = None

    def __post_init__(self) -> None:
        check_defined_name(self.name, "tool")
        check_capacity(self.capacity, f'tool "{self.name}"')
        for option in ("timeout", "confirm_timeout", "cache_ttl"):
            check_defined_seconds(getattr(self, option), f'{option} of tool "{self.name}"')
        if self.on_reject not in ("cancel", "raise"):
            raise DefinitionError(f'on_reject of tool "{self.name}" must be "cancel" or "raise".')
        if not (self.lock_key is None or callable(self.lock_key)):
            raise DefinitionError(f'lock_key of tool "{self.name}" must be a function of its arguments.')
        if not (isinstance(self.confirm, bool) or callable(self.confirm)):
            raise DefinitionError(f'confirm of tool "{self.name}" must be True, False or a function of its arguments.')
        for rule in (self.lock_key, self.confirm):
            if callable(rule):
                _rule_style(rule, self)
        self.calls_per_period()

    def calls_per_period(self) -> tuple[int, int] | None:
        if self.rate is None:
            return None
        if not (match := re.fullmatch(r"([1-9]\d*)/([1-9]\d*)?([smhd])", str(self.rate))):
            raise DefinitionError(
                f'rate of tool "{self.name}" must be like "5/s", "60/m" or "100/6h", not {self.rate!r}.'
            )
        return int(match[1]), int(match[2] or 1) * PERIODS[match[3]]

    def needs_approval(self, call: BoundCall) -> bool:
        return bool(self._apply(self.confirm, call)) if callable(self.confirm) else self.confirm

    def key_for(self, call: BoundCall) -> str | None:
        key = self._apply(self.lock_key, call) if self.lock_key else None
        if isinstance(key, dict):  # a misspelt parameter is given all the arguments, and would lock nothing
            names = ", ".join(call.values)
            raise ToolError(f'lock_key of tool "{self.name}" returned a dict. Have it take one of {names} by name.')
        return None if key is None else str(key)

    def describe(self) -> ToolInfo:
        shared = {name: getattr(self, name) for name in ToolInfo.model_fields}
        return ToolInfo(**shared | {"confirm": bool(self.confirm)})

    def _apply(self, rule: Callable[..., object], call: BoundCall) -> object:
        style = _rule_style(rule, self)
        try:
            if style == "whole":
                return rule(dict(call.values))
            return rule(**(call.values if style == "all" else {name: call.values.get(name) for name in style}))
        except Exception as error:
            raise ToolError(f'A rule of tool "{self.name}" raised {type(error).__name__}: {error}') from error


def _rule_style(rule: Callable[..., object], tool: ToolSpec) -> Literal["all", "whole"] | list[str]:
    """A rule takes the arguments that it names, as `lambda customer: ...`, or one dict, as `lambda args: ...`."""
    if inspect.iscoroutinefunction(rule):
        raise DefinitionError(f'A rule of tool "{tool.name}" must be a plain function, not `async def`.')
    try:
        parameters = inspect.signature(rule).parameters.values()
    except ValueError:  # such as `operator.itemgetter`
        return "whole"
    known = tool.params.get("properties", {})
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return "all"
    names = [p.name for p in parameters if p.name in known or p.default is p.empty]
    if all(name in known for name in names):
        return names
    if len(names) == 1:
        return "whole"
    unknown = next(name for name in names if name not in known)
    raise DefinitionError(f'A rule of tool "{tool.name}" takes "{unknown}", which is not one of its arguments.')


def check_capacity(capacity: object, what: str) -> None:
    if capacity is not None and (not isinstance(capacity, int) or isinstance(capacity, bool) or capacity < 1):
        raise DefinitionError(f"The capacity of {what} must be a whole number above 0, not {capacity!r}.")


def tool_from_function(function: Callable[..., Any], name: str | None, options: ToolOptions) -> ToolSpec:
    name = name or getattr(function, "__name__", "")
    if unknown := options.keys() - ToolOptions.__annotations__.keys():
        raise DefinitionError(f'Tool "{name}" has no option "{min(unknown)}".')
    try:
        hints = typing.get_type_hints(function, include_extras=True)
        context_name, fields = _parameters(function, hints, name)
        # Fields are numbered and the names are aliases, as a parameter may be called `json`, `copy` or `_id`.
        model = create_model(
            name, __config__=ConfigDict(extra="forbid"), **{f"p{n}": f for n, f in enumerate(fields.values())}
        )
        returns: TypeAdapter[Any] = TypeAdapter(hints.get("return", Any))
        params, result = model.model_json_schema(), returns.json_schema(mode="serialization")
    except (NameError, PydanticUserError) as error:
        raise DefinitionError(f'A type hint of tool "{name}" is not JSON: {str(error).splitlines()[0]}') from None

    def bind(args: Arguments) -> BoundCall:
        try:
            parsed = model.model_validate_json(dump(args))
        except ValidationError as error:
            message = f'Bad arguments for tool "{name}": {describe_faults(error.errors())}.'
            raise ToolError(message, code="INVALID_ARGUMENTS") from None
        values = {parameter: getattr(parsed, f"p{n}") for n, parameter in enumerate(fields)}
        return BoundCall(
            values,
            _normalised(parsed.model_dump(by_alias=True, warnings=False)),
            lambda ctx: function(**values, **({context_name: ctx} if context_name else {})),
        )

    def check_result(value: Any) -> Any:
        try:
            return returns.dump_python(returns.validate_python(value), mode="json")
        except (ValidationError, PydanticSerializationError, UnicodeError) as error:
            why = describe_faults(error.errors()) if isinstance(error, ValidationError) else str(error)
            raise ToolError(f'Tool "{name}" returned a bad result: {why}.', code="INVALID_RESULT") from None

    options = {"description": inspect.getdoc(function) or "", **options}
    return ToolSpec(
        name=name, params=params, result=result, bind=bind, check_result=check_result, function=function, **options
    )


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
