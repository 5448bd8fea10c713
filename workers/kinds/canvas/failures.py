"""How a task's exception fails its job, and reaches whoever waits for that job."""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from workyard.schemas.errors import FatalError, NotFound
from workyard.schemas.jobs import JobResult
from workyard.schemas.values import dump
from workyard.toolbox import raised
from workyard.workers.kinds.canvas import wire

if TYPE_CHECKING:
    from workyard.orchestrator.execution.context import Context

TASK_FAILED = "TASK_FAILED"
ARTIFACT = "exception.json"


def keep(ctx: "Context", error: BaseException, task_id: str) -> None:
    """A retry of the job deletes it."""
    ctx.save_artifact(ARTIFACT, dump(raised.describe(error) | {"task_id": task_id}), draft=True)


def value_of(result: JobResult, read: Callable[[str, str], bytes]) -> Any:
    if result.status != "completed":
        raise exception_of(result, read)[0]
    return wire.decode(result.output)


def exception_of(result: JobResult, read: Callable[[str, str], bytes]) -> tuple[Exception, str]:
    """Why a job has no result, and the id of the task at fault. `read` gets an artifact of a job."""
    if result.error and result.error.code == TASK_FAILED:
        try:
            record: dict[str, Any] = json.loads(read(result.id, ARTIFACT))
        except NotFound:  # it has been retried since
            pass
        else:
            return raised.rebuild(record), record["task_id"]
    if result.error:
        return FatalError(result.error.message, code=result.error.code), result.id
    return FatalError(" ".join(result.notes) or f"The job ended {result.status}.", code="TASK_IGNORED"), result.id
