"""The definition of the `tool` kind, and its check of an input at `start`."""

from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from workyard.orchestrator.catalog import Catalog
from workyard.orchestrator.definitions import Finish
from workyard.orchestrator.orders import Intake, check_against_schema
from workyard.schemas.catalog import KindInfo
from workyard.schemas.errors import InvalidInput
from workyard.schemas.settings import DAY, Settings
from workyard.schemas.values import dump
from workyard.toolbox.box import unknown_tool

if TYPE_CHECKING:
    from workyard.orchestrator.context import Context
    from workyard.orchestrator.registry import Registry


class ToolInput(BaseModel):
    """Run one tool, waiting for its slot and for approval if it needs them."""

    tool: str
    args: dict[str, Any] = {}


def register(app: "Registry") -> None:
    workflow = app.workflow("tool", state=ToolInput)
    workflow.intake = f"{__name__}:intake"

    @workflow.phase(timeout=DAY)  # a tool has a `timeout` of its own, which this must not undercut
    def calling(state: ToolInput, ctx: "Context") -> Finish:
        return Finish(ctx.call_tool(state.tool, state.args))


def intake(job_input: dict[str, Any], kind: KindInfo, catalog: Catalog, settings: Settings) -> Intake:
    tool = catalog.tool(job_input["tool"])
    if tool is None:
        raise InvalidInput(
            unknown_tool(job_input["tool"], [known.name for known in catalog.tools()]), code="UNKNOWN_TOOL"
        )
    args = job_input.get("args", {})
    check_against_schema(args, tool.params, f'An argument of "{tool.name}"')
    shown = ", ".join(value if isinstance(value, str) else f"{name}={dump(value)}" for name, value in args.items())
    return Intake(title=f"{tool.name}: {shown}" if shown else tool.name)
