"""The definition of a planner kind."""

from functools import partial
from typing import TYPE_CHECKING, Any, get_args

from workyard.orchestrator.definitions.workflow import Finish, Goto, Workflow
from workyard.schemas.settings import DAY
from workyard.workers.kinds.agents.planner.phases import PhaseName, Round
from workyard.workers.kinds.agents.planner.state import PlannerState
from workyard.workers.kinds.agents.shared.config import MODEL_PHASE_TIMEOUT, AgentConfig, check_limit
from workyard.workers.kinds.agents.shared.runtime import AgentRuntime

if TYPE_CHECKING:
    from workyard.orchestrator.definitions.registry import Registry
    from workyard.orchestrator.execution.context import Context

MAX_ITERATIONS = 50
MOST_STEPS_PER_ITERATION = 12
DESCRIPTION = "Reach a goal by a plan that is carried out, checked and revised, asking the user what it must."


def register(app: "Registry") -> None:
    define(app, AgentConfig("planner", "", None, None), max_iterations=MAX_ITERATIONS)


def define(
    app: "Registry",
    config: AgentConfig,
    *,
    max_iterations: int,
    max_model_calls: int | None = None,
    description: str | None = None,
    **options: Any,
) -> Workflow[PlannerState]:
    check_limit(max_iterations, "max_iterations", config.name)
    if max_model_calls is not None:
        check_limit(max_model_calls, "max_model_calls", config.name)
    workflow = config.workflow(
        app,
        PlannerState,
        steps=MOST_STEPS_PER_ITERATION * max_iterations,
        init=lambda job: PlannerState(goal=job.goal, original_goal=job.goal),
        description=description or DESCRIPTION,
        **options,
    )

    def run(phase: PhaseName, state: PlannerState, ctx: "Context") -> Goto | Finish:
        return Round(state, AgentRuntime(config, ctx, max_calls=max_model_calls), ctx, max_iterations).run(phase)

    for phase in get_args(PhaseName):
        # A tool has a `timeout` of its own, which that of `act` must not undercut.
        workflow.phase(name=phase, timeout=DAY if phase == "act" else MODEL_PHASE_TIMEOUT)(partial(run, phase))
    return workflow
