"""Makes tool specs of what an MCP server lists."""

import hashlib
import inspect
import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import structlog
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from mcp.types import CallToolResult, TextContent, Tool, ToolAnnotations
from referencing import Registry

from workyard.schemas.errors import DefinitionError, ToolError, TransientError
from workyard.schemas.settings import DAY
from workyard.schemas.values import check_defined_seconds, shorten
from workyard.toolbox.box import ToolBox
from workyard.toolbox.context import ToolContext
from workyard.toolbox.mcp.session import Server
from workyard.toolbox.spec import Arguments, BoundCall, ToolSpec

DEFAULT_CACHE_TTL = 7 * DAY

logger = structlog.get_logger("workyard")


@dataclass(frozen=True)
class Rules:
    """The options of `app.mcp`. A collection names tools as the server does."""

    tools: Collection[str] | None
    prefix: str
    capacity: int | None
    group: str | None
    confirm: bool | Collection[str] | Callable[[str, Arguments], bool] | None
    cache: bool | Collection[str] | None
    cache_ttl: float | None
    timeout: float | None

    def confirm_for(self, tool: Tool) -> bool | Callable[..., bool]:
        if self.confirm is None:
            return not _is_read_only(tool)
        if callable(rule := self.confirm):
            return lambda **args: rule(tool.name, args)
        return rule if isinstance(rule, bool) else tool.name in rule

    def cache_ttl_for(self, tool: Tool) -> float | None:
        # A write is cached only by name, since a hit would skip it.
        chosen = tool.name in self.cache if isinstance(self.cache, Collection) else _is_read_only(tool)
        return self.cache_ttl or DEFAULT_CACHE_TTL if self.caches and chosen else None

    @property
    def caches(self) -> bool:
        return bool(self.cache_ttl if self.cache is None else self.cache)

    @property
    def lists(self) -> dict[str, Collection[str]]:
        options = {"tools": self.tools, "confirm": self.confirm, "cache": self.cache}
        return {option: value for option, value in options.items() if isinstance(value, Collection)}


def add_server(toolbox: ToolBox, server: Server, rules: Rules) -> None:
    _check_rules(toolbox, server, rules)
    if rules.capacity is not None:
        toolbox.add_group(server.name, rules.capacity, None)

    def list_specs() -> list[ToolSpec]:
        chosen = _chosen(server, rules, server.list_tools())
        names = _names([rules.prefix + tool.name for tool in chosen])
        tools = [_spec(server, rules, tool, name) for tool, name in zip(chosen, names, strict=True)]
        if taken := [tool.name for tool in tools if tool.name in toolbox.tools]:
            raise DefinitionError(f'The tool "{taken[0]}" of {server.label} is defined twice. Give it a `prefix`.')
        return tools

    try:
        for tool in list_specs():
            toolbox.add(tool)
    except TransientError as outage:
        if server.command:  # a command that does not start is a mistake, where a remote server has outages
            raise DefinitionError(outage.message) from None
        logger.warning("Going on without an MCP server's tools until it is up", cause=outage.message)
        toolbox.unlisted[server.name] = list_specs


def _check_rules(toolbox: ToolBox, server: Server, rules: Rules) -> None:
    """Now, since the server may be down until long after the import."""
    toolbox.check_group(rules.group, server.label)
    for option in ("timeout", "cache_ttl"):
        check_defined_seconds(getattr(rules, option), f"{option} of {server.label}")
    for option, names in rules.lists.items():
        if isinstance(names, str):
            raise DefinitionError(f"{option} of {server.label} must be a list of names, not one string.")
    if callable(rules.confirm):
        try:
            inspect.signature(rules.confirm).bind("tool", {})
        except TypeError:
            raise DefinitionError(f"confirm of {server.label} must take a tool's name and its arguments.") from None


