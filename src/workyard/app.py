"""`App`: a registry with the built-in kinds and tools in it."""

from collections.abc import Iterable
from importlib import import_module

from workyard.orchestrator.registry import Registry
from workyard.schemas.errors import DefinitionError
from workyard.toolbox.builtin import add_builtin_tools
from workyard.workers.agency.charter import Tools, draw_up
from workyard.workers.agent import kind as agent_kind
from workyard.workers.planner import kind as planner_kind

BUILTINS = ("diagram", "agent", "planner", "tool")


class App(Registry):
    """The kinds, tools and groups that a fleet serves. `builtins` picks among the built-in kinds."""

    def __init__(self, *, builtins: Iterable[str] = BUILTINS) -> None:
        super().__init__()
        add_builtin_tools(self.toolbox)
        for name in [builtins] if isinstance(builtins, str) else builtins:
            if name not in BUILTINS:
                raise DefinitionError(f"There is no built-in kind {name!r}. They are {', '.join(BUILTINS)}.")
            import_module(f"workyard.workers.{name}.kind").register(self)

    def agent(
        self,
        name: str,
        *,
        instructions: str = "",
        tools: Tools | None = None,
        model: str | None = None,
        max_model_calls: int = agent_kind.MAX_MODEL_CALLS,
        timeout: float | None = None,
        queue: str | None = None,
        description: str | None = None,
    ) -> None:
        """Register a kind whose model calls tools until it has an answer. By default it has all the app's tools."""
        charter = draw_up(self, name, instructions, tools, model)
        agent_kind.define(
            self, charter, max_model_calls=max_model_calls, description=description, timeout=timeout, queue=queue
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
    ) -> None:
        """Register a kind that plans, acts, observes and reflects, and asks the user what it cannot find out."""
        planner_kind.define(
            self,
            draw_up(self, name, instructions, tools, model),
            max_iterations=max_iterations,
            max_model_calls=max_model_calls,
            description=description,
            timeout=timeout,
            queue=queue,
        )
