"""The ToolBox's scripts, as one entry of a step's journal uses them."""

import hashlib
import json
import secrets
import time
from dataclasses import dataclass, field
from typing import Any

from workyard.schemas.steps import ClaimedStep, Entry
from workyard.schemas.values import lenient_json, milliseconds, shorten
from workyard.store.scripts import locks
from workyard.toolbox import fibers
from workyard.toolbox.locks.definitions import Lane
from workyard.toolbox.spec import BoundCall, ToolSpec

Rate = dict[str, Any]
"""The inputs by which a script counts one call against its tool's rate. Empty if it does not count."""


@dataclass(frozen=True)
class LockRequest:
    """All the locks that one call needs."""

    lane: Lane
    key: str | None = None
    size: int = 1
    home: str | None = None
    """For an undo, the host of the call that it undoes."""


@dataclass(frozen=True)
class Grant:
    lease: str | None
    """One run of a function on its locks, which its worker renews. None if its tool takes no lock."""
    fencing_token: int
    slots: dict[str, list[str]] = field(default_factory=dict)
    """By group, in the tool's order, for those whose slots have names."""


@dataclass(frozen=True)
class Refusal:
    why: str
    until: int | None = None
    detail: str | None = None
    host: str | None = None


def rate_of(tool: ToolSpec, call: BoundCall) -> Rate:
    if not (rate := tool.calls_per_period()) or (cost := tool.cost_for(call, rate[0])) == 0:
        return {}
    key = tool.key_for(call, "rate_key")
    name = tool.name + ("" if key is None else f"|{_digest(key)}") + ("|cost" if cost else "")
    return {"rate": name, "calls": rate[0], "period": milliseconds(rate[1]), "cost": cost}


class Locks:
    def __init__(self, step: ClaimedStep, field: str, needs_tool: str | None = None) -> None:
        self._step = step
        self._field = field
        self._needs_tool = needs_tool
        self.parallel = False
        """Whether other calls of the job may be running, so that this one takes no place in line."""

    def take_rate(self, rate: Rate) -> int | None:
        """When the call may go ahead, in Redis's milliseconds, or None for now."""
        return locks.take_rate(self._step, field=self._field, **rate) if rate else None

    def acquire(self, request: LockRequest, tool: ToolSpec) -> Refusal | None:
        """A refusal if the job is now in the wait queue."""
        arguments = self._wanted(request, tool)
        reply = locks.acquire(self._step, field=self._field, tool=tool.name, preemptible=tool.preemptible, **arguments)
        return Refusal("busy", detail=reply.get("detail")) if "refused" in reply else None

    def acquire_hold(self, lane: Lane, group: str, seconds: float, entry: Entry) -> str | Refusal:
        """The hold's id, or a refusal if the job is now in the wait queue."""
        arguments = self._wanted(LockRequest(lane))
        arguments |= {"hold_for": milliseconds(seconds), "entry": self._text(entry)}
        reply = locks.acquire(self._step, field=self._field, tool=group, preemptible=True, **arguments)
        return reply.get("request") or Refusal("busy", detail=reply.get("detail"))

    def end_hold(self, entry: Entry) -> None:
        locks.end_hold(self._step, hold=entry["hold"], field=self._field, entry=self._text(entry))

    def begin_call(
        self, tool: ToolSpec, on: LockRequest | str | None, entry: Entry, data: dict[str, Any], rate: Rate
    ) -> Grant | Refusal:
        """`on` is the locks to take, or the id of the hold that has them."""
        run = secrets.token_hex(8)
        arguments = self._wanted(on, tool) if isinstance(on, LockRequest) else self._caller(hold=on) if on else {}
        arguments |= {"field": self._field, "entry": self._text(entry), "data": lenient_json(data), **rate}
        arguments |= {"tool": tool.name, "run": run, "preemptible": tool.preemptible, "undoable": bool(tool.undo)}
        while "pause" in (
            reply := locks.begin_call(self._step, parallel=self.parallel, replicated=not tool.idempotent, **arguments)
        ):
            fibers.sleep(reply["pause"] / 1000)
        if "refused" in reply:
            return Refusal(reply["refused"], reply.get("at"), reply.get("detail"), reply.get("host"))
        lease = f"{reply['request']}:{run}" if "request" in reply else None
        if "slot" not in reply:
            return Grant(lease, int(reply["fencing_token"]))
        slots = json.loads(reply["slots"]) if "slots" in reply else {tool.groups[0]: [reply["slot"]]}  # format 1
        return Grant(lease, int(reply["fencing_token"]), {name: slots[name] for name in tool.groups if name in slots})

    def fresh_at(self, lease: str, asked_at: float) -> float:
        """A recent moment at which `lease` had all its time. Its grant was asked for at `asked_at`."""
        while time.monotonic() - asked_at > self._step.settings.lease / 5:
            asked_at = time.monotonic()
            locks.renew_call(self._step, lease=lease)
        return asked_at

    def end_call(self, entry: Entry, data: dict[str, Any], lease: str | None = None, **more: Any) -> int:
        """Record the outcome, and free the slot in the same script. Returns Redis's time."""
        arguments = {"field": self._field, "entry": self._text(entry), "data": lenient_json(data), **more}
        unsure = data.get("error", {}).get("code") in ("NETWORK_ERROR", "TOOL_TIMEOUT", "INVALID_RESULT")
        arguments["parallel"] = self.parallel
        return locks.end_call(self._step, lease=lease, unknown=unsure or "started" in entry, **arguments)["now"]

    def release(self, lease: str | None) -> None:
        locks.end_call(self._step, lease=lease)

    def _text(self, entry: Entry) -> str:
        return self._step.journal.stored_form(entry)

    def _caller(self, **more: Any) -> dict[str, Any]:
        return {"host": self._step.settings.host, "needs_tool": self._needs_tool, **more}

    def _wanted(self, request: LockRequest, tool: ToolSpec | None = None) -> dict[str, Any]:
        wanted = self._caller(request=secrets.token_hex(10), lane=request.lane.name, needs=request.lane.needs)
        if request.home:
            wanted["home"] = request.home
        if request.size > 1:
            wanted["size"] = request.size
        if tool and request.key is not None:
            wanted |= {"key": f"key:{_digest(request.key)}", "key_capacity": tool.key_capacity}
            wanted["key_name"] = shorten(request.key, 100)
        return wanted


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()[:32]
