"""The definition of a planner kind."""

from functools import partial
from typing import TYPE_CHECKING, get_args

from workyard.orchestrator.definitions import Finish, Goto, Workflow
from workyard.schemas.settings import DAY
from workyard.workers.agency.charter import MODEL_PHASE_TIMEOUT, Charter, check_limit
from workyard.workers.agency.means import Means
from workyard.workers.planner.phases import PhaseName, Round
from workyard.workers.planner.state import PlannerState

if TYPE_CHECKING:
    from workyard.orchestrator.context import Context
    from workyard.orchestrator.registry import Registry

MAX_ITERATIONS = 50
MOST_STEPS_PER_ITERATION = 12
DESCRIPTION = "Reach a goal by a plan that is carried out, checked and revised, asking the user what it must."


def register(app: "Registry") -> None:
    define(app, Charter("planner", "", None, None), max_iterations=MAX_ITERATIONS)


def define(
    app: "Registry",
    charter: Charter,
    *,
    max_iterations: int,
    max_model_calls: int | None = None,
    description: str | None = None,
    **options: object,
) -> Workflow[PlannerState]:
    check_limit(max_iterations, "max_iterations", charter.name)
    if max_model_calls is not None:
        check_limit(max_model_calls, "max_model_calls", charter.name)
    workflow = charter.workflow(
        app,
        PlannerState,
        steps=MOST_STEPS_PER_ITERATION * max_iterations,
        init=lambda job: PlannerState(goal=job.goal, original_goal=job.goal),
        description=description or DESCRIPTION,
        **options,
    )

    def run(phase: PhaseName, state: PlannerState, ctx: "Context") -> Goto | Finish:
        return Round(state, Means(charter, ctx, max_calls=max_model_calls), ctx, max_iterations).run(phase)

    for phase in get_args(PhaseName):
        # A tool has a `timeout` of its own, which that of `act` must not undercut.
        workflow.phase(name=phase, timeout=DAY if phase == "act" else MODEL_PHASE_TIMEOUT)(partial(run, phase))
    return workflow
