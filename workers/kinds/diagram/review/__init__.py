"""Reviews of a manifest and of a drawing: four measured categories, a score, and what to do next."""

from workyard.workers.kinds.diagram.review.manifest_review import review_manifest
from workyard.workers.kinds.diagram.review.svg_review import review_svg
from workyard.workers.kinds.diagram.review.verdict import (
    SCORE_BANDS,
    Action,
    Categories,
    Review,
    RevisionTarget,
    action_for,
)

__all__ = [
    "SCORE_BANDS",
    "Action",
    "Categories",
    "Review",
    "RevisionTarget",
    "action_for",
    "review_manifest",
    "review_svg",
]
