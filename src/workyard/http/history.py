"""Routes about what the fleet has done lately."""

from typing import Annotated

from fastapi import Query

from workyard.http.backend import Yard, new_router
from workyard.orchestrator.client.history import read_overview, read_past_uses
from workyard.schemas.history import Overview, PastUses, Span
from workyard.toolbox.locks.definitions import group_lock, tool_lock

router = new_router("fleet", "/v1")
Seconds = Annotated[int, Query(ge=1, le=3600, description="How far back to look.")]


@router.get("/overview")
def get_overview(yard: Yard, span: Span = "hour") -> Overview:
    """Throughput, failures, backlog and waiting time, and the failures by kind and error code."""
    return read_overview(yard.store, span)


@router.get("/tools/{name}/uses")
def list_tool_uses(yard: Yard, name: str, seconds: Seconds = 600) -> PastUses:
    """Who has held a tool's slots, oldest first. `/v1/tools` has the present holders."""
    return read_past_uses(yard.store, tool_lock(name), seconds)


@router.get("/groups/{name}/uses")
def list_group_uses(yard: Yard, name: str, seconds: Seconds = 600) -> PastUses:
    """Who has held a group's slots, oldest first. `/v1/tools` has the present holders."""
    return read_past_uses(yard.store, group_lock(name), seconds)
