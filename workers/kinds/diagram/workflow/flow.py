"""The flow of a diagram job: what each phase and each timeout does, and the one way from a phase to the next."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

from workyard.orchestrator.definitions.workflow import Finish, Goto
from workyard.schemas.errors import FatalError, PhaseError, WorkyardError
from workyard.workers.kinds.diagram.analyzing import analysis
from workyard.workers.kinds.diagram.analyzing.analysis_cache import AnalysisCache, Findings
from workyard.workers.kinds.diagram.delivering.delivery import deliver, has_draft
from workyard.workers.kinds.diagram.forge import forging
from workyard.workers.kinds.diagram.manifests import gateway
from workyard.workers.kinds.diagram.review import reviewing
from workyard.workers.kinds.diagram.settings import DiagramSettings
from workyard.workers.kinds.diagram.workflow import drafts, moves
from workyard.workers.kinds.diagram.workflow.context import Attempt, Phase, Place, WorkflowContext
from workyard.workers.kinds.diagram.workflow.contract import check_context
from workyard.workers.kinds.diagram.workflow.visit import Visit

if TYPE_CHECKING:
    from workyard.orchestrator.execution.context import Context

Occasion = Literal["visit", "phase_timeout", "job_timeout"]
Work = Callable[[Visit], Place]


def advance(state: WorkflowContext, ctx: "Context", settings: DiagramSettings, occasion: Occasion) -> Goto | Finish:
    began, visit = time.monotonic(), Visit(state, ctx, settings)
    if occasion != "visit" or ctx.attempt > 1:
        visit.copy_error_log()
    work, on_timeout = PHASES[visit.phase]
    target = {"visit": work, "phase_timeout": on_timeout, "job_timeout": _job_timed_out}[occasion](visit)
    moves.check_move(visit.phase, target, fast_path=visit.analysis.fast_path_eligible)
    if moves.is_cycle(state, target):
        target = _break_cycle(visit, target)
    move: Goto | Finish = Goto(target)
    if target in ("completed", "partial_success"):
        move = deliver(visit, partial=target == "partial_success")
        target = "partial_success" if move.partial else "completed"
    timers, state.execution.phase = state.execution.timers, target
    timers[visit.phase] = timers.get(visit.phase, 0) + round(1000 * (time.monotonic() - began))
    check_context(state)
    return move


def analyzing(visit: Visit) -> Place:
    state, sources, settings = visit.state, visit.sources, visit.settings
    cache = AnalysisCache(visit.ctx, sources.identity)
    if findings := cache.load():
        findings.analysis.cached = True
    else:
        findings = Findings(
            analysis=analysis.measure(sources.text, visit.requested, settings),
            user_intent=analysis.user_intent(sources),
            face_shares=analysis.face_shares(sources),
        )
        cache.save(findings, settings.keep_analysis)
    state.workflow_id, state.input_hash = visit.ctx.job_id, sources.input_hash
    state.created_at = visit.ctx.job().created_at
    state.input = analysis.describe_input(sources, findings.face_shares, findings.user_intent, settings)
    state.analysis = findings.analysis
    visit.pass_milestone()
    return "manifest_creating"


def manifest_creating(visit: Visit) -> Place:
    answer = gateway.make_manifest(visit)
    try:
        made = answer.unwrap()
    except WorkyardError as error:
        return _maker_failed(visit, error)
    path = made.manifest_path
    visit.execution.manifest = Attempt(
        path=path, manifest_path=path, layout=made.layout_selected, answer=answer.model_dump()
    )
    visit.execution.revision = None
    visit.pass_milestone()
    return "svg_generating" if visit.analysis.fast_path_eligible else "manifest_reviewing"


def svg_generating(visit: Visit) -> Place:
    answer = forging.make_svg(visit)
    try:
        made = answer.unwrap()
    except WorkyardError as error:
        return _maker_failed(visit, error)
    visit.execution.svg = Attempt(
        path=made.svg_path,
        manifest_path=made.manifest_path,
        layout=made.layout,
        score=made.score,
        issues=made.issues,
        answer=answer.model_dump(),
    )
    visit.execution.iteration_count += made.layouts_tried
    visit.execution.revision = None
    visit.pass_milestone()
    return "svg_reviewing"


def _maker_failed(visit: Visit, error: WorkyardError) -> Place:
    """The engine retries or rolls back. Once it would give up, a reviewed attempt is better than nothing."""
    if visit.ctx.will_retry(error) or visit.number == 1:
        raise error
    visit.log_error(error.code, error.message, error.category if isinstance(error, PhaseError) else "fatal")
    return _stop(visit, error.code, f"A revision failed ({error.code}): {error.message}")


def _stop(visit: Visit, code: str, why: str) -> Place:
    """A partial success if there is a draft to deliver, and otherwise a failure."""
    if not has_draft(visit.execution):
        raise FatalError(f"{why} There is no draft to deliver.", code=code)
    visit.ctx.note(why)
    return "partial_success"


def _break_cycle(visit: Visit, target: Place) -> Place:
    why = f"CYCLE_DETECTED: the job was stopped before visit {visit.history.visits(target) + 1} to {target}."
    visit.log_error("CYCLE_DETECTED", why)
    return _stop(visit, "CYCLE_DETECTED", why)


def _overran(visit: Visit, limit: str | None = None) -> str:
    setting = f"{limit or visit.phase}_timeout"
    seconds = getattr(visit.settings, setting)
    return f"The {limit or f'phase {visit.phase}'} ran past its {seconds:g} s (WORKYARD_DIAGRAM_{setting.upper()})."


def _analysis_timed_out(visit: Visit) -> Place:
    raise FatalError(_overran(visit), code="ANALYSIS_TIMEOUT")


def _gateway_timed_out(visit: Visit) -> Place:
    if visit.drafts.has(path := drafts.manifest_path(visit.number)):
        visit.execution.manifest = Attempt(path=path, manifest_path=path, layout="unfinished")
    return _stop(visit, "PHASE_TIMEOUT", _overran(visit))


def _forge_timed_out(visit: Visit) -> Place:
    if visit.drafts.has(path := drafts.svg_path(visit.number)):
        draft = Attempt(path=path, manifest_path=forging.manifest_to_draw(visit), layout="unfinished")
        reviewing.keep_if_best(visit, "svg", draft, reviewing.review_drawing(visit, draft))
    return _stop(visit, "PHASE_TIMEOUT", _overran(visit))


def _review_timed_out(visit: Visit) -> Place:
    visit.ctx.note(f"{_overran(visit)} The job went on without that review.")
    return "svg_generating" if visit.phase == "manifest_reviewing" else "completed"


def _job_timed_out(visit: Visit) -> Place:
    return _stop(visit, "JOB_TIMEOUT", _overran(visit, "job"))


PHASES: dict[Phase, tuple[Work, Work]] = {
    "analyzing": (analyzing, _analysis_timed_out),
    "manifest_creating": (manifest_creating, _gateway_timed_out),
    "manifest_reviewing": (reviewing.manifest_reviewing, _review_timed_out),
    "svg_generating": (svg_generating, _forge_timed_out),
    "svg_reviewing": (reviewing.svg_reviewing, _review_timed_out),
}
"""Each phase's work, and what its timeout does."""
