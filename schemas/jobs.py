"""The records that producers read. They have the same fields in JSON."""

import json
from datetime import UTC, datetime
from typing import Annotated, Any, Generic, Literal, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer
from pydantic_core import to_json

from workyard.schemas.errors import Category

OpenStatus = Literal["queued", "running", "waiting_lock", "waiting_confirm", "waiting_input", "waiting", "compensating"]
FinalStatus = Literal["completed", "partial_success", "failed", "canceled"]
Status = Literal[OpenStatus, FinalStatus]
Priority = Literal["high", "normal", "low"]

STATUSES: tuple[Status, ...] = get_args(Status)
FINAL_STATUSES: tuple[Status, ...] = get_args(FinalStatus)
PRIORITIES: tuple[Priority, ...] = get_args(Priority)
DURATION_BOUNDS = (5, 25, 100, 500, 2500, 10_000, 60_000, 600_000)
"""The milliseconds under which a step's duration is counted for metrics."""
NANODOLLARS = 10**9
"""Money is stored in billionths of a dollar."""


def _from_milliseconds(value: Any) -> Any:
    stored = isinstance(value, int | float) or (isinstance(value, str) and value.isdigit())
    return datetime.fromtimestamp(int(value) / 1000, UTC) if stored else value


Time = Annotated[datetime, BeforeValidator(_from_milliseconds)]
# JSON has no inf or nan, so they are written as "Infinity", "-Infinity" and "NaN".
Value = Annotated[Any, PlainSerializer(lambda v: json.loads(to_json(v, inf_nan_mode="strings")), when_used="json")]


class Record(BaseModel):
    # Built on first use, which keeps importing a producer quick.
    model_config = ConfigDict(frozen=True, defer_build=True)


class JobError(Record):
    code: str
    message: str
    category: Category


class Holder(Record):
    """A job that has a slot."""

    job_id: str
    tool: str
    state: Literal["reserved", "confirming", "running", "held"]
    slot: str | None = None
    since: Time
    host: str | None = None
    slots: list[str] = []
    size: int = 1


class Question(Record):
    """What a parked job asks a person."""

    id: str
    type: Literal["lock", "confirm", "unknown_outcome", "input"]
    prompt: str
    choices: list[str]
    tool: str | None = None
    args: dict[str, Value] | None = None
    edits: dict[str, Value] | None = None
    """Edited arguments that were approved and that the tool refused. The prompt says why."""
    holders: list[Holder] = []
    expires_at: Time | None = None
    approvers: list[str] = []
    """If any, only these may let the call run."""

    def needs_approver(self, choice: str) -> bool:
        return bool(self.approvers) and choice in ("approve", "retry")


class Usage(Record):
    """What a job's model calls have cost so far."""

    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    model_ms: int = 0
    cost: float | None = None
    """In US dollars. None if any of its calls was to a model with no price."""


class Budget(Record):
    """A job's `max_cost`, and what it and its descendants have spent of that, in US dollars."""

    limit: float
    spent: float


class Progress(Record):
    """What a phase last told `ctx.progress`."""

    done: int | float
    total: int | float | None = None
    message: str | None = None


class Waiting(Record):
    """What a parked job waits for, and when it is woken at the latest."""

    reason: str
    """Such as delay, sleep, signal, children, lock, question, turn, concurrency, rate or paused. The list may grow."""
    until: Time | None = None
    signal: str | None = None
    place: int | None = None
    """For a lock: its place in line, from 1."""
    detail: str | None = None
    """What the fleet lacks, if waiting alone will not help."""
    holders: list[Holder] = []
    """For a lock: who has it now. A question's `holders` are those of the moment when it was asked."""
    stoppable: str | None = None
    """The id of a holder to give to `stop_other`, if stopping one would make room."""


class Job(Record):
    id: str
    kind: str
    status: Status
    phase: str
    step: int
    priority: Priority
    labels: dict[str, str] = {}
    parent_id: str | None = None
    created_at: Time
    started_at: Time | None = None
    finished_at: Time | None = None
    worker: str | None = None
    question: Question | None = None
    error: JobError | None = None
    title: str = ""
    queue: str
    cancel_requested: bool = False
    usage: Usage | None = None
    budget: Budget | None = None
    version: int = 1
    """The version of the kind's definition under which its state was last saved."""
    key: str | None = None
    progress: Progress | None = None
    waiting: Waiting | None = None
    thread: str | None = None
    streams: bool = False
    """Whether it has written any text for `stream`."""
    trace_id: str | None = None
    """Its OpenTelemetry trace, as 32 hex digits."""
    trace_url: str | None = None
    """WORKYARD_TRACE_URL for that trace, if it is sampled."""

    @property
    def final(self) -> bool:
        return self.status in FINAL_STATUSES


class Delta(Record):
    """More of a job's text. With `reset`, drop all that came before: `text` is then everything that still stands."""

    text: str
    reset: bool = False
    id: str = ""
    """To go on after this one."""


class Artifact(Record):
    name: str
    media_type: str
    size: int


class JobResult(Record):
    id: str
    kind: str
    status: FinalStatus
    output: Value = None
    artifacts: list[Artifact] = []
    notes: list[str] = []
    error: JobError | None = None


class Event(Record):
    id: str
    job_id: str
    type: str
    at: Time
    data: dict[str, Value]


class Callback(Event):
    """What a `callback_url` is sent."""

    kind: str = ""
    labels: dict[str, str] = {}


class Checkpoint(Record):
    """The state after `step`. Step 0 is the input, and has no phase."""

    step: int
    phase: str | None = None
    next_phase: str | None = None
    at: Time
    state: Value


class ErrorRecord(Record):
    """One entry of a job's error log."""

    timestamp: Time
    workflow_id: str
    phase: str
    error_code: str
    error_message: str
    error_category: Category
    retry_count: int
    context_snapshot: dict[str, Value]
    stack_trace: str = ""


class Reply(Record):
    """The GeneralManager's answer to a chat message. `intent` is None when it only talks or asks back."""

    intent: Literal["start", "status", "cancel", "result", "list"] | None
    text: str
    job_ids: list[str] = []


Item = TypeVar("Item")


class Page(Record, Generic[Item]):
    items: list[Item]
    next_cursor: str | None = None
