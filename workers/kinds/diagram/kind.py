"""The definition of the `diagram` kind. Every `App()` imports this, so the work is imported only when it is due."""

from typing import TYPE_CHECKING, get_args

from workyard.orchestrator.definitions import Move, PhaseFunction
from workyard.workers.diagram.context import Phase, WorkflowContext, blank_context
from workyard.workers.diagram.request import DiagramRequest
from workyard.workers.diagram.settings import load_diagram_settings

if TYPE_CHECKING:
    from workyard.orchestrator.context import Context
    from workyard.orchestrator.registry import Registry
    from workyard.workers.diagram.flow import Occasion


def register(app: "Registry") -> None:
    settings = load_diagram_settings()

    def on(occasion: "Occasion") -> PhaseFunction:
        def handle(state: WorkflowContext, ctx: "Context") -> Move:
            from workyard.workers.diagram.flow import advance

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
    workflow.intake = "workyard.workers.diagram.intake:intake"
    for phase in get_args(Phase):
        limit = getattr(settings, f"{phase}_timeout")
        workflow.phase(name=phase, timeout=limit, on_timeout=on("phase_timeout"))(on("visit"))
