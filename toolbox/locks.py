"""The ToolBox's scripts, as one step uses them."""

import hashlib
import secrets
from dataclasses import dataclass
from typing import Any, Literal

from workyard.schemas.scripts import milliseconds
from workyard.schemas.steps import ClaimedStep, Entry
from workyard.schemas.values import dump, lenient_json
from workyard.toolbox.box import Lane
from workyard.toolbox.spec import ToolSpec


@dataclass(frozen=True)
class Grant:
    slot: str | None
    fencing_token: int


class Locks:
    def __init__(self, step: ClaimedStep) -> None:
        self._step = step

    def take_rate(self, tool: ToolSpec, position: int) -> int | None:
        """When the call may go ahead, in Redis's milliseconds, or None for now."""
        if (rate := tool.calls_per_period()) is None:
            return None
        calls, period = rate
        at: int | None = self._step.run(
            "toolbox/take_rate", tool=tool.name, position=position, calls=calls, period=milliseconds(period)
        )
        return at

    def acquire(self, lane: Lane, tool: ToolSpec, key: str | None) -> str | None:
        """The ticket, or None if the job is now in line."""
        digest = None if key is None else "key:" + hashlib.sha256(key.encode(errors="replace")).hexdigest()[:32]
        return self._acquire(lane, tool=tool.name, key=digest, preemptible=tool.preemptible)

    def acquire_hold(self, lane: Lane, group: str, seconds: float, position: int, entry: Entry) -> str | None:
        hold_for = milliseconds(seconds)
        return self._acquire(
            lane, tool=group, preemptible=True, hold_for=hold_for, position=position, entry=dump(entry)
        )

    def end_hold(self, ticket: str, position: int, entry: Entry) -> None:
        self._step.run("toolbox/end_hold", ticket=ticket, position=position, entry=dump(entry))

    def begin_call(
        self,
        tool: ToolSpec,
        ticket: str | None,
        run: str,
        position: int,
        entry: Entry,
        data: dict[str, Any],
        in_hold: bool,
    ) -> Grant | Literal["lost", "busy"]:
        reply = self._step.run(
            "toolbox/begin_call",
            ticket=ticket,
            run=run,
            in_hold=in_hold,
            tool=tool.name,
            preemptible=tool.preemptible,
            position=position,
            entry=dump(entry),
            data=lenient_json(data),
        )
        return reply.get("refused") or Grant(reply.get("slot"), int(reply["fencing_token"]))

    def end_call(
        self,
        position: int,
        entry: Entry,
        data: dict[str, Any],
        *,
        ticket: str | None = None,
        run: str | None = None,
        cache: tuple[str, float] | None = None,
    ) -> None:
        """Record the outcome, and free the slot in the same script."""
        cached = (
            {"cache": cache[0], "cache_for": milliseconds(cache[1]), "result": dump(entry["result"])} if cache else {}
        )
        self._step.run(
            "toolbox/end_call",
            position=position,
            entry=dump(entry),
            data=lenient_json(data),
            ticket=ticket,
            run=run,
            **cached,
        )

    def release(self, ticket: str, run: str) -> None:
        self._step.run("toolbox/end_call", ticket=ticket, run=run)

    def cached(self, key: str) -> str | None:
        stored: str | None = self._step.run("toolbox/read_cache", cache=key)
        return stored

    def _acquire(self, lane: Lane, **arguments: Any) -> str | None:
        ticket: str | None = self._step.run(
            "toolbox/acquire", ticket=secrets.token_hex(10), lane=lane.name, needs=lane.needs, **arguments
        )
        return ticket
