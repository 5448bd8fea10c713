"""Finds the app that a command was given, or makes one of the built-in kinds."""

import os
import sys
from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import Any

from workyard.orchestrator.definitions.registry import Registry
from workyard.schemas.errors import ConfigurationError, DefinitionError, WorkyardError
from workyard.schemas.extras import is_installed, naming_extras, require
from workyard.schemas.middleware import Middleware
from workyard.toolbox.builtin import add_builtin_tools
from workyard.workers.kinds.agents.langgraph import kind as agent
from workyard.workers.kinds.agents.planner import kind as planner
from workyard.workers.kinds.bulk import kind as bulk
from workyard.workers.kinds.diagram import kind as diagram
from workyard.workers.kinds.start_hooks import AGENT, DIAGRAM, START_HOOKS
from workyard.workers.kinds.tool import kind as tool

BUILTINS = {"diagram": diagram.register, "agent": agent.register, "planner": planner.register, "tool": tool.register}
_EXTRA_BY_START_HOOK = {DIAGRAM: "diagram", AGENT: "agents"}


class _RequireExtras(Middleware):
    """Fails a job whose kind lacks its libraries on this worker. `retry` goes on once they are installed."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry

    def around_step(self, ctx: Any) -> Iterator[None]:
        if extra := _EXTRA_BY_START_HOOK.get(self._registry.workflows[ctx.kind].start_hook or ""):
            require(f'A worker for "{ctx.kind}"', extra)
        yield


def add_builtins(registry: Registry, kinds: Iterable[str]) -> None:
    registry.start_hooks = START_HOOKS
    if not all(map(is_installed, _EXTRA_BY_START_HOOK.values())):
        registry.use(_RequireExtras(registry))
    add_builtin_tools(registry.toolbox)
    bulk.register(registry)
    for name in [kinds] if isinstance(kinds, str) else kinds:
        if name not in BUILTINS:
            raise DefinitionError(f"There is no built-in kind {name!r}. They are {', '.join(BUILTINS)}.")
        BUILTINS[name](registry)


def load_registry(spec: str | None) -> Registry:
    """Import `module:attribute` from the current folder, or with no spec make an app of the built-in kinds."""
    if spec is None:
        add_builtins(default := Registry(), BUILTINS)
        return default
    module_name, _, attribute = spec.partition(":")
    if (here := os.getcwd()) not in sys.path:  # noqa: PTH109
        sys.path.insert(0, here)
    try:
        with naming_extras(f'The app "{spec}"'):
            module = import_module(module_name)
    except WorkyardError:
        raise
    except Exception as error:
        raise ConfigurationError(f'Cannot import the app "{spec}": {_cause(error)}') from error
    registry = getattr(module, attribute or "app", None)
    if not isinstance(registry, Registry):
        raise ConfigurationError(f'Module "{module_name}" has no workyard.App named "{attribute or "app"}".')
    for workflow in registry.workflows.values():
        workflow.describe(None)
    return registry


def _cause(error: Exception) -> str:
    where, frame = "", error.__traceback__
    while frame:
        file = frame.tb_frame.f_code.co_filename
        if frame.tb_frame.f_code.co_name == "<module>":
            where = f" ({file}, line {frame.tb_lineno})"
        frame = frame.tb_next
    return f"{type(error).__name__}: {' '.join(str(error).split())}{where}"
