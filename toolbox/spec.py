"""A tool's spec: what it takes and returns, and the rules under which it is lent."""

import inspect
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypedDict

from pydantic import PydanticUserError

from workyard.schemas import codec
from workyard.schemas.catalog import Order, ToolInfo
from workyard.schemas.errors import DefinitionError, InvalidInput, ToolError
from workyard.schemas.retries import Retry, check_retry
from workyard.schemas.values import check_defined_name, check_defined_seconds
from workyard.toolbox.locks.definitions import AGEING, check_count, check_order
from workyard.toolbox.signature import Arguments as Arguments
from workyard.toolbox.signature import BoundCall as BoundCall
from workyard.toolbox.signature import Signature
from workyard.toolbox.undo import sources

PERIODS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
MOST_SLOTS = 256
NEEDS = {
    "slots": ("group",),
    "key_capacity": ("lock_key",),
    "rate_key": ("rate",),
    "rate_cost": ("rate",),
    "order": ("capacity", "lock_key"),
    "ageing": ("order",),
    "approvers": ("confirm",),
}
"""Options that would do nothing without one of some others."""


class ToolOptions(TypedDict, total=False):
    description: str
    capacity: int | None
    group: str | Sequence[str] | None
    slots: int | Callable[..., int]
    order: Order
    ageing: float
    queue: str | None
    lock_key: Callable[..., object] | None
    key_capacity: int
    rate: str | None
    rate_key: Callable[..., object] | None
    rate_cost: Callable[..., float] | None
    confirm: bool | Callable[..., bool]
    hold_while_confirming: bool
    confirm_timeout: float | None
    approvers: Sequence[str]
    on_reject: Literal["cancel", "raise"]
    preemptible: bool
    idempotent: bool
    timeout: float | None
    cache_ttl: float | None
    retry: Retry | None
    undo: Callable[..., Any] | None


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
    signature: Signature | None = None
    """The function's types. A tool without them takes and returns JSON values."""
    timeout_code: str = "TOOL_TIMEOUT"
    server_group: str | None = None
    """A second group, which is an MCP server's own capacity."""

    description: str = ""
    capacity: int | None = None
    group: str | Sequence[str] | None = None
    slots: int | Callable[..., int] = 1
    """How many slots of its first group a call takes."""
    order: Order = "fifo"
    ageing: float = AGEING
    queue: str | None = None
    lock_key: Callable[..., object] | None = None
    key_capacity: int = 1
    rate: str | None = None
    rate_key: Callable[..., object] | None = None
    rate_cost: Callable[..., float] | None = None
    confirm: bool | Callable[..., bool] = False
    hold_while_confirming: bool = True
    confirm_timeout: float | None = None
    approvers: Sequence[str] = ()
    on_reject: Literal["cancel", "raise"] = "cancel"
    preemptible: bool = True
    idempotent: bool = False
    timeout: float | None = None
    cache_ttl: float | None = None
    retry: Retry | None = None
    undo: Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        check_defined_name(self.name, "tool")
        check_count(self.capacity, f'capacity of tool "{self.name}"')
        check_count(self.key_capacity or 0, f'key_capacity of tool "{self.name}"')
        check_count(None if callable(self.slots) else self.slots or 0, f'slots of tool "{self.name}"')
        check_order(self.order, self.ageing, f'tool "{self.name}"')
        if self.queue is not None:
            check_defined_name(self.queue, "queue")
        if not isinstance(self.group, str | list | tuple | None) or len(set(self.groups)) < len(self.groups):
            raise DefinitionError(f'group of tool "{self.name}" must be a name, or a list of distinct names.')
        for option in ("timeout", "confirm_timeout", "cache_ttl"):
            check_defined_seconds(getattr(self, option), f'{option} of tool "{self.name}"')
        if self.on_reject not in ("cancel", "raise"):
            raise DefinitionError(f'on_reject of tool "{self.name}" must be "cancel" or "raise".')
        for option in ("lock_key", "rate_key", "rate_cost"):
            if not (getattr(self, option) is None or callable(getattr(self, option))):
                raise DefinitionError(f'{option} of tool "{self.name}" must be a function of its arguments.')
        if not (isinstance(self.confirm, bool) or callable(self.confirm)):
            raise DefinitionError(f'confirm of tool "{self.name}" must be True, False or a function of its arguments.')
        if not isinstance(self.approvers, list | tuple) or not all(isinstance(name, str) for name in self.approvers):
            raise DefinitionError(f'approvers of tool "{self.name}" must be a list of the names of tokens.')
        for rule in (self.lock_key, self.confirm, self.slots, self.rate_key, self.rate_cost):
            if callable(rule):
                _rule_style(rule, self)
        check_retry(self.retry, f'tool "{self.name}"')
        if self.undo is not None:
            if self.cache_ttl:
                raise DefinitionError(
                    f'Tool "{self.name}" cannot have undo and cache_ttl: an undone result would be reused.'
                )
            if not callable(self.undo):
                raise DefinitionError(f'undo of tool "{self.name}" must be a function of its arguments and its result.')
            sources(self.undo, self)
        self.calls_per_period()

    @cached_property
    def groups(self) -> list[str]:
        own = [self.group] if isinstance(self.group, str) else list(self.group or ())
        return own + ([self.server_group] if self.server_group else [])

    @cached_property
    def locked(self) -> bool:
        return bool(self.capacity or self.groups or self.lock_key)

    def calls_per_period(self) -> tuple[int, int] | None:
        if self.rate is None:
            return None
        if not (match := re.fullmatch(r"([1-9]\d*)/([1-9]\d*)?([smhd])", str(self.rate))):
            raise DefinitionError(
                f'rate of tool "{self.name}" must be like "5/s", "60/m" or "100/6h", not {self.rate!r}.'
            )
        return int(match[1]), int(match[2] or 1) * PERIODS[match[3]]

    def encode_arguments(self, args: Mapping[str, Any]) -> codec.Encoded:
        """The arguments as a journal keeps them. Raises `ToolError` if one has no JSON form."""
        plain = encode_plainly(self.name, args)
        return self.signature.encode_arguments(dict(args), plain.value) if self.signature else plain

    def bind_encoded(self, args: Arguments, extras: codec.Extras | None) -> BoundCall:
        """Raises `ToolError` for bad arguments."""
        return self.signature.bind(args, extras) if self.signature else self.bind(args)

    def encode_result(self, value: Any) -> codec.Encoded:
        """Its `value` is what `check_result` gives. Its notes apply only to `decode_result`. Raises `ToolError`."""
        return self.signature.encode_result(value) if self.signature else codec.Encoded(self.check_result(value))

    def decode_result(self, value: Any, extras: codec.Extras | None) -> Any:
        """What the function returned. Raises `ToolError` if that no longer fits its return hint."""
        return self.signature.decode_result(value, extras) if self.signature else value

    def needs_approval(self, call: BoundCall) -> bool:
        return bool(self._apply(self.confirm, call)) if callable(self.confirm) else self.confirm

    def key_for(self, call: BoundCall, option: Literal["lock_key", "rate_key"] = "lock_key") -> str | None:
        key = self._apply(rule, call) if (rule := getattr(self, option)) else None
        if isinstance(key, dict):  # a misspelt parameter is given all the arguments, and would lock nothing
            names = ", ".join(call.values)
            raise ToolError(f'{option} of tool "{self.name}" returned a dict. Have it take one of {names} by name.')
        return None if key is None else str(key)

    def slots_for(self, call: BoundCall) -> int:
        size = self._apply(self.slots, call) if callable(self.slots) else self.slots
        if not isinstance(size, int) or isinstance(size, bool) or not 1 <= size <= MOST_SLOTS:
            message = f'slots of tool "{self.name}" must give a whole number from 1 to {MOST_SLOTS}, not {size!r}.'
            raise ToolError(message, code="INVALID_ARGUMENTS")
        return size

    def cost_for(self, call: BoundCall, limit: int) -> int | None:
        if self.rate_cost is None:
            return None
        cost = self._apply(self.rate_cost, call)
        if not isinstance(cost, int | float) or not 0 <= cost <= limit:
            message = f'rate_cost of tool "{self.name}" gave {cost!r}, and its rate allows a number from 0 to {limit}.'
            raise ToolError(message, code="INVALID_ARGUMENTS")
        return math.ceil(cost)

    def describe(self) -> ToolInfo:
        derived = {"confirm": bool(self.confirm), "group": next(iter(self.groups), None), "undoable": bool(self.undo)}
        return ToolInfo(
            **{name: getattr(self, name) for name in ToolInfo.model_fields if name not in derived} | derived
        )

    def _apply(self, rule: Callable[..., object], call: BoundCall) -> object:
        style = _rule_style(rule, self)
        try:
            if style == "whole":
                return rule(dict(call.values))
            return rule(**(call.values if style == "all" else {name: call.values.get(name) for name in style}))
        except Exception as error:
            raise ToolError(f'A rule of tool "{self.name}" raised {type(error).__name__}: {error}') from error


