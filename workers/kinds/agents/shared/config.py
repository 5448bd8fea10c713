"""What one agent kind may use, and the input of its jobs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

from pydantic import BaseModel, Field, PositiveInt, WithJsonSchema, create_model

from workyard.orchestrator.client.options import check_text
from workyard.orchestrator.client.start_hooks import Accepted
from workyard.orchestrator.definitions.catalog import Catalog
from workyard.orchestrator.definitions.workflow import DEFAULT_MAX_STEPS, State, Workflow
from workyard.orchestrator.llm.client import NO_MODEL
from workyard.schemas.catalog import KindInfo
from workyard.schemas.errors import DefinitionError, InvalidInput
from workyard.schemas.models import HOW_TO_NAME, MODEL_NAME
from workyard.schemas.settings import Settings
from workyard.toolbox.box import unknown_tool
from workyard.workers.kinds import start_hooks

if TYPE_CHECKING:
    from workyard.orchestrator.definitions.registry import Registry

Tools: TypeAlias = Iterable[str | Callable[..., Any]]

MODEL_PHASE_TIMEOUT = 60 * 60
"""A request has a timeout of its own, which a phase's must not undercut."""


class AgentInput(BaseModel):
    goal: str = Field(description="What to achieve, in plain words.")
    tools: list[str] | None = Field(default=None, description="Some of the kind's tools. All of them by default.")
    max_tokens: PositiveInt | None = Field(default=None, description="The most tokens that the whole job may use.")


class ThreadedInput(AgentInput):
    thread: str | None = Field(default=None, description="A conversation to go on with, or to begin.")


@dataclass(frozen=True)
class AgentConfig:
    name: str
    instructions: str
    tools: tuple[str, ...] | None
    """None for all of the app's, whenever they are defined."""
    model: str | None

    def workflow(
        self, app: "Registry", state: type[State], *, steps: int, base: type[AgentInput] = AgentInput, **options: Any
    ) -> Workflow[State]:
        workflow = app.workflow(
            self.name, state=state, input=self._input(base), max_steps=max(steps, DEFAULT_MAX_STEPS), **options
        )
        workflow.model, workflow.start_hook, workflow.nonblocking = self.model, start_hooks.AGENT, True
        return workflow

    def _input(self, base: type[AgentInput]) -> type[AgentInput]:
        if self.tools is None:
            return base
        # In the schema, the names reach producers, which never import the app.
        named = WithJsonSchema({"type": ["array", "null"], "items": {"type": "string", "enum": list(self.tools)}})
        tools: Any = Annotated[list[str] | None, named], AgentInput.model_fields["tools"]
        return create_model("AgentInput", __base__=base, tools=tools)


def build_config(app: "Registry", name: str, instructions: str, tools: Tools | None, model: str | None) -> AgentConfig:
    if not isinstance(instructions, str):
        raise DefinitionError(f'The instructions of "{name}" must be text, not {type(instructions).__name__}.')
    if model is not None and not (isinstance(model, str) and MODEL_NAME.fullmatch(model)):
        raise DefinitionError(f'The model of "{name}" is {model!r}. {HOW_TO_NAME}')
    return AgentConfig(name, instructions, None if tools is None else tool_names(app, tools, name), model)


def tool_names(app: "Registry", tools: Tools, name: str) -> tuple[str, ...]:
    if isinstance(tools, str) or not isinstance(tools, Iterable):
        raise DefinitionError(f'The tools of "{name}" must be a list of tools or of their names.')
    names = tuple(dict.fromkeys(map(app.toolbox.name_of, tools)))
    for tool in names:
        if tool not in app.toolbox.tools and not app.toolbox.unlisted:  # it may be of an MCP server that is down
            cause = unknown_tool(tool, list(app.toolbox.tools))
            raise DefinitionError(f'"{name}" names a tool that is not defined before it. {cause}')
    return names


def check_limit(value: object, option: str, kind: str) -> None:
    if not isinstance(value, int) or isinstance(value, bool) or value < 1:
        raise DefinitionError(f'{option} of "{kind}" must be a whole number above 0, not {value!r}.')


def check_start(job_input: dict[str, Any], kind: KindInfo, catalog: Catalog, settings: Settings) -> Accepted:
    if not job_input["goal"].strip():
        raise InvalidInput(f'The goal is empty. Say what "{kind.name}" should do.')
    if kind.model is None:
        raise InvalidInput(NO_MODEL, code="MODEL_NOT_SET")
    for name in dict.fromkeys(job_input.get("tools") or ()):
        if catalog.tool(name) is None:
            raise InvalidInput(unknown_tool(name, [tool.name for tool in catalog.tools()]), code="UNKNOWN_TOOL")
    if (thread := job_input.get("thread")) is not None:
        check_text(thread, "A thread's name")
    return Accepted(thread=thread)