def _chosen(server: Server, rules: Rules, listed: list[Tool]) -> list[Tool]:
    known = sorted(tool.name for tool in listed)
    if unknown := [name for names in rules.lists.values() for name in names if name not in known]:
        raise DefinitionError(f'{server.label} has no tool "{unknown[0]}". Its tools are: {", ".join(known)}.')
    chosen = [tool for tool in listed if rules.tools is None or tool.name in rules.tools]
    if rules.caches and not any(map(rules.cache_ttl_for, chosen)):
        raise DefinitionError(f"{server.label} marks no tool read-only. Name those to cache, as `cache=[...]`.")
    return chosen


def _names(given: list[str]) -> list[str]:
    """As model providers allow them. Where that makes two alike, one that had to change ends in a digest."""
    plain = [re.sub(r"[^A-Za-z0-9_-]|^(?=[0-9-])", "_", name)[:64] for name in given]
    uses = Counter(plain)
    return [
        name if uses[name] == 1 or name == own else f"{name[:55]}_{hashlib.sha256(own.encode()).hexdigest()[:8]}"
        for own, name in zip(given, plain, strict=True)
    ]


def _checker(schema: dict[str, Any]) -> Callable[[Any], str | None]:
    """A function that says what is wrong with a value."""
    # An empty registry, since the default one would fetch a `$ref` from the network.
    validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())

    def fault_of(value: Any) -> str | None:
        try:
            fault = best_match(validator.iter_errors(value))
        except re.error:  # a pattern that only JavaScript reads, which leaves the check to the server
            return None
        return fault and "".join(f"{part}: " for part in fault.absolute_path) + shorten(fault.message, 400)

    return fault_of


def _spec(server: Server, rules: Rules, tool: Tool, name: str) -> ToolSpec:
    schema = tool.input_schema
    fault_of_args, fault_of_result = _checker(schema), _checker(tool.output_schema or {})
    properties = schema.get("properties", {})
    defaults = {
        key: part["default"] for key, part in properties.items() if isinstance(part, dict) and "default" in part
    }
    idempotent = _is_read_only(tool) or bool((tool.annotations or ToolAnnotations()).idempotent_hint)

    def bind(args: Arguments) -> BoundCall:
        if fault := fault_of_args(args):
            raise ToolError(f'Bad arguments for tool "{name}": {fault}.', code="INVALID_ARGUMENTS")

        async def call(ctx: ToolContext) -> Any:
            return _value(name, await server.call(tool.name, args, ctx))

        return BoundCall(defaults | args, defaults | args, call, is_async=True)

    def check_result(value: Any) -> Any:
        if fault := fault_of_result(value):
            raise ToolError(
                f'Tool "{name}" ran, but its result does not fit its schema: {fault}.', code="INVALID_RESULT"
            )
        return value

    own_group = None if rules.capacity is None else server.name
    return ToolSpec(
        name=name,
        description=tool.description or "",
        params=schema,
        result=tool.output_schema or {},
        bind=bind,
        check_result=check_result,
        connect=lambda: server.connect(check=not idempotent),
        capacity=rules.capacity,
        group=rules.group or own_group,
        server_group=own_group if rules.group else None,
        confirm=rules.confirm_for(tool),
        idempotent=idempotent,
        timeout=rules.timeout,
        timeout_code="MCP_TIMEOUT",
        cache_ttl=rules.cache_ttl_for(tool),
    )


def _is_read_only(tool: Tool) -> bool:
    return bool(tool.annotations and tool.annotations.read_only_hint)


def _value(tool: str, result: CallToolResult) -> Any:
    texts = [block.text for block in result.content if isinstance(block, TextContent)]
    if result.is_error:
        raise ToolError(f'Tool "{tool}" failed: {" ".join(texts) or "its server gave no reason."}')
    if result.structured_content is not None:
        return result.structured_content
    if len(texts) == len(result.content):
        return "\n".join(texts)
    return [block.model_dump(mode="json", by_alias=True, exclude_none=True) for block in result.content]
