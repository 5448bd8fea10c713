"""The ToolBox's tools as LangChain's."""

from contextvars import ContextVar
from typing import Any

from langchain_core.tools import BaseTool, ToolException

from workyard.orchestrator.execution.identity import canonical, digest
from workyard.schemas.catalog import ToolInfo
from workyard.workers.kinds.agents.adapters import tools

_call_id: ContextVar[str | None] = ContextVar("tool_call_id", default=None)


class LentTool(BaseTool):
    def run(self, *args: Any, tool_call_id: str | None = None, **options: Any) -> Any:
        _call_id.set(tool_call_id)
        return super().run(*args, tool_call_id=tool_call_id, **options)

    async def arun(self, *args: Any, tool_call_id: str | None = None, **options: Any) -> Any:
        _call_id.set(tool_call_id)
        return await super().arun(*args, tool_call_id=tool_call_id, **options)

    def _run(self, /, **args: Any) -> str:
        # Some servers number the calls of every reply from 0, so an id alone does not say which call this is.
        key = f"{_call_id.get()} {digest(canonical(args))}"
        outcome = tools.use(self.name, args, key)
        if outcome.error_code:
            raise ToolException(f"Error: {outcome.text}")
        return outcome.text

    async def _arun(self, /, **args: Any) -> str:
        return self._run(**args)


def as_langchain(tool: ToolInfo) -> BaseTool:
    return LentTool(name=tool.name, description=tool.description, args_schema=tool.params, handle_tool_error=True)
