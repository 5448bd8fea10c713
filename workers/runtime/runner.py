"""Runs one delivery of a step: claim it, call its phase, and store whatever came of that."""

import inspect
import traceback
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import structlog
from pydantic import BaseModel
from pydantic_core import to_json

from workyard.orchestrator.client.starting import Starter
from workyard.orchestrator.definitions.catalog import Catalog
from workyard.orchestrator.definitions.changes import Unfit
from workyard.orchestrator.definitions.registry import Registry
from workyard.orchestrator.definitions.retries import policy_for_calls
from workyard.orchestrator.definitions.workflow import COMPENSATING, FINAL_STATE, Finish, Goto, Move, Phase, Workflow
from workyard.orchestrator.execution import compensation, current
from workyard.orchestrator.execution.context import Context
from workyard.orchestrator.execution.journal import Journal
from workyard.orchestrator.execution.journal_cache import JournalCache
from workyard.orchestrator.execution.step import Step
from workyard.schemas.errors import FatalError
from workyard.schemas.middleware import wrapped
from workyard.schemas.settings import DAY
from workyard.schemas.steps import Stopped, Wait
from workyard.schemas.traces import trace_of
from workyard.schemas.values import shorten
from workyard.store.store import Store
from workyard.toolbox import fibers
from workyard.toolbox.event_loop import caller, cancelable
from workyard.workers.runtime.counters import PhaseCounters
from workyard.workers.runtime.invocation import Invoker
from workyard.workers.runtime.process_table import ProcessTable
from workyard.workers.runtime.resuming import read_input, resume
from workyard.workers.runtime.states import check_final_state, dump_output, dump_state

MAX_LABEL = 120
MAX_TRACE = 16_000
MAX_SNAPSHOT = 16_000

logger = structlog.get_logger("workyard")

MayGoOn: TypeAlias = Callable[[Step, Phase], Sequence[str] | None]
"""Whether this process may run the job's next phase itself: None for no, or the Celery lists that must be empty."""


class Claimed(NamedTuple):
    """A step that its predecessor's commit claimed. The process is busy with it until `lease` is closed."""

    step: Step
    state: BaseModel | None
    lease: ExitStack


class Outcome(NamedTuple):
    outcome: str
    """stale, forwarded, committed, parked, failed, canceled or stopped."""
    next: Claimed | None = None
    failure: tuple[BaseException, bool] | None = None
    """What the step raised, and whether it will run again."""


