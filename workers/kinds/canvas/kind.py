"""The definition of the `canvas` kind, and `ctx.call_task`."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

from celery import Celery
from pydantic import BaseModel

from workyard.orchestrator.definitions.fingerprints import fingerprint
from workyard.orchestrator.definitions.registry import Registry
from workyard.orchestrator.definitions.workflow import Finish, Goto, Phase, Workflow
from workyard.orchestrator.execution.context import Context
from workyard.orchestrator.execution.task_calls import ChildFailed
from workyard.schemas.catalog import KindInfo
from workyard.schemas.errors import DefinitionError
from workyard.schemas.settings import DAY
from workyard.workers.kinds import start_hooks
from workyard.workers.kinds.canvas import beat, failures, remote, wire
from workyard.workers.kinds.canvas.plan import make_plan
from workyard.workers.kinds.canvas.retries import AS_THE_TASK_ASKS
from workyard.workers.kinds.canvas.routes import Routes, queue_name
from workyard.workers.kinds.canvas.start_hook import QUEUES, TASKS
from workyard.workers.kinds.canvas.steps import CanvasState, CanvasStep
from workyard.workers.kinds.canvas.wire import KIND

NO_TIME_LIMIT = 365 * DAY
"""A task has none in Celery, unless it is given one."""


class CanvasInput(BaseModel):  # type: ignore[no-redef]  # pydantic's plugin has a `kwargs` of its own
    """Run a Celery task or canvas, given as the JSON of its signature."""

    canvas: dict[str, Any]
    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    lineage: dict[str, Any] = {}
    remote: bool = False


def _first_state(given: CanvasInput) -> CanvasState:
    if given.remote:
        return CanvasState(remote={"canvas": given.canvas})
    lineage = {
        name: given.lineage[name] for name in ("root_id", "parent_id", "group", "group_index") if name in given.lineage
    }
    return CanvasState(todo=make_plan(given.canvas, given.args, given.kwargs), lineage=lineage)


class CanvasWorkflow(Workflow[CanvasState]):
    """Its phases are the app's queues. They are made on first use, when the app has all its tasks."""

    def __init__(self, routes: Routes, on_first_use: Callable[[], None] | None) -> None:
        super().__init__(KIND, state=CanvasState, input=CanvasInput, init=_first_state, max_steps=10**9)
        del self.phases
        self._routes = routes
        self._on_first_use = on_first_use
        self.start_hook = start_hooks.CANVAS

    @cached_property
    def phases(self) -> dict[str, Phase]:  # type: ignore[override]
        return {
            name: Phase(name, self._run, NO_TIME_LIMIT, self._time_out, queue_name(queue), AS_THE_TASK_ASKS)
            for queue, name in self._routes.phases.items()
        }

    @cached_property
    def fingerprint(self) -> str:
        """During a deploy, a canvas goes to the workers that have the tasks that it was checked against."""
        return fingerprint(super().fingerprint, self._routes.names)

    def path_from(self, name: str) -> tuple[str, ...]:
        return (name,)

    def describe(self, default_model: str | None) -> KindInfo:
        first_use, self._on_first_use = self._on_first_use, None
        if first_use:
            first_use()
        info = super().describe(default_model)
        schema = info.input_schema | {TASKS: self._routes.names, QUEUES: self._routes.queues}
        return info.model_copy(update={"input_schema": schema})

    def _run(self, state: CanvasState, ctx: Context) -> Goto | Finish:
        if state.remote:
            return remote.advance(self._routes.app, state.remote, ctx)
        return CanvasStep(self._routes, state, ctx).run()

    def _time_out(self, state: CanvasState, ctx: Context) -> None:
        CanvasStep(self._routes, state, ctx).time_out()


def register(app: Registry, celery: Celery, *, with_beat: bool) -> None:
    if not isinstance(celery, Celery):
        raise DefinitionError(f"App's `celery` must be your Celery app, not {celery!r}.")
    routes = Routes(celery)
    app.workflows[KIND] = CanvasWorkflow(routes, partial(beat.add_schedules, app, routes) if with_beat else None)
    app.call_task = partial(_call_task, celery)


def _call_task(celery: Celery, ctx: Context, signature: Mapping[str, Any], elsewhere: bool) -> Any:
    if elsewhere:
        remote.check_remote(celery)
    child = ctx.start(KIND, wire.canvas_input(signature) | ({"remote": True} if elsewhere else {}))
    try:
        (result,) = ctx.join([child])
    except ChildFailed as failure:
        raise failures.exception_of(failure.results[0], ctx.child_artifact)[0] from failure
    return failures.value_of(result, ctx.child_artifact)
