"""What the two makers answer, whether they succeed or not."""

import time
from collections.abc import Callable
from typing import Generic, Literal, Self, TypeVar

from pydantic import BaseModel, NonNegativeInt, PositiveInt, PrivateAttr, ValidationError, model_validator

from workyard.schemas.errors import FatalError, RecoverableError, TransientError, WorkyardError, describe_faults
from workyard.workers.kinds.diagram.workflow.context import Score

NextAction = Literal["proceed", "retry", "fix", "escalate"]
Data = TypeVar("Data", bound=BaseModel)


class GatewayData(BaseModel):
    manifest_path: str
    early_quality_score: Score
    entities_extracted: NonNegativeInt
    layout_selected: str


class ForgeData(BaseModel):
    svg_path: str
    self_validation_passed: bool
    mxcell_count: NonNegativeInt
    file_size_bytes: PositiveInt
    manifest_path: str
    layout: str
    layouts_tried: PositiveInt
    score: Score
    issues: list[str]


class MakerError(BaseModel):
    code: str
    message: str
    recoverable: bool


class Metrics(BaseModel):
    duration_ms: NonNegativeInt
    tokens_used: NonNegativeInt


class Answer(BaseModel, Generic[Data]):
    """After a failure, `retry` means the same again later, `fix` another way, and `escalate` that only the user can."""

    success: bool
    data: Data | None = None
    error: MakerError | None = None
    metrics: Metrics
    next_action: NextAction
    _cause: WorkyardError | None = PrivateAttr(default=None)

    def caused_by(self, cause: WorkyardError | None) -> Self:
        self._cause = cause
        return self

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if not self.success == (self.data is not None) == (self.error is None) == (self.next_action == "proceed"):
            raise ValueError("a success has data and proceeds, and a failure has an error and does not")
        return self

    def unwrap(self) -> Data:
        """The data, or else the failure, raised for the engine to retry, roll back or report."""
        if self.data is None:
            raise self._cause or FatalError(str(self.error))
        return self.data


def answer_of(make: Callable[[], Data], tokens: Callable[[], int] = lambda: 0) -> Answer[Data]:
    began, tokens_before = time.monotonic(), tokens()
    data, cause = None, None
    try:
        data = make()
    except ValidationError as error:
        message = f"A maker's answer is not valid: {describe_faults(error.errors())}."
        raise FatalError(message, code="SCHEMA_VALIDATION_ERROR") from error
    except WorkyardError as error:
        cause = error
    action = _next_action(cause)
    answer: Answer[Data] = Answer(
        success=cause is None,
        data=data,
        error=cause and MakerError(code=cause.code, message=cause.message, recoverable=action != "escalate"),
        metrics=Metrics(duration_ms=round(1000 * (time.monotonic() - began)), tokens_used=tokens() - tokens_before),
        next_action=action,
    )
    return answer.caused_by(cause)


def _next_action(cause: WorkyardError | None) -> NextAction:
    if cause is None:
        return "proceed"
    return (
        "retry" if isinstance(cause, TransientError) else "fix" if isinstance(cause, RecoverableError) else "escalate"
    )
