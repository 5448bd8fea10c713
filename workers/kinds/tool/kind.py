"""The definition of the `tool` kind, and its check of an input at `start`."""

from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from workyard.orchestrator.client.inputs import check_against_schema
from workyard.orchestrator.client.start_hooks import Accepted
from workyard.orchestrator.definitions.catalog import Catalog
from workyard.orchestrator.definitions.workflow import Finish
from workyard.schemas.catalog import KindInfo
from workyard.schemas.errors import InvalidInput
from workyard.schemas.settings import DAY, Settings
from workyard.schemas.values import dump, is_secret
from workyard.toolbox.box import unknown_tool
from workyard.workers.kinds import start_hooks

if TYPE_CHECKING:
    from workyard.orchestrator.definitions.registry import Registry
    from workyard.orchestrator.execution.context import Context


class ToolInput(BaseModel):
    """Run one tool, waiting for its slot and for approval if it needs them."""

    tool: str
    args: dict[str, Any] = {}


def register(app: "Registry") -> None:
    workflow = app.workflow("tool", state=ToolInput)
    workflow.start_hook, workflow.nonblocking = start_hooks.TOOL, True

    @workflow.phase(timeout=DAY)  # a tool has a `timeout` of its own, which this must not undercut
    def calling(state: ToolInput, ctx: "Context") -> Finish:
        return Finish(ctx.call_tool(state.tool, state.args))


def check_start(job_input: dict[str, Any], kind: KindInfo, catalog: Catalog, settings: Settings) -> Accepted:
    tool = catalog.tool(job_input["tool"])
    if tool is None:
        raise InvalidInput(
            unknown_tool(job_input["tool"], [known.name for known in catalog.tools()]), code="UNKNOWN_TOOL"
        )
    args = job_input.get("args", {})
    check_against_schema(args, tool.params, f'An argument of "{tool.name}"')
    public = {name: value for name, value in args.items() if not is_secret(name, tool.params)}
    shown = ", ".join(value if isinstance(value, str) else f"{name}={dump(value)}" for name, value in public.items())
    return Accepted(title=f"{tool.name}: {shown}" if shown else tool.name)
