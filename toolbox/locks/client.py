"""The ToolBox's scripts, as one position of a step's journal uses them."""

import hashlib
import secrets
import time
from dataclasses import dataclass, field
from typing import Any, Literal

from workyard.schemas.steps import ClaimedStep, Entry
from workyard.schemas.values import dump, lenient_json, milliseconds
from workyard.toolbox.box import Lane
from workyard.toolbox.spec import ToolSpec


@dataclass(frozen=True)
class Lease:
    """One run of a function on a ticket, or on none if its tool takes no lock."""

    ticket: str | None
    in_hold: bool = False
    run: str = field(default_factory=lambda: secrets.token_hex(8))

    @property
    def id(self) -> str | None:
        return self.ticket and f"{self.ticket}:{self.run}"


@dataclass(frozen=True)
class Grant:
    slot: str | None
    fencing_token: int


@dataclass(frozen=True)
class Refusal:
    why: Literal["busy", "rate", "lapsed", "released"]
    until: int | None = None


class Locks:
    def __init__(self, step: ClaimedStep, position: int) -> None:
        self._step = step
        self._position = position

    def take_rate(self, tool: ToolSpec) -> int | None:
        """When the call may go ahead, in Redis's milliseconds, or None for now."""
        at: int | None = self._run("take_rate", tool=tool.name, **_rate(tool)) if tool.rate else None
        return at

    def acquire(self, lane: Lane, tool: ToolSpec, key: str | None) -> str | None:
        """The ticket, or None if the job is now in line."""
        digest = None if key is None else "key:" + hashlib.sha256(key.encode(errors="replace")).hexdigest()[:32]
        return self._acquire(lane, tool=tool.name, key=digest, preemptible=tool.preemptible)

    def acquire_hold(self, lane: Lane, group: str, seconds: float, entry: Entry) -> str | None:
        return self._acquire(lane, tool=group, preemptible=True, hold_for=milliseconds(seconds), entry=dump(entry))

    def end_hold(self, entry: Entry) -> None:
        self._run("end_hold", ticket=entry["ticket"], entry=dump(entry))

    def begin_call(self, tool: ToolSpec, loan: Lease, entry: Entry, data: dict[str, Any]) -> Grant | Refusal:
        arguments = {"tool": tool.name, "preemptible": tool.preemptible, **_rate(tool), **vars(loan)}
        while "pause" in (reply := self._run("begin_call", entry=dump(entry), data=lenient_json(data), **arguments)):
            time.sleep(reply["pause"] / 1000)
        if "refused" in reply:
            return Refusal(reply["refused"], reply.get("at"))
        return Grant(reply.get("slot"), int(reply["fencing_token"]))

    def end_call(
        self, entry: Entry, data: dict[str, Any], loan: Lease | None = None, cache: tuple[str, float] | None = None
    ) -> None:
        """Record the outcome, and free the slot in the same script."""
        arguments: dict[str, Any] = {"loan": loan and loan.id}
        if cache:
            arguments |= {"cache": cache[0], "cache_for": milliseconds(cache[1]) or 1, "result": dump(entry["result"])}
        self._run("end_call", entry=dump(entry), data=lenient_json(data), **arguments)

    def release(self, loan: Lease) -> None:
        self._run("end_call", loan=loan.id)

    def cached(self, key: str) -> str | None:
        stored: str | None = self._run("read_cache", cache=key)
        return stored

    def _acquire(self, lane: Lane, **arguments: Any) -> str | None:
        ticket: str | None = self._run(
            "acquire", ticket=secrets.token_hex(10), lane=lane.name, needs=lane.needs, **arguments
        )
        return ticket

    def _run(self, script: str, **arguments: Any) -> Any:
        return self._step.run(f"locks/{script}", position=self._position, **arguments)


def _rate(tool: ToolSpec) -> dict[str, int]:
    rate = tool.calls_per_period()
    return {"calls": rate[0], "period": milliseconds(rate[1])} if rate else {}
