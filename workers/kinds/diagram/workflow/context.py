"""A diagram job's state. schemas/workflow-context-v5.schema.json is the same contract, for readers in any language."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt

from workyard.schemas.errors import Category

Phase = Literal["analyzing", "manifest_creating", "manifest_reviewing", "svg_generating", "svg_reviewing"]
Place = Literal[Phase, "completed", "partial_success", "failed"]
Subject = Literal["manifest", "svg"]
InputType = Literal["text", "visual", "portrait"]
Complexity = Literal["simple", "moderate", "complex"]
Score = Annotated[int, Field(ge=0, le=100)]
Hash = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Uuid = Annotated[
    str, Field(pattern=r"^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$", json_schema_extra={"format": "uuid"})
]

MAX_REVISIONS = {"manifest": 2, "svg": 2, "total": 4}


class Section(BaseModel):
    # Built on first use, since every `App()` imports this module.
    model_config = ConfigDict(defer_build=True)


class AttachedFile(Section):
    """The bytes stay in the job's input. `face_share` is how much of an image its largest face covers."""

    name: str
    size: NonNegativeInt
    hash: Hash
    face_share: float | None = None


class Input(Section):
    """Never changes after the analysis."""

    type: InputType
    raw_content: str
    attached_files: list[AttachedFile] = []
    user_intent: str = ""


class Analysis(Section):
    complexity: Complexity
    entities: NonNegativeInt
    relationships: NonNegativeInt
    groups: NonNegativeInt
    quality_threshold: Score
    max_iterations: int = Field(ge=1)
    fast_path_eligible: bool
    template: str | None = None
    cached: bool = False


class Attempt(Section):
    """What a maker made on one visit. Paths name draft artifacts, and `score` is the last one that it was given."""

    path: str
    manifest_path: str
    layout: str
    score: Score | None = None
    issues: list[str] = []
    answer: dict[str, Any] | None = Field(default=None, description="What the maker answered.")


class Revision(Section):
    """What the last review asks of a maker."""

    issues: list[str]
    simplify: bool = False


class RevisionCount(Section):
    manifest: int = Field(ge=0, le=MAX_REVISIONS["manifest"])
    svg: int = Field(ge=0, le=MAX_REVISIONS["svg"])
    total: int = Field(ge=0, le=MAX_REVISIONS["total"])


class Execution(Section):
    """`phase` is where the job goes on from here, and `checkpoint` the milestone that it passed last."""

    phase: Place
    checkpoint: int = Field(ge=0, le=5)
    revision_count: RevisionCount
    manifest: Attempt | None = None
    svg: Attempt | None = None
    best: dict[str, Attempt] = Field(default={}, description="The best reviewed attempt at the manifest and the SVG.")
    revision: Revision | None = None
    iteration_count: NonNegativeInt = Field(default=0, description="Layouts tried so far.")
    timers: dict[str, NonNegativeInt] = Field(default={}, description="Milliseconds spent in each phase.")


class ReviewEntry(Section):
    """`action` is what was done, which the job's threshold and earlier attempts may make differ from the score's."""

    subject: Subject
    path: str
    score: Score
    categories: dict[str, int]
    issues: list[str]
    action: str
    revision_target: str | None
    at: datetime


class ErrorEntry(Section):
    timestamp: datetime
    phase: str
    error_code: str
    error_message: str
    error_category: Category
    retry_count: NonNegativeInt = 0


class Milestone(Section):
    """`step` is the engine's step, whose checkpoint holds the context as it was then."""

    checkpoint: int = Field(ge=1, le=5)
    phase: Phase
    step: int
    at: datetime


class PhaseVisit(Section):
    phase: Phase
    visit_count: int = Field(ge=1)
    last_visit: datetime


class History(Section):
    """Append only."""

    reviews: list[ReviewEntry] = []
    errors: list[ErrorEntry] = []
    checkpoints: list[Milestone] = []
    phase_visits: list[PhaseVisit] = []

    def visits(self, phase: Place) -> int:
        return sum(visit.phase == phase for visit in self.phase_visits)


class WorkflowContext(Section):
    """The state of a diagram job, version 5."""

    workflow_id: Uuid
    input_hash: Hash
    created_at: datetime | None = None
    input: Input
    analysis: Analysis | None = None
    execution: Execution
    history: History = Field(default_factory=History)


def blank_context(_request: object = None) -> WorkflowContext:
    """What the first phase is given, and fills in before the first checkpoint."""
    return WorkflowContext(
        workflow_id="00000000-0000-0000-0000-000000000000",
        input_hash="0" * 64,
        input=Input(type="text", raw_content=""),
        execution=Execution(phase="analyzing", checkpoint=0, revision_count=RevisionCount(manifest=0, svg=0, total=0)),
    )
