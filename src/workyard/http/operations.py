"""Routes for running a fleet: limits, pauses, schedules and bulk actions."""

from typing import Annotated, Any, Literal

from fastapi import Query, Response
from pydantic import Field

from workyard.http.backend import Yard, new_router
from workyard.http.bodies import Body, IdempotencyKey, JobSelection, Moment
from workyard.http.problems import documented
from workyard.orchestrator.client.limits import MAX_KEYS
from workyard.schemas.admission import CatchUp, Limits, Overlap, Schedule
from workyard.schemas.jobs import Job, Page, Priority

router = new_router("operations", "/v1")
WITH_BODY = documented(400, 404, 409, 413, 415, 429)


class KeyChoice(Body):
    key: str | None = Field(default=None, description="Default: the whole kind.")


class LimitChange(KeyChoice):
    """What is left out stays as it is, and null takes an override back."""

    concurrency: int | None = None
    rate: str | None = None
    weight: float | None = None


class ScheduleRequest(Body):
    kind: str
    input: dict[str, Any] | None = None
    cron: str | None = None
    every: float | None = Field(default=None, description="Seconds.")
    timezone: str = "UTC"
    overlap: Overlap = "skip"
    catch_up: CatchUp = "latest"
    jitter: float = 0
    labels: dict[str, str] | None = None
    priority: Priority = "normal"


class BulkRequest(JobSelection):
    rate: float | str | None = Field(default=None, description='Jobs a second, or like "100/m".')
    as_of: Moment | None = Field(default=None, description="A count's `as_of`, to act only on the jobs it counted.")


@router.get("/kinds/{kind}/limits")
def get_limits(yard: Yard, kind: str, top: Annotated[int, Query(ge=0, le=MAX_KEYS)] = 20) -> Limits:
    """A kind's limits, and its busiest keys."""
    return yard.manager.limits(kind, top=top)


@router.patch("/kinds/{kind}/limits", responses=WITH_BODY)
def set_limit(yard: Yard, kind: str, body: LimitChange) -> Limits:
    """Override the definition's limits, for one key or for each."""
    return yard.manager.set_limit(kind, **body.model_dump(exclude_unset=True))


@router.post("/kinds/{kind}/pause", responses=WITH_BODY)
def pause_kind(yard: Yard, kind: str, body: KeyChoice | None = None) -> Limits:
    """Running steps finish, and no other begins. Starts are still accepted."""
    return yard.manager.pause(kind, body and body.key)


@router.post("/kinds/{kind}/resume", responses=WITH_BODY)
def resume_kind(yard: Yard, kind: str, body: KeyChoice | None = None) -> Limits:
    return yard.manager.resume(kind, body and body.key)


@router.delete("/kinds/{kind}", status_code=204, responses=documented(409))
def forget_kind(yard: Yard, kind: str) -> None:
    """Remove a kind that no worker serves."""
    yard.manager.forget(kind)


@router.get("/schedules")
def list_schedules(yard: Yard) -> Page[Schedule]:
    """Each schedule, with its next and last runs."""
    return Page[Schedule](items=yard.manager.schedules())


@router.put("/schedules/{name}", responses=WITH_BODY)
def put_schedule(yard: Yard, name: str, body: ScheduleRequest) -> Schedule:
    """Make a schedule, or replace the one of this name."""
    return yard.manager.schedule(name, **dict(body))


@router.delete("/schedules/{name}", status_code=204, responses=documented(404, 409))
def delete_schedule(yard: Yard, name: str) -> None:
    yard.manager.unschedule(name)


@router.post("/schedules/{name}/pause", responses=documented(404))
def pause_schedule(yard: Yard, name: str) -> Schedule:
    return yard.manager.pause_schedule(name)


@router.post("/schedules/{name}/resume", responses=documented(404))
def resume_schedule(yard: Yard, name: str) -> Schedule:
    return yard.manager.resume_schedule(name)


@router.post("/schedules/{name}/trigger", status_code=201, responses=documented(404, 413, 429))
def trigger_schedule(yard: Yard, name: str, response: Response, key: IdempotencyKey = None) -> Job:
    """Start its job now."""
    return _created(yard.manager.trigger_schedule(name, idempotency_key=key), response)


@router.post("/bulk/{action}", status_code=201, responses=WITH_BODY)
def start_bulk_action(
    yard: Yard, action: Literal["retry", "cancel", "delete"], body: BulkRequest, response: Response
) -> Job:
    """Start a job that acts on each job that matches now. An empty filter is refused."""
    actions = {"retry": yard.manager.retry_all, "cancel": yard.manager.cancel_all, "delete": yard.manager.delete_all}
    return _created(actions[action](**body.filters(), rate=body.rate, as_of=body.as_of), response)


def _created(job: Job, response: Response) -> Job:
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return job
