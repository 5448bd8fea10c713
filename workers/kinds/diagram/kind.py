"""The definition of the `diagram` kind. Every `App()` imports this, so the work is imported only when it is due."""

from typing import TYPE_CHECKING, get_args

from workyard.orchestrator.definitions.workflow import Move, PhaseFunction
from workyard.workers.kinds import start_hooks
from workyard.workers.kinds.diagram.inputs.request import DiagramRequest
from workyard.workers.kinds.diagram.settings import load_diagram_settings
from workyard.workers.kinds.diagram.workflow.context import Phase, WorkflowContext, blank_context

if TYPE_CHECKING:
    from workyard.orchestrator.definitions.registry import Registry
    from workyard.orchestrator.execution.context import Context
    from workyard.workers.kinds.diagram.workflow.flow import Occasion


def register(app: "Registry") -> None:
    settings = load_diagram_settings()

    def on(occasion: "Occasion") -> PhaseFunction:
        def handle(state: WorkflowContext, ctx: "Context") -> Move:
            from workyard.workers.kinds.diagram.workflow.flow import advance

            return advance(state, ctx, settings, occasion)

        return handle

    workflow = app.workflow(
        "diagram",
        state=WorkflowContext,
        input=DiagramRequest,
        init=blank_context,
        timeout=settings.job_timeout,
        on_timeout=on("job_timeout"),
        text_field="text",
    )
    workflow.start_hook = start_hooks.DIAGRAM
    for phase in get_args(Phase):
        limit = getattr(settings, f"{phase}_timeout")
        workflow.phase(name=phase, timeout=limit, on_timeout=on("phase_timeout"))(on("visit"))