class Runner:
    def __init__(self, registry: Registry, store: Store, processes: ProcessTable, name: str) -> None:
        self.registry = registry
        self.store = store
        self.processes = processes
        self.name = name
        self.counters = PhaseCounters(store)
        self._catalog = Catalog(store)
        self._starter = Starter(store, self._catalog, registry.start_hooks, registry.middleware)
        self._journals = JournalCache()
        self._invoker = Invoker()

    def run(
        self,
        kind: str,
        phase_name: str,
        job_id: str,
        number: int,
        *,
        claimed: Claimed | None = None,
        may_go_on: MayGoOn | None = None,
    ) -> Outcome:
        workflow = self.registry.workflows[kind]
        phase = (
            workflow.phases.get(phase_name)
            or workflow.phases_by_any_name().get(phase_name)
            or replace(_COMPENSATING, name=phase_name)
        )
        step, state, lease = claimed or (Step(self.store, job_id, number, self.processes.renewing), None, ExitStack())
        bound = structlog.contextvars.bound_contextvars(
            job=job_id, kind=kind, phase=phase_name, step=number, worker=self.name
        )
        # Stopped: the job was canceled, or the lease has gone or must run out.
        with bound, ExitStack() as traced, lease, suppress(Stopped):
            if not claimed:
                note_job = lease.enter_context(self.processes.running(step.token))
                if (outcome := step.claim(workflow, phase, self.name, under=phase_name)) != "claimed":
                    return Outcome(outcome)
                note_job(job_id)
                lease.enter_context(cancelable(step.token))
                self.counters.add_claim(step.record)
            if "headers" in step.record and (trace := trace_of(step.headers)):
                traced.enter_context(structlog.contextvars.bound_contextvars(trace_id=trace.id))
            outcome, state = self._run_claimed(step, workflow, phase, state, may_go_on)
            logger.debug("Step ended", outcome=outcome)
            if outcome == "committed" and phase.name != COMPENSATING:
                self.counters.add(kind, phase.name, step.duration)
                self._journals.forget(job_id)
            return Outcome(outcome, Claimed(step.next, state, lease.pop_all()) if step.next else None, step.failure)
        return Outcome("stopped")

    def close(self) -> None:
        self._invoker.close()

    def _run_claimed(
        self, step: Step, workflow: Workflow[Any], phase: Phase, state: BaseModel | None, may_go_on: MayGoOn | None
    ) -> tuple[str, BaseModel | None]:
        stored = self._journals.load(step, step.job_id) if "journal" in step.record else {}
        step.journal, step.retry = Journal(step, stored, strict=workflow.strict), phase.retry
        if workflow.function:  # or its `except` would undo work that the next attempt builds on
            step.call_retry = policy_for_calls(phase.retry, step.settings)
        try:
            if phase.name == COMPENSATING:
                self._invoker.invoke(
                    partial(compensation.run_newest, step, self.registry.toolbox), nullcontext(), blocks=False
                )
                end = partial(step.finish, step.state, None, partial=False)
            else:
                end, state = self._run_phase(step, workflow, phase, state, may_go_on)
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt | SystemExit):  # the process is ending, which counts as a crash
                with suppress(Stopped):
                    step.stop()
                raise
            if isinstance(step.interruption, Wait):
                return step.suspend(step.interruption), None
            if _is_stop(error):
                step.stop()
            return _fail(step, workflow, step.interruption or error), None
        return end(), state

    def _run_phase(
        self, step: Step, workflow: Workflow[Any], phase: Phase, state: BaseModel | None, may_go_on: MayGoOn | None
    ) -> tuple[partial[str], BaseModel]:
        """Returns the script that commits the step, and the state as the next step reads it."""
        more: dict[str, Any] = {}
        if state is None:
            at, state, dropped = step.read(
                partial(
                    resume,
                    workflow,
                    step.record,
                    step.state,
                    self._catalog,
                    step.notes,
                    partial(step.read_field, "dropped"),
                )
            )
            if at != step.phase:
                step.park(Wait("worker", phase=at))
            if step.record["definition"] != workflow.fingerprint:
                more = {"definition": workflow.fingerprint, "version": workflow.version, "dropped": to_json(dropped)}
        move = self._call(step, workflow, phase, state)
        step.check_not_interrupted()
        step.journal.check_complete()
        following = _following(step, workflow, phase, move)
        saved, state = dump_state(state, workflow.state, step.settings, step.notes)
        if following is None:
            finish = move if isinstance(move, Finish) else Finish()
            output = None if finish.output is FINAL_STATE else dump_output(finish.output, step.settings, step.notes)
            if output is None:
                check_final_state(saved, state, step.notes)
            return partial(step.finish, saved, output, partial=finish.partial, **more), state
        after = move.after if isinstance(move, Goto) else None
        if isinstance(move, Goto) and move.label:
            more["label"] = shorten(str(move.label), MAX_LABEL)
        if not after and may_go_on and (unless_waiting := may_go_on(step, following)) is not None:
            return partial(step.commit_and_claim, saved, workflow, following, unless_waiting, **more), state
        return partial(step.commit, saved, following, after, **more), state

    def _call(self, step: Step, workflow: Workflow[Any], phase: Phase, state: BaseModel) -> Move:
        function, limit = phase.function, step.record.get("timed_out")
        if limit:
            action = phase.on_timeout if limit == "phase" else workflow.on_timeout
            what = f'Phase "{phase.name}"' if limit == "phase" else "The job"
            if action == "fail":  # the definition changed after the deadline
                raise FatalError(f"{what} ran past its time limit.", code=f"{limit.upper()}_TIMEOUT")
            if not callable(action):
                step.note(f"{what} ran past its time limit, and did not finish.")
                return Finish(partial=True) if action == "partial" else None
            function = action

        def job_input() -> BaseModel:
            return step.read(partial(read_input, workflow, step.record, step.read_field("0"), self._catalog))

        ctx = Context(step, workflow, self.registry, self._starter, job_input)
        around = wrapped(self.registry.middleware, lambda m: m.around_step(ctx))
        written = workflow.function if workflow.function and not limit else function
        blocks = fibers.in_fiber() and not (workflow.nonblocking or inspect.iscoroutinefunction(written))
        with current.running(ctx):
            move = self._invoker.invoke(partial(_owning, step.journal, function, state, ctx), around, blocks=blocks)
        if not isinstance(move, Goto | Finish | None):
            message = f'Phase "{phase.name}" returned {type(move).__name__}. Change `state` in place, '
            message += "and return None, Goto or Finish."
            raise FatalError(message, code="INVALID_MOVE")
        if limit == "job" and not isinstance(move, Finish):
            raise FatalError(f'The job ran past its time limit in phase "{phase.name}".', code="JOB_TIMEOUT")
        return move


# A tool has a `timeout` of its own, which this must not undercut.
_COMPENSATING = Phase(COMPENSATING, lambda state, ctx: None, DAY, "fail", "")


def _owning(journal: Journal, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a phase, and tell the journal which thread or task is the phase's own."""

    async def in_own_task(coroutine: Awaitable[Any]) -> Any:
        journal.owner = caller()
        return await coroutine

    journal.owner = caller()
    value = function(*arguments)
    return in_own_task(value) if inspect.iscoroutine(value) else value


def _is_stop(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return error.subgroup(Stopped) is not None
    return isinstance(error, Stopped)


def _following(step: Step, workflow: Workflow[Any], phase: Phase, move: Move) -> Phase | None:
    if isinstance(move, Goto) and move.phase not in workflow.phases:
        message = f'"{workflow.name}" has no phase {move.phase!r}. Its phases are {", ".join(workflow.phases)}.'
        raise FatalError(message, code="INVALID_MOVE")
    following = (
        workflow.phases[move.phase] if isinstance(move, Goto) else None if move else workflow.phase_after(phase.name)
    )
    if following and step.number - (step.count("first_step") or 1) + 1 >= workflow.max_steps:
        raise FatalError(f"The job has not finished after {workflow.max_steps:,} steps (max_steps).", code="MAX_STEPS")
    return following


def _fail(step: Step, workflow: Workflow[Any], error: BaseException) -> str:
    decision = step.decide_retry(error)
    if workflow.function and (call := step.journal.handler_calls.made_for(error)):
        decision = replace(decision, action="fail")
        step.note(
            f'An `except` or `finally` block made the call "{call}" for this error, so it was not retried. A `retry` '
            "would not make the calls before it again, even if that one undid them. Undo with `ctx.compensate`."
        )
    step.failure = error, decision.action != "fail"
    trace = shorten("".join(traceback.format_exception(error))[-MAX_TRACE:], MAX_TRACE)
    logger.warning("Phase failed", code=decision.error.code, cause=decision.error.message, action=decision.action)
    snapshot = (
        step.state
        if step.record["state"] != "0" and "ending" not in step.record and len(step.state) <= MAX_SNAPSHOT
        else None
    )
    return step.fail(error, decision, trace, snapshot, stopped=isinstance(error, Unfit))
