"""`App`: a registry with the built-in kinds and tools in it."""

from collections.abc import Iterable
from importlib import import_module
from importlib.util import find_spec

from workyard.orchestrator.registry import Registry
from workyard.schemas.errors import DefinitionError

BUILTINS = ("diagram", "agent", "planner", "tool")


class App(Registry):
    """The kinds, tools and groups that a fleet serves. `builtins` picks among the built-in kinds."""

    def __init__(self, *, builtins: Iterable[str] = BUILTINS) -> None:
        super().__init__()
        if find_spec("workyard.toolbox.builtin"):
            import_module("workyard.toolbox.builtin").add_builtin_tools(self.toolbox)
        for name in [builtins] if isinstance(builtins, str) else builtins:
            if name not in BUILTINS:
                raise DefinitionError(f"There is no built-in kind {name!r}. They are {', '.join(BUILTINS)}.")
            if find_spec(f"workyard.workers.{name}") and find_spec(f"workyard.workers.{name}.kind"):
                import_module(f"workyard.workers.{name}.kind").register(self)
