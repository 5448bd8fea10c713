"""The bodies of requests, and of the replies that only HTTP has."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from workyard.schemas.catalog import QueueInfo, WorkerInfo
from workyard.schemas.jobs import Priority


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


class RetryRequest(Body):
    after_step: int | None = Field(default=None, ge=0, description="A checkpoint's step. Default: the last.")


class Answer(Body):
    question_id: str
    choice: str
    text: str | None = None
    args: dict[str, Any] | None = Field(default=None, description="Replace the arguments of an approved call.")
    by: str | None = None


class ChatMessage(Body):
    conversation: str = "default"
    text: str


class Login(Body):
    token: str


class Fleet(BaseModel):
    workers: list[WorkerInfo]
    queues: list[QueueInfo]


class Health(BaseModel):
    status: str = "ok"
