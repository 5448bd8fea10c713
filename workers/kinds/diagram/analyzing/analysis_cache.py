"""The analysis of an input, kept in Redis for a day under the input's hash."""

from typing import TYPE_CHECKING

from pydantic import BaseModel, ValidationError

from workyard.schemas.scripts import milliseconds
from workyard.workers.diagram.context import Analysis

if TYPE_CHECKING:
    from workyard.orchestrator.context import Context


class Findings(BaseModel):
    analysis: Analysis
    user_intent: str
    face_shares: dict[str, float | None]


class AnalysisCache:
    def __init__(self, ctx: "Context", identity: str) -> None:
        self._step = ctx._step
        self._key = self._step.store.key("cache", f"diagram-analysis:{identity}")

    def load(self) -> Findings | None:
        try:
            return Findings.model_validate_json(self._command("GET") or b"")
        except ValidationError:  # none, or one of another release
            return None

    def save(self, findings: Findings, seconds: float) -> None:
        # A worker that cannot look for faces must not answer for those that can.
        if None not in findings.face_shares.values():
            self._command("SET", findings.model_dump_json(), "PX", max(1, milliseconds(seconds)))

    def _command(self, name: str, *arguments: str | int) -> bytes | None:
        def send() -> object:
            with self._step.store.redis() as client:
                return client.execute_command(name, self._key, *arguments)

        reply = self._step.read(send)
        return reply if isinstance(reply, bytes) else None
