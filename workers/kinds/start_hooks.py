"""The start hooks of the built-in kinds. Each is imported when it is first needed, to keep a producer light."""

from typing import Any

from workyard.orchestrator.client.start_hooks import Accepted, StartHooks
from workyard.schemas.extras import is_installed

# These names are stored in the catalog, and producers of the first release import them, so they cannot change.
DIAGRAM = "workyard.workers.diagram.intake:intake"
AGENT = "workyard.workers.agency.charter:intake"
TOOL = "workyard.workers.tool.kind:intake"
CANVAS = "canvas"


def _diagram(*arguments: Any) -> Accepted:
    if not is_installed("diagram"):
        return Accepted()  # the worker reads the input, and fails the job if it cannot be drawn
    from workyard.workers.kinds.diagram.start_hook import check_start

    return check_start(*arguments)


def _agent(*arguments: Any) -> Accepted:
    from workyard.workers.kinds.agents.shared.config import check_start

    return check_start(*arguments)


def _tool(*arguments: Any) -> Accepted:
    from workyard.workers.kinds.tool.kind import check_start

    return check_start(*arguments)


def _canvas(*arguments: Any) -> Accepted:
    from workyard.workers.kinds.canvas.start_hook import check_start

    return check_start(*arguments)


START_HOOKS: StartHooks = {DIAGRAM: _diagram, AGENT: _agent, TOOL: _tool, CANVAS: _canvas}
