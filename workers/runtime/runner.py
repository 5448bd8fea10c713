"""Runs one delivery of a step: claim it, call its phase, and store whatever came of that."""

import traceback
from typing import Any, NamedTuple

import structlog
from pydantic import BaseModel, ValidationError

from workyard.orchestrator.broker.messages import Wakeup
from workyard.orchestrator.definitions.registry import Registry
from workyard.orchestrator.definitions.workflow import FINAL_STATE, Finish, Goto, Move, Phase, Workflow
from workyard.orchestrator.execution.context import Context
from workyard.orchestrator.execution.step import Step
from workyard.schemas.errors import FatalError, describe_faults
from workyard.schemas.middleware import wrapped
from workyard.schemas.steps import Stopped, Wait
from workyard.schemas.values import shorten
from workyard.store.store import Store
from workyard.workers.runtime.invocation import Invoker
from workyard.workers.runtime.process_table import ProcessTable
from workyard.workers.runtime.states import dump_output, dump_state, parse_input, parse_state

MAX_TRACE = 16_000
MAX_SNAPSHOT = 16_000

logger = structlog.get_logger("workyard")


class Outcome(NamedTuple):
    outcome: str
    """stale, committed, parked, failed, canceled or stopped."""
    next: Wakeup | None = None
    """The job's next step if it is ready, for the caller to publish."""


class Runner:
    def __init__(self, registry: Registry, store: Store, processes: ProcessTable, name: str) -> None:
        self.registry = registry
        self.store = store
        self.processes = processes
        self.name = name
        self._invoker = Invoker()

    def run(self, kind: str, phase_name: str, job_id: str, number: int) -> Outcome:
        workflow = self.registry.workflows[kind]
        phase = workflow.phases[phase_name]
        step = Step(self.store, job_id, number, self.processes.renewing)
        bound = structlog.contextvars.bound_contextvars(job=job_id, phase=phase_name, step=number, worker=self.name)
        try:
            with bound, self.processes.running(step.token) as claimed:
                if not step.claim(workflow, phase, self.name):
                    return Outcome("stale")
                claimed(job_id)
                outcome = self._run_claimed(step, workflow, phase)
                logger.debug("Step ended", outcome=outcome)
        except Stopped:  # Redis stayed away, so the lease must run out
            return Outcome("stopped")
        return Outcome(outcome, step.next)

    def close(self) -> None:
        self._invoker.close()

    def _run_claimed(self, step: Step, workflow: Workflow[Any], phase: Phase) -> str:
        try:
            state = _load_state(step, workflow)
            move = self._call(step, workflow, phase, state)
            step.check_not_interrupted()
            following = _following(step, workflow, phase, move)
            saved = dump_state(state, workflow.state, step.settings, step.notes).data
            finish = move if isinstance(move, Finish) else Finish()
            output = None if finish.output is FINAL_STATE else dump_output(finish.output, step.settings, step.notes)
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt | SystemExit):  # the process is ending, which counts as a crash
                step.stop()
                self.store.publish([step.next] if step.next else [])
                raise
            if isinstance(step.interruption, Wait):
                return step.suspend(step.interruption)
            if _is_stop(error):
                return step.stop()
            return _fail(step, step.interruption or error)
        if following is None:
            return step.finish(saved, output, partial=finish.partial)
        return step.commit(saved, following, move.after if isinstance(move, Goto) else None)

    def _call(self, step: Step, workflow: Workflow[Any], phase: Phase, state: BaseModel) -> Move:
        function, limit = phase.function, step.fields.get("timed_out")
        if limit:
            action = phase.on_timeout if limit == "phase" else workflow.on_timeout
            what = f'Phase "{phase.name}"' if limit == "phase" else "The job"
            if action == "fail":  # the definition changed after the deadline
                raise FatalError(f"{what} ran past its time limit.", code=f"{limit.upper()}_TIMEOUT")
            if not callable(action):
                step.notes.append(f"{what} ran past its time limit, and did not finish.")
                return Finish(partial=True) if action == "partial" else None
            function = action
        ctx = Context(step, workflow, self.registry)
        around = wrapped(self.registry.middleware, lambda m: m.around_step(ctx))
        move = self._invoker.invoke(lambda: function(state, ctx), around)
        if not isinstance(move, Goto | Finish | None):
            message = f'Phase "{phase.name}" returned {type(move).__name__}. Change `state` in place, '
            message += "and return None, Goto or Finish."
            raise FatalError(message, code="INVALID_MOVE")
        if limit == "job" and not isinstance(move, Finish):
            raise FatalError(f'The job ran past its time limit in phase "{phase.name}".', code="JOB_TIMEOUT")
        return move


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


def _load_state(step: Step, workflow: Workflow[Any]) -> BaseModel:
    first = step.fields["state"] == "0"
    try:
        if first:
            state: BaseModel = workflow.first_state(parse_input(step.state, workflow.input, step.notes))
            step.state = b""  # the input is not a state, so the first checkpoint is always written
            return state
        return parse_state(step.state, workflow.state, step.notes)
    except ValidationError as error:
        what = "The input" if first else "The saved state"
        message = f'{what} does not fit "{workflow.name}" as this worker defines it: {describe_faults(error.errors())}.'
        raise FatalError(message, code="SCHEMA_VALIDATION_ERROR") from None


def _fail(step: Step, error: BaseException) -> str:
    decision = step.decide_retry(error)
    trace = shorten("".join(traceback.format_exception(error))[-MAX_TRACE:], MAX_TRACE)
    logger.warning("Phase failed", code=decision.error.code, cause=decision.error.message, action=decision.action)
    snapshot = step.state if 0 < len(step.state) <= MAX_SNAPSHOT else None
    return step.fail(error, decision, trace, snapshot)
