"""From faults to a score, and from a score to what happens next."""

import math
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

Action = Literal["proceed", "proceed_with_note", "fix_and_retry", "auto_simplify", "partial_success", "escalate"]
RevisionTarget = Literal["manifest_gateway", "svg_forge", "user"]
Category = Literal["completeness", "legibility", "layout", "compatibility"]

CATEGORIES: tuple[Category, ...] = ("completeness", "legibility", "layout", "compatibility")
CATEGORY_POINTS = 25
SCORE_BANDS: tuple[tuple[int, Action], ...] = (
    (90, "proceed"),
    (85, "proceed_with_note"),
    (70, "fix_and_retry"),
    (50, "auto_simplify"),
    (30, "partial_success"),
    (0, "escalate"),
)
# What the first case of a fault costs when that alone must keep an artifact from passing.
BLOCKING = 16
_CASES_QUOTED = 3


def action_for(score: int) -> Action:
    return next(action for floor, action in SCORE_BANDS if score >= floor)


class Categories(BaseModel):
    completeness: int = Field(ge=0, le=CATEGORY_POINTS, description="Required items and consistency")
    legibility: int = Field(ge=0, le=CATEGORY_POINTS, description="Structure and legibility")
    layout: int = Field(ge=0, le=CATEGORY_POINTS, description="Layout and style")
    compatibility: int = Field(ge=0, le=CATEGORY_POINTS, description="Technical compatibility with draw.io")


class Review(BaseModel):
    """`revision_target` is who could raise the score: nobody when there are no issues, the user when it is hopeless."""

    score: int = Field(ge=0, le=100)
    categories: Categories
    issues: list[str]
    action: Action
    revision_target: RevisionTarget | None


class Fault(NamedTuple):
    """One kind of fault. It costs `least` points for one case, rising to `most` when all `among` items have it."""

    category: Category
    what: str
    cases: Sequence[str]
    among: int
    least: float
    most: float = CATEGORY_POINTS
    target: RevisionTarget = "svg_forge"

    @property
    def cost(self) -> float:
        return self.least + (self.most - self.least) * min(1, (len(self.cases) - 1) / max(1, self.among - 1))

    @property
    def issue(self) -> str:
        more = len(self.cases) - _CASES_QUOTED
        return f"{self.what}: {', '.join(self.cases[:_CASES_QUOTED])}{f' and {more} more' if more > 0 else ''}."


def quoted(label: str) -> str:
    line = " ".join(label.split())
    return f'"{line}"' if len(line) <= 40 else f'"{line[:39]}…"'


def verdict(faults: Iterable[Fault], *, present: float = 1) -> Review:
    """`present` is the share of the required items that are there: what is absent earns nothing in any category."""
    found = sorted((fault for fault in faults if fault.cases), key=lambda fault: -fault.cost)
    points: dict[str, int] = {}
    for category in CATEGORIES:
        left = CATEGORY_POINTS - sum(fault.cost for fault in found if fault.category == category)
        points[category] = max(0, math.ceil(left * present))
    score = sum(points.values())
    action = action_for(score)
    # No drawing can mend a manifest, so a blocking fault there goes first whatever else is wrong.
    culprit = next((f for f in found if f.target == "manifest_gateway" and f.cost >= BLOCKING), next(iter(found), None))
    return Review(
        score=score,
        categories=Categories(**points),
        issues=[fault.issue for fault in found],
        action=action,
        revision_target="user" if action == "escalate" else culprit.target if culprit else None,
    )
