"""One visit to a phase: the job's context, and everything that the phase may need beside it."""

from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, cast

from workyard.schemas.errors import Category
from workyard.workers.kinds.diagram.inputs.request import DiagramRequest
from workyard.workers.kinds.diagram.inputs.sources import Sources
from workyard.workers.kinds.diagram.readers.reading import Reading
from workyard.workers.kinds.diagram.settings import DiagramSettings
from workyard.workers.kinds.diagram.workflow.context import (
    Analysis,
    ErrorEntry,
    Milestone,
    Phase,
    PhaseVisit,
    WorkflowContext,
)
from workyard.workers.kinds.diagram.workflow.drafts import REQUESTED, Drafts

if TYPE_CHECKING:
    from workyard.orchestrator.execution.context import Context

MILESTONES: dict[Phase, int] = {
    "analyzing": 1,
    "manifest_creating": 2,
    "manifest_reviewing": 3,
    "svg_generating": 4,
    "svg_reviewing": 5,
}


def now() -> datetime:
    return datetime.now(UTC)


class Visit:
    def __init__(self, state: WorkflowContext, ctx: "Context", settings: DiagramSettings) -> None:
        self.state, self.execution, self.history = state, state.execution, state.history
        self.ctx, self.settings, self.drafts = ctx, settings, Drafts(ctx)
        self.phase = cast(Phase, ctx.phase)
        self.number = self.history.visits(self.phase) + 1
        self.history.phase_visits.append(PhaseVisit(phase=self.phase, visit_count=self.number, last_visit=now()))

    @property
    def request(self) -> DiagramRequest:
        return cast(DiagramRequest, self.ctx.input)

    @property
    def analysis(self) -> Analysis:
        assert self.state.analysis is not None
        return self.state.analysis

    @cached_property
    def sources(self) -> Sources:
        return Sources(self.request, self.settings, self.ctx.settings.max_attachment_megapixels)

    @cached_property
    def requested(self) -> Reading:
        """What the rules find in the request. A cached analysis has not read it, so its first user does."""
        if self.drafts.has(REQUESTED):
            return self.drafts.reading(REQUESTED)
        self.drafts.save(REQUESTED, self.sources.reading)
        return self.sources.reading

    def pass_milestone(self) -> None:
        number = self.execution.checkpoint = MILESTONES[self.phase]
        self.history.checkpoints.append(Milestone(checkpoint=number, phase=self.phase, step=self.ctx.step, at=now()))

    def log_error(self, code: str, message: str, category: Category = "fatal") -> None:
        """For an error that the job outlives, which the engine therefore never sees."""
        self.ctx.log(message, code=code)
        self.history.errors.append(
            ErrorEntry(
                timestamp=now(),
                phase=self.phase,
                error_code=code,
                error_message=message,
                error_category=category,
                retry_count=self.ctx.attempt - 1,
            )
        )

    def copy_error_log(self) -> None:
        """A step that fails commits nothing, so its errors reach the history from the engine's log."""
        records = self.ctx.errors()
        entries = [ErrorEntry.model_validate(record, from_attributes=True) for record in records]
        self.history.errors += [entry for entry in entries if entry not in self.history.errors]

    def tokens_used(self) -> int:
        if not self.ctx.model.available:
            return 0
        usage = self.ctx.job().usage
        return usage.input_tokens + usage.output_tokens if usage else 0
