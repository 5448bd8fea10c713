"""A tool's `undo` function, as a call of its own."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from workyard.schemas.errors import DefinitionError, ToolError
from workyard.toolbox.signature import Arguments, BoundCall

if TYPE_CHECKING:
    from workyard.toolbox.box import ToolBox
    from workyard.toolbox.spec import ToolSpec


def sources(undo: Callable[..., Any], tool: "ToolSpec") -> dict[str, str]:
    """What each of its parameters is given: one of the call's arguments, or `args`, `result` or `ctx`.

    One parameter of another name is the result, and two are the arguments and the result.
    """
    known = {*tool.params.get("properties", ()), "args", "result", "ctx"}
    parameters = inspect.signature(undo).parameters.values()
    found = {p.name: p.name for p in parameters if p.name in known and p.kind is not p.VAR_POSITIONAL}
    if any(p.kind is p.VAR_KEYWORD for p in parameters):
        found |= {name: name for name in known - {"args", "ctx"}}
    others = [
        p.name
        for p in parameters
        if p.name not in known and p.default is p.empty and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
    ]
    left = [name for name in ("args", "result") if name not in found]
    if len(others) > len(left):
        raise DefinitionError(
            f'undo of tool "{tool.name}" takes "{others[0]}", which is not one of its arguments, `args` or `result`.'
        )
    return found | dict(zip(others, left[len(left) - len(others) :], strict=True))


def undoing(toolbox: "ToolBox", tool: "ToolSpec", stored: dict[str, Any]) -> tuple["ToolSpec", Arguments]:
    """The tool that undoes a recorded call, and its arguments. An `undo` that is a tool itself keeps its own rules."""
    if (undo := tool.undo) is None:
        raise ToolError(f'Tool "{tool.name}" no longer has an `undo`. Deploy it with one, then retry the job.')
    call = tool.bind_encoded(stored["args"], stored["extras"])
    facts = {
        "args": call.values,
        **call.values,
        "result": tool.decode_result(stored["result"], stored["result_extras"]),
    }
    wanted = sources(undo, tool)
    given = {name: facts[source] for name, source in wanted.items() if source != "ctx"}
    if own := toolbox.with_function(undo):
        return own, given
    bound = BoundCall(
        call.values, call.normalised, lambda ctx: undo(**given, **({"ctx": ctx} if "ctx" in wanted else {}))
    )
    plain: dict[str, Any] = {"signature": None, "confirm": False, "rate": None, "undo": None}
    return replace(
        tool, name=f"undo_{tool.name}"[:64], bind=lambda _: bound, check_result=lambda _: None, **plain
    ), stored["args"]
