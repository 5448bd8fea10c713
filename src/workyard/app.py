"""`App`: a registry with the built-in kinds and tools in it."""

from collections.abc import Callable, Iterable
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING, Any, Unpack

from pydantic import BaseModel

from workyard.orchestrator.definitions.registry import Registry
from workyard.orchestrator.definitions.workflow import LimitOptions, WorkflowOptions
from workyard.schemas.errors import ConfigurationError, DefinitionError
from workyard.schemas.extras import require
from workyard.workers.apps import BUILTINS, add_builtins
from workyard.workers.kinds.agents.adapters.tools import described
from workyard.workers.kinds.agents.langgraph import kind as agent_kind
from workyard.workers.kinds.agents.planner import kind as planner_kind
from workyard.workers.kinds.agents.shared.config import Tools, build_config

if TYPE_CHECKING:
    from celery import Celery
    from langchain_core.tools import BaseTool

    from workyard.orchestrator.execution.context import Context


class App(Registry):
    """The kinds, tools and groups that a fleet serves. `builtins` picks among the built-in kinds.

    With `celery`, that app's tasks and canvases run here as jobs of the kind "canvas". With `beat`, its
    `beat_schedule` becomes schedules.
    """

    def __init__(
        self, *, builtins: Iterable[str] = tuple(BUILTINS), celery: "Celery | None" = None, beat: bool = False
    ) -> None:
        super().__init__()
        add_builtins(self, builtins)
        if celery is not None:
            from workyard.workers.kinds.canvas import kind as canvas_kind

            canvas_kind.register(self, celery, with_beat=beat)
        elif beat:
            raise DefinitionError("App(beat=True) needs celery=, whose beat_schedule it takes over.")

    def agent(
        self,
        name: str,
        *,
        instructions: str = "",
        tools: Tools | None = None,
        model: str | None = None,
        max_model_calls: int = agent_kind.MAX_MODEL_CALLS,
        output: Any = None,
        parallel_tools: int = 1,
        timeout: float | None = None,
        queue: str | None = None,
        description: str | None = None,
        **limits: Unpack[LimitOptions],
    ) -> None:
        """Register a kind whose model calls tools until it has an answer. By default it has all the app's tools.

        With `output`, such as a pydantic model, the answer is a value of that type.
        """
        config = build_config(self, name, instructions, tools, model)
        agent_kind.define(
            self,
            config,
            max_model_calls=max_model_calls,
            output=output,
            parallel_tools=parallel_tools,
            description=description,
            timeout=timeout,
            queue=queue,
            **limits,
        )

    def planner(
        self,
        name: str,
        *,
        instructions: str = "",
        tools: Tools | None = None,
        model: str | None = None,
        max_model_calls: int | None = None,
        max_iterations: int = planner_kind.MAX_ITERATIONS,
        timeout: float | None = None,
        queue: str | None = None,
        description: str | None = None,
        **limits: Unpack[LimitOptions],
    ) -> None:
        """Register a kind that plans, acts, observes and reflects, and asks the user what it cannot find out."""
        planner_kind.define(
            self,
            build_config(self, name, instructions, tools, model),
            max_iterations=max_iterations,
            max_model_calls=max_model_calls,
            description=description,
            timeout=timeout,
            queue=queue,
            **limits,
        )

    def graph(
        self,
        name: str,
        builder: Any,
        *,
        input: type[BaseModel] | None = None,
        context: Any = None,
        stream: bool = True,
        **options: Unpack[WorkflowOptions],
    ) -> None:
        """Register a LangGraph `StateGraph`, compiled or not, as a kind. Its `interrupt()` asks a person."""
        require("app.graph", "agents")
        from workyard.workers.kinds.agents.adapters import graph

        graph.define(self, name, builder, input, context, stream, **options)

    def langchain_tools(self, tools: Tools | None = None) -> list["BaseTool"]:
        """The tools that are defined by now, or some of them, for a graph. The ToolBox lends them as ever."""
        require("app.langchain_tools", "agents")
        from workyard.workers.kinds.agents.adapters.langchain_tools import as_langchain

        return list(map(as_langchain, described(self, tools, "langchain_tools")))

    def pydantic_agent(
        self,
        name: str,
        agent: Any,
        *,
        deps: Callable[["Context"], Any] | None = None,
        stream: bool = True,
        **options: Unpack[WorkflowOptions],
    ) -> None:
        """Register a Pydantic AI agent as a kind. Its deps are part of the input, unless `deps(ctx)` makes them."""
        _pydantic_ai().define(self, name, agent, deps=deps, stream=stream, **options)

    def pydantic_tools(self, tools: Tools | None = None) -> list[Any]:
        """As `langchain_tools`, for a Pydantic AI agent."""
        return list(map(_pydantic_ai().as_pydantic, described(self, tools, "pydantic_tools")))


def _pydantic_ai() -> ModuleType:
    if not find_spec("pydantic_ai"):
        raise ConfigurationError('A Pydantic AI agent needs "workyard[pydantic-ai]". Install it.', code="MISSING_EXTRA")
    return import_module("workyard.workers.kinds.agents.adapters.pydantic_agent")
