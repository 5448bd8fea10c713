"""Routes that show how a job goes: its picture, and what would undo its work."""

from typing import Any, Literal

from fastapi import Response

from workyard.http.artifacts import ARTIFACT_POLICY
from workyard.http.backend import Yard, new_router
from workyard.http.problems import documented
from workyard.orchestrator.client.compensations import read_compensations
from workyard.schemas.history import Compensation
from workyard.schemas.jobs import Page
from workyard.workers.graphs import job_graph, svg_of

router = new_router("jobs", "/v1/jobs")
SVG = "image/svg+xml"
PICTURE: dict[int | str, dict[str, Any]] = {200: {"content": {SVG: {}}}}


@router.get("/{id}/graph", response_class=Response, responses=PICTURE | documented(404))
def get_job_graph(yard: Yard, id: str, direction: Literal["TB", "LR"] = "TB") -> Response:
    """A picture of the job's phases or canvas, with the path that it has taken."""
    graph = job_graph(yard.reader, id, yard.manager.kinds()).model_copy(update={"direction": direction})
    return Response(svg_of(graph), headers={"Content-Security-Policy": ARTIFACT_POLICY}, media_type=SVG)


@router.get("/{id}/compensations", responses=documented(404))
def list_compensations(yard: Yard, id: str) -> Page[Compensation]:
    """The compensations that have failed, then those that have not run, in the order in which they would."""
    return Page[Compensation](items=read_compensations(yard.store, id))
