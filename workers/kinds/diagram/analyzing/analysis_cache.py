"""The analysis of an input, kept in Redis for a day under the input's hash."""

from typing import TYPE_CHECKING

from pydantic import BaseModel, ValidationError

from workyard.workers.kinds.diagram.workflow.context import Analysis

if TYPE_CHECKING:
    from workyard.orchestrator.execution.context import Context


class Findings(BaseModel):
    analysis: Analysis
    user_intent: str
    face_shares: dict[str, float | None]


class AnalysisCache:
    def __init__(self, ctx: "Context", identity: str) -> None:
        self._cache = ctx.cache
        self._key = f"diagram-analysis:{identity}"

    def load(self) -> Findings | None:
        try:
            return Findings.model_validate_json(self._cache.get(self._key) or b"")
        except ValidationError:  # none, or one of another release
            return None

    def save(self, findings: Findings, seconds: float) -> None:
        # A worker that cannot look for faces must not answer for those that can.
        if None not in findings.face_shares.values():
            self._cache.set(self._key, findings.model_dump_json(), ttl=seconds)
