"""The shapes of requests, and of the replies that only HTTP has."""

from datetime import UTC, datetime
from typing import Annotated, Any, cast

from fastapi import Header
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic_core import PydanticCustomError

from workyard.orchestrator.client.filters import Filters
from workyard.orchestrator.client.job_reader import MAX_PAGE
from workyard.orchestrator.client.options import MAX_TEXT
from workyard.schemas.catalog import QueueInfo, WorkerInfo
from workyard.schemas.errors import InvalidInput
from workyard.schemas.jobs import Priority, Status
from workyard.schemas.values import shorten


def _from_iso(text: str) -> datetime:
    """Pydantic alone would take "2026" for seconds. With no zone it is UTC, so that every server reads it alike."""
    try:
        moment = datetime.fromisoformat(text.upper())
    except (ValueError, AttributeError):
        raise PydanticCustomError("time", "Give an ISO 8601 time such as 2030-01-31T09:00Z, with + as %2B") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


MAX_BATCH = 1000
IdempotencyKey = Annotated[str | None, Header(alias="Idempotency-Key", min_length=1, max_length=MAX_TEXT)]
Moment = Annotated[datetime, BeforeValidator(_from_iso)]


class JobSelection(BaseModel):
    # Dropped, a misspelt filter would give every job to a caller that may go on to cancel them.
    model_config = ConfigDict(extra="forbid")

    status: list[Status] | None = Field(default=None, description="Any of these.")
    kind: str | None = None
    label: list[str] | None = Field(default=None, description="`name:value`. All of these.")
    parent_id: str | None = None
    since: Moment | None = Field(default=None, description="Created at or after.")
    until: Moment | None = Field(default=None, description="Created before.")
    error_code: str | None = None
    search: str | None = Field(default=None, description="The beginning of an id, or words of a title.")

    def filters(self) -> Filters:
        labels: dict[str, str] = {}
        for text in self.label or ():
            name, colon, value = text.partition(":")
            if not colon:
                raise InvalidInput(f"label takes name:value, not {shorten(repr(text), 60)}.")
            if labels.setdefault(name, value) != value:
                raise InvalidInput(f"The label {shorten(repr(name), 60)} is given two values, and a job has only one.")
        given = {name: getattr(self, name) for name in JobSelection.model_fields if name != "label"}
        return cast(Filters, given | {"labels": labels or None})


class JobFilter(JobSelection):
    limit: int = Field(default=50, ge=1, le=MAX_PAGE)
    cursor: str | None = None


MaxCost = Annotated[
    float | None, Field(gt=0, description="The most US dollars for the model calls of a job and its descendants.")
]


class Body(BaseModel):
    # A misspelt field is refused rather than dropped.
    model_config = ConfigDict(extra="forbid", strict=True)


class JobRequest(Body):
    kind: str
    input: dict[str, Any] | None = Field(default=None, description="Checked against the kind's `input_schema`.")
    priority: Priority = "normal"
    labels: dict[str, str] | None = None
    delay: float | None = Field(default=None, ge=0, description="Seconds before the job may start.")
    callback_url: str | None = None
    debounce: str | None = Field(
        default=None, description="Until that job begins, a start with this key replaces its input."
    )
    max_delay: float | None = Field(default=None, ge=0, description="The most seconds that debouncing may put it off.")
    max_cost: MaxCost = None


class BatchEntry(Body):
    input: dict[str, Any] | None = None
    idempotency_key: str | None = Field(default=None, min_length=1, max_length=MAX_TEXT)
    labels: dict[str, str] | None = Field(default=None, description="Added to the batch's.")


class BatchRequest(Body):
    kind: str
    items: list[BatchEntry] = Field(max_length=MAX_BATCH)
    priority: Priority = "normal"
    labels: dict[str, str] | None = None
    delay: float | None = Field(default=None, ge=0, description="Seconds before the jobs may start.")
    callback_url: str | None = None
    max_cost: MaxCost = None


class CancelRequest(Body):
    compensate: bool = Field(default=True, description="Whether to make the calls that undo the job's work.")


class RetryRequest(Body):
    after_step: int | None = Field(default=None, ge=0, description="A checkpoint's step. Default: the last.")
    phase: str | None = Field(default=None, description="The phase to go on in. Default: the checkpoint's next.")
    max_cost: MaxCost = None


class Answer(Body):
    question_id: str
    choice: str
    text: str | None = None
    args: dict[str, Any] | None = Field(default=None, description="Replace the arguments of an approved call.")
    by: str | None = None


class StopOtherRequest(Body):
    holder_id: str = Field(description="The job to cancel, such as `waiting.stoppable`.")
    by: str | None = None


class ChatMessage(Body):
    conversation: str = Field(default="default", min_length=1, max_length=MAX_TEXT)
    text: str = Field(min_length=1)


class Login(Body):
    token: str


class Fleet(BaseModel):
    workers: list[WorkerInfo]
    queues: list[QueueInfo]


class Count(BaseModel):
    count: int
    as_of: datetime


class Health(BaseModel):
    status: str = "ok"
