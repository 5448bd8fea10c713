"""A call of the ToolBox that another framework's model chose."""

from typing import TYPE_CHECKING, Any

from workyard.orchestrator.execution.current import current_context
from workyard.schemas.catalog import ToolInfo
from workyard.schemas.errors import PhaseError
from workyard.toolbox.event_loop import off_loop
from workyard.workers.kinds.agents.shared.config import Tools, tool_names
from workyard.workers.kinds.agents.shared.runtime import Outcome, outcome_of

if TYPE_CHECKING:
    from workyard.orchestrator.definitions.registry import Registry


def described(app: "Registry", tools: Tools | None, user: str) -> list[ToolInfo]:
    """A framework takes its tools once, so an MCP server that is down cannot be left for later."""
    if outages := app.toolbox.discover():
        raise outages[0]
    names = list(app.toolbox.tools) if tools is None else tool_names(app, tools, user)
    return [app.toolbox.tools[name].describe() for name in names]


def use(name: str, args: dict[str, Any], key: str | None = None) -> Outcome:
    ctx = current_context()

    def call() -> Outcome:
        try:
            result = ctx.call_tool(name, args, key=key, parallel=True)
        except PhaseError as error:
            result = error
        return outcome_of(ctx, result, ctx.edited_args, among=1)

    return off_loop(call)
