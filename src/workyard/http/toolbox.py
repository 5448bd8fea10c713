"""Routes that change the ToolBox while the fleet runs."""

from pydantic import BaseModel, ConfigDict, Field

from workyard.http.backend import Yard, new_router
from workyard.http.problems import documented
from workyard.schemas.catalog import GroupUse, ToolUse

router = new_router("fleet", "/v1")


class Capacity(BaseModel):
    model_config = ConfigDict(extra="forbid")

    capacity: int | None = Field(ge=0, strict=True, description="0 pauses it, and null goes back to the app's number.")


class Slot(BaseModel):
    model_config = ConfigDict(extra="forbid")

    slot: str
    host: str | None = Field(default=None, description="For a group that is per host.")


class FaultySlot(Slot):
    reason: str | None = None


@router.post("/tools/{name}/capacity", responses=documented(400, 404, 413, 415))
def set_tool_capacity(yard: Yard, name: str, body: Capacity) -> GroupUse | ToolUse:
    """Set how many calls of a tool may run at once. Holders finish."""
    return yard.manager.set_capacity(f"tool:{name}", body.capacity)


@router.post("/groups/{name}/capacity", responses=documented(400, 404, 413, 415))
def set_group_capacity(yard: Yard, name: str, body: Capacity) -> GroupUse | ToolUse:
    """Set how many slots of a group may be in use. Holders finish."""
    return yard.manager.set_capacity(f"group:{name}", body.capacity)


@router.post("/groups/{name}/disable", responses=documented(400, 404, 413, 415))
def disable_slot(yard: Yard, name: str, body: FaultySlot) -> GroupUse:
    """Stop lending a slot. Its holder finishes."""
    return yard.manager.disable_slot(name, body.slot, body.host, body.reason)


@router.post("/groups/{name}/enable", responses=documented(400, 404, 413, 415))
def enable_slot(yard: Yard, name: str, body: Slot) -> GroupUse:
    """Lend a disabled slot again."""
    return yard.manager.enable_slot(name, body.slot, body.host)
