"""The two review phases: score the last attempt, remember the best, and say where the job goes."""

from workyard.schemas.errors import FatalError
from workyard.workers.kinds.diagram.manifests.gateway import review_against_request
from workyard.workers.kinds.diagram.review import Action, Review, review_svg
from workyard.workers.kinds.diagram.workflow import moves
from workyard.workers.kinds.diagram.workflow.context import (
    MAX_REVISIONS,
    Attempt,
    Place,
    ReviewEntry,
    Revision,
    Subject,
)
from workyard.workers.kinds.diagram.workflow.visit import Visit, now

_WORDS = {"manifest": "manifest", "svg": "drawing", "total": "manifest and the drawing"}
_ADVICE = {
    "manifest": "Name each part and connection plainly, or write them as arrows or Mermaid.",
    "svg": "Split the diagram into smaller ones, or shorten its labels.",
}


def manifest_reviewing(visit: Visit) -> Place:
    attempt = visit.execution.manifest
    assert attempt is not None
    review = review_against_request(visit.drafts.reading(attempt.path), visit.requested)
    target = _act(visit, "manifest", attempt, review, onward="svg_generating")
    if target == "svg_generating":
        best = visit.execution.manifest = visit.execution.best["manifest"]
        if (best.score or 0) < max(90, visit.analysis.quality_threshold):
            visit.ctx.note(" ".join([f"The manifest scored {best.score} of 100.", *best.issues]))
    return target


def svg_reviewing(visit: Visit) -> Place:
    attempt = visit.execution.svg
    assert attempt is not None
    return _act(visit, "svg", attempt, review_drawing(visit, attempt), onward="completed")


def review_drawing(visit: Visit, attempt: Attempt) -> Review:
    manifest = visit.drafts.reading(attempt.manifest_path).manifest
    svg = visit.drafts.svg(attempt.path)
    return review_svg(svg, manifest, structure_only=visit.analysis.fast_path_eligible, again=True)


def keep_if_best(visit: Visit, subject: Subject, attempt: Attempt, review: Review) -> None:
    attempt.score, attempt.issues = review.score, review.issues
    best = visit.execution.best.get(subject)
    if best is None or review.score > (best.score or 0):
        visit.execution.best[subject] = attempt


def _act(visit: Visit, subject: Subject, attempt: Attempt, review: Review, *, onward: Place) -> Place:
    culprit: Subject = "manifest" if review.revision_target == "manifest_gateway" else subject
    best = visit.execution.best.get(subject)
    action = moves.decide(
        review.score,
        best_before=best.score if best else None,
        threshold=visit.analysis.quality_threshold,
        may_revise=moves.revision_remains(visit.state, culprit),
    )
    keep_if_best(visit, subject, attempt, review)
    _record(visit, subject, attempt, review, action)
    if action == "escalate":
        message = f"The {_WORDS[subject]} scored {review.score} of 100, too low to deliver."
        raise FatalError(" ".join([message, *review.issues, _ADVICE[subject]]), code="REVIEW_SCORE_TOO_LOW")
    if action == "partial_success":
        visit.ctx.note(f"The job stopped at a {_WORDS[subject]} that scored too low to be revised.")
        return "partial_success"
    if action in ("proceed", "proceed_with_note"):
        visit.pass_milestone()
        return onward
    if culprit != subject:
        visit.execution.best.pop("manifest", None)  # it passed its own review, but must not be chosen again
    return _revise(visit, culprit, Revision(issues=review.issues, simplify=action == "auto_simplify"), onward)


def _revise(visit: Visit, culprit: Subject, revision: Revision, onward: Place) -> Place:
    counts = visit.execution.revision_count
    if limit := moves.limit_reached(counts, culprit):
        visit.ctx.note(f"The limit of {MAX_REVISIONS[limit]} revisions of the {_WORDS[limit]} was reached.")
        return onward if limit == "manifest" else "partial_success"
    setattr(counts, culprit, getattr(counts, culprit) + 1)
    counts.total += 1
    visit.execution.revision = revision
    return moves.MAKERS[culprit]


def _record(visit: Visit, subject: Subject, attempt: Attempt, review: Review, action: Action) -> None:
    entry = review.model_dump() | {"subject": subject, "path": attempt.path, "action": action, "at": now()}
    visit.history.reviews.append(ReviewEntry.model_validate(entry))
    if action != "proceed":
        visit.ctx.log(f"The {_WORDS[subject]} scored {review.score}.", action=action, issues=review.issues)
