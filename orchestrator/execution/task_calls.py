"""The calls of `ctx` that Celery's tasks need, and that any kind may use."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from workyard.orchestrator.client.job_reader import JobReader
from workyard.orchestrator.execution import children
from workyard.orchestrator.execution.calls import Calls
from workyard.orchestrator.execution.identity import digest
from workyard.orchestrator.execution.step import Step
from workyard.schemas.errors import DefinitionError, FatalError, InvalidInput
from workyard.schemas.jobs import JobResult
from workyard.schemas.steps import Wait
from workyard.schemas.values import check_seconds, milliseconds
from workyard.store.scripts import jobs, tasks
from workyard.toolbox import fibers

RATE_WINDOW = 0.1
"""Seconds. Runs are spaced evenly, except that those of one such stretch may start together."""


class ReportedError(FatalError):
    """Stands for an error that trackers have already been told of, where it was raised."""


class ChildFailed(ReportedError):
    """A child that `ctx.join` waited for ended failed or canceled."""

    code = "CHILD_FAILED"
    results: Sequence[JobResult] = ()
    """Those of all the children."""


class TaskCalls(Calls):
    _call_task: Callable[..., Any] | None = None

    def call_task(self, signature: Mapping[str, Any], *, remote: bool = False) -> Any:
        """Run a Celery task or canvas as a child job, and return its result or raise its exception.

        With `remote`, your own Celery workers run it, and this job parks until their result backend has the result.
        """
        if self._call_task is None:
            raise DefinitionError("ctx.call_task needs your Celery app. Pass it as App(celery=...).")
        return self._call_task(self, signature, remote)

    def join(self, job_ids: Iterable[str]) -> list[JobResult]:
        """As `wait`, but raises `ChildFailed`. If that fails this job, retrying it retries those children too."""
        ids = list(job_ids)
        self._recorded(partial(self._refuse_inside_hold, "ctx.join"))
        return self._recorded(partial(_join, self._step, ids))

    def child_artifact(self, job_id: str, name: str) -> bytes:
        """A file that a child has saved. Raises `NotFound`."""
        return self._step.read(lambda: JobReader(self._step.store).artifact(job_id, name)[1])

    def throttle(self, name: str, per_second: float) -> None:
        """Park until the fleet's calls with this `name` are within the rate."""
        if not (isinstance(per_second, int | float) and 0 < per_second < math.inf):
            raise InvalidInput(f"ctx.throttle's rate must be a number above 0, not {per_second!r}.")
        self._recorded(partial(_throttle, self._step, name, per_second))

    def limit_time(self, seconds: float) -> None:
        """Let this run of the phase time out in `seconds`, unless its own limit comes sooner."""
        check_seconds(seconds, "ctx.limit_time's argument")
        tasks.limit_time(self._step, limit=milliseconds(seconds))


def _unsuccessful(results: list[JobResult]) -> list[JobResult]:
    return [result for result in results if result.status in ("failed", "canceled")]


def _join(step: Step, ids: list[str]) -> list[JobResult]:
    field, entry = step.journal.next("join", key=digest(*map(str, ids)))
    for job_id in (again := entry.pop("again", ())):
        jobs.retry(step, child=job_id)  # refused, harmlessly, for one that someone has retried already
    if again:
        step.journal.write(field, entry)
    results = children.wait_for_all(step, ids)
    if not (failed := _unsuccessful(results)):
        return results
    first = failed[0]
    error = ChildFailed(
        f"The child job {first.id} ended {first.status}{f': {first.error.message}' if first.error else '.'}"
    )
    error.results = results
    step.journal.raising(error, field, entry | {"again": [result.id for result in failed]})
    raise error


def _throttle(step: Step, name: str, per_second: float) -> None:
    field, entry = step.journal.next(f"throttle {name}")
    calls = max(1, int(per_second * RATE_WINDOW))
    while "passed" not in entry:
        reply = tasks.throttle(
            step,
            field=field,
            entry=step.journal.stored_form(entry | {"passed": True}),
            tool=f"throttle:{digest(name)}",
            calls=calls,
            period=math.ceil(1000 * calls / per_second),
        )
        if "at" in reply:
            step.park(Wait("rate", until=reply["at"]))
        if "pause" not in reply:
            break
        fibers.sleep(reply["pause"] / 1000)
    step.journal.settled(entry)
