"""The model, tools and tokens that one step of an agent's job has to work with."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from workyard.orchestrator.llm.prompts import cut
from workyard.schemas.errors import PhaseError, TransientError
from workyard.schemas.values import dump, shorten
from workyard.toolbox.box import unknown_tool
from workyard.workers.kinds.agents.shared.config import AgentConfig, AgentInput

if TYPE_CHECKING:
    from workyard.orchestrator.execution.context import Context

SMALLEST_WINDOW = 1000
NOT_SHOWN = "[binary data, which you cannot be shown]"


class ToolCall(BaseModel):
    tool: str
    args: dict[str, Any] = {}


@dataclass(frozen=True)
class Outcome:
    """A call's result or error, as the model is told of it."""

    text: str
    error_code: str | None = None


class AgentRuntime:
    def __init__(self, config: AgentConfig, ctx: "Context", *, max_calls: int | None = None) -> None:
        job: AgentInput = ctx.input
        self._ctx = ctx
        self.goal = job.goal
        self.instructions = config.instructions
        self.context_tokens = ctx.settings.model_context_tokens
        self.model = ctx.model
        self.model.limit(max_tokens=job.max_tokens, max_calls=max_calls)
        self._allowed = [names for names in (config.tools, job.tools) if names is not None]
        self.tools = {name: tool for name, tool in ctx.tools().items() if self._may_use(name)}

    def window(self, *, fixed: int, calls_left: int) -> int:
        """The tokens of history that a prompt may hold beside its `fixed` ones, if the budget is to last."""
        prompt = self.context_tokens
        if self.model.tokens_left is not None:
            prompt = min(prompt, self.model.tokens_left // max(calls_left, 1))
        return max(prompt - fixed, SMALLEST_WINDOW)

    def use(self, call: ToolCall, *, among: int = 1) -> Outcome:
        """Make a call that the model chose, `among` so many at once. May park the job."""
        # Not by `tools`, which may lack an MCP server's on this worker: a rerun must make the same calls.
        if not self._may_use(call.tool):
            return Outcome(unknown_tool(call.tool, list(self.tools)), "UNKNOWN_TOOL")
        try:
            result = self._ctx.call_tool(call.tool, call.args)
        except PhaseError as error:
            result = error
        return outcome_of(self._ctx, result, self._ctx.edited_args, among=among)

    def use_together(self, calls: Sequence[ToolCall], limit: int) -> list[Outcome]:
        """Calls that may need a person are made afterwards and alone, since the model must hear of each one's edits."""
        plain = [n for n, call in enumerate(calls) if call.tool in self.tools and not self.tools[call.tool].confirm]
        plain = plain if limit > 1 and len(plain) > 1 else []
        wanted = [(calls[n].tool, calls[n].args) for n in plain]
        results = dict(
            zip(plain, self._ctx.gather(wanted, limit, return_exceptions=True) if plain else (), strict=True)
        )
        return [
            outcome_of(self._ctx, results[n], None, among=len(calls))
            if n in results
            else self.use(call, among=len(calls))
            for n, call in enumerate(calls)
        ]

    def log_if_refused(self, call: ToolCall, outcome: Outcome) -> None:
        """A call that never began has no event from the ToolBox."""
        if outcome.error_code in ("UNKNOWN_TOOL", "INVALID_ARGUMENTS"):
            self._ctx.log(f"{shorten(call.tool, 100)} was not called. {outcome.text}")

    def _may_use(self, tool: str) -> bool:
        return all(tool in names for names in self._allowed)


def outcome_of(ctx: "Context", result: Any, edited: dict[str, Any] | None, *, among: int) -> Outcome:
    room, code = ctx.settings.model_context_tokens // max(4, 2 * among), None
    if isinstance(result, Exception):
        # Waiting costs no tokens, so the model hears of a passing fault only once the engine has given up.
        if not isinstance(result, PhaseError) or (isinstance(result, TransientError) and ctx.will_retry(result)):
            raise result
        text, code = result.message, result.code
    else:
        text = result if isinstance(result, str) and result else dump(_without_binary(result))
    if edited is not None:  # or the model would report what it asked for as done
        text = f"[A person changed the arguments to {cut(dump(edited), room // 2)}]\n{text}"
    return Outcome(cut(text, room), code)


def _without_binary(result: Any) -> Any:
    """An MCP tool's image, sound or file. As base64 it would tell the model nothing, and crowd out the text."""

    def shown(block: Any) -> Any:
        if not isinstance(block, dict):
            return block
        if block.get("type") == "resource" and "blob" in block.get("resource", ()):
            return block | {"resource": block["resource"] | {"blob": NOT_SHOWN}}
        return block | {"data": NOT_SHOWN} if block.get("type") in ("image", "audio") and "mimeType" in block else block

    return list(map(shown, result)) if isinstance(result, list) else result
