"""Where a job may go, and what a review's score makes it do. These are pure rules over the context."""

from typing import Literal

from workyard.schemas.errors import FatalError
from workyard.workers.kinds.diagram.review import Action, action_for
from workyard.workers.kinds.diagram.workflow.context import (
    MAX_REVISIONS,
    Phase,
    Place,
    RevisionCount,
    Subject,
    WorkflowContext,
)

PASSING = 85
MAX_VISITS = 3
MAKERS: dict[Subject, Phase] = {"manifest": "manifest_creating", "svg": "svg_generating"}
MOVES: dict[Phase, set[Place]] = {
    "analyzing": {"manifest_creating", "failed"},
    "manifest_creating": {"manifest_reviewing", "svg_generating", "partial_success", "failed"},
    "manifest_reviewing": {"svg_generating", "manifest_creating", "partial_success", "failed"},
    "svg_generating": {"svg_reviewing", "partial_success", "failed"},
    "svg_reviewing": {"completed", "svg_generating", "manifest_creating", "partial_success", "failed"},
}


def check_move(origin: Phase, target: Place, *, fast_path: bool) -> None:
    skips_the_review = (origin, target) == ("manifest_creating", "svg_generating")
    if target not in MOVES[origin] or (skips_the_review and not fast_path):
        raise FatalError(f"A diagram job cannot go from {origin} to {target}.", code="INVALID_MOVE")


def limit_reached(counts: RevisionCount, subject: Subject) -> Literal["manifest", "svg", "total"] | None:
    if counts.total >= MAX_REVISIONS["total"]:
        return "total"
    return subject if getattr(counts, subject) >= MAX_REVISIONS[subject] else None


def is_cycle(context: WorkflowContext, target: Place) -> bool:
    return context.history.visits(target) >= MAX_VISITS


def revision_remains(context: WorkflowContext, subject: Subject) -> bool:
    """Whether there is room for a revision and for the drawing that must follow it."""
    blocked = is_cycle(context, MAKERS[subject]) or is_cycle(context, "svg_generating")
    return not blocked and limit_reached(context.execution.revision_count, subject) is None


def decide(score: int, *, best_before: int | None, threshold: int, may_revise: bool) -> Action:
    """The score's band, bent by the job's threshold, and by an earlier attempt that is there to fall back on."""
    if best_before is not None and score <= best_before:
        if best_before >= PASSING:
            return "proceed_with_note"
        if action_for(score) == "escalate":
            return "partial_success"
    if PASSING <= score < threshold:
        return "fix_and_retry" if may_revise else "proceed_with_note"
    return action_for(score)