def encode_plainly(tool: str, args: Mapping[str, Any]) -> codec.Encoded:
    """The arguments as JSON values, with nothing known of their types."""
    if not isinstance(args, Mapping):
        raise ToolError(f'The arguments of tool "{tool}" must be an object.', code="INVALID_ARGUMENTS")
    try:
        return codec.Encoded(codec.json_value(dict(args), f'An argument of tool "{tool}"'))
    except InvalidInput as error:
        raise ToolError(error.message, code="INVALID_ARGUMENTS") from None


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


def tool_from_function(function: Callable[..., Any], name: str | None, options: ToolOptions) -> ToolSpec:
    name = name or getattr(function, "__name__", "")
    if unknown := options.keys() - ToolOptions.__annotations__.keys():
        raise DefinitionError(f'Tool "{name}" has no option "{min(unknown)}".')
    for option, others in NEEDS.items():
        if options.get(option) and not any(map(options.get, others)):
            raise DefinitionError(f'{option} of tool "{name}" does nothing without {" or ".join(others)}.')
    try:
        signature = Signature(function, name)
        params, result = signature.model.model_json_schema(), signature.returns.json_schema(mode="serialization")
    except (NameError, PydanticUserError) as error:
        raise DefinitionError(f'A type hint of tool "{name}" is not JSON: {str(error).splitlines()[0]}') from None
    options = {"description": inspect.getdoc(function) or "", **options}
    return ToolSpec(
        name=name,
        params=params,
        result=result,
        bind=signature.bind,
        check_result=signature.check_result,
        function=function,
        signature=signature,
        **options,
    )
