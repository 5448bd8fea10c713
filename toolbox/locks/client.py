"""The ToolBox's scripts, as one entry of a step's journal uses them."""

import hashlib
import secrets
import time
from dataclasses import dataclass
from typing import Any, Literal

from workyard.schemas.steps import ClaimedStep, Entry
from workyard.schemas.values import lenient_json, milliseconds
from workyard.store.scripts import locks
from workyard.toolbox.box import Lane
from workyard.toolbox.spec import ToolSpec


@dataclass(frozen=True)
class LockRequest:
    """All the locks that one call needs."""

    lane: Lane
    key: str | None = None


@dataclass(frozen=True)
class Grant:
    lease: str | None
    """One run of a function on its locks, which its worker renews. None if its tool takes no lock."""
    slot: str | None
    fencing_token: int


@dataclass(frozen=True)
class Refusal:
    why: Literal["busy", "rate", "lapsed", "released"]
    until: int | None = None


class Locks:
    def __init__(self, step: ClaimedStep, field: str) -> None:
        self._step = step
        self._field = field

    def take_rate(self, tool: ToolSpec) -> int | None:
        """When the call may go ahead, in Redis's milliseconds, or None for now."""
        return locks.take_rate(self._step, field=self._field, tool=tool.name, **_rate(tool)) if tool.rate else None

    def acquire(self, request: LockRequest, tool: ToolSpec) -> bool:
        """False if the job is now in the wait queue."""
        arguments: dict[str, Any] = _wanted(request) | {"tool": tool.name, "preemptible": tool.preemptible}
        return locks.acquire(self._step, field=self._field, **arguments) is not None

    def acquire_hold(self, lane: Lane, group: str, seconds: float, entry: Entry) -> str | None:
        """The hold's id, or None if the job is now in the wait queue."""
        arguments: dict[str, Any] = _wanted(LockRequest(lane)) | {
            "hold_for": milliseconds(seconds),
            "entry": self._text(entry),
        }
        return locks.acquire(self._step, field=self._field, tool=group, preemptible=True, **arguments)

    def end_hold(self, entry: Entry) -> None:
        locks.end_hold(self._step, hold=entry["hold"], field=self._field, entry=self._text(entry))

    def begin_call(
        self, tool: ToolSpec, on: LockRequest | str | None, entry: Entry, data: dict[str, Any]
    ) -> Grant | Refusal:
        """`on` is the locks to take, or the id of the hold that has them."""
        run = secrets.token_hex(8)
        arguments: dict[str, Any] = _wanted(on) if isinstance(on, LockRequest) else {"hold": on}
        arguments |= {"field": self._field, "entry": self._text(entry), "data": lenient_json(data), **_rate(tool)}
        arguments |= {"tool": tool.name, "run": run, "preemptible": tool.preemptible, "undoable": bool(tool.undo)}
        while "pause" in (reply := locks.begin_call(self._step, **arguments)):
            time.sleep(reply["pause"] / 1000)
        if "refused" in reply:
            return Refusal(reply["refused"], reply.get("at"))
        lease = f"{reply['request']}:{run}" if "request" in reply else None
        return Grant(lease, reply.get("slot"), int(reply["fencing_token"]))

    def end_call(self, entry: Entry, data: dict[str, Any], lease: str | None = None, **more: Any) -> int:
        """Record the outcome, and free the slot in the same script. Returns Redis's time."""
        arguments = {"field": self._field, "entry": self._text(entry), "data": lenient_json(data), **more}
        unsure = data.get("error", {}).get("code") in ("NETWORK_ERROR", "TOOL_TIMEOUT", "INVALID_RESULT")
        return locks.end_call(self._step, lease=lease, unknown=unsure or "started" in entry, **arguments)["now"]

    def release(self, lease: str | None) -> None:
        locks.end_call(self._step, lease=lease)

    def _text(self, entry: Entry) -> str:
        return self._step.journal.stored_form(entry)


def _wanted(request: LockRequest) -> dict[str, Any]:
    key = (
        None if request.key is None else "key:" + hashlib.sha256(request.key.encode(errors="replace")).hexdigest()[:32]
    )
    return {"request": secrets.token_hex(10), "lane": request.lane.name, "needs": request.lane.needs, "key": key}


def _rate(tool: ToolSpec) -> dict[str, Any]:
    rate = tool.calls_per_period()
    return {"calls": rate[0], "period": milliseconds(rate[1])} if rate else {}
