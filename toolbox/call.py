"""One call of a tool: acquire, confirm, run, release, with each stage journalled so that a rerun goes on from it."""

import hashlib
import json
import secrets
import time
import uuid
from collections.abc import Mapping
from concurrent.futures import Future, wait
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any, Literal, NoReturn

from pydantic_core import PydanticSerializationError, to_jsonable_python

from workyard.schemas.errors import InvalidInput, PhaseError, SlotLost, ToolError, ToolRejected
from workyard.schemas.steps import Asking, ClaimedStep, Entry, Stopped, Wait
from workyard.schemas.values import check_size, dump, shorten, strict_json
from workyard.toolbox import execution
from workyard.toolbox.box import ToolBox
from workyard.toolbox.context import ToolContext
from workyard.toolbox.locks import Grant, Locks
from workyard.toolbox.outcomes import OutcomeUnknown, as_phase_error, from_record, to_record
from workyard.toolbox.spec import BoundCall, ToolSpec

SHOWN_IN_EVENTS = 4000


@dataclass(frozen=True)
class Hold:
    group: str
    position: int
    entry: Entry


def cache_key(tool: str, normalised_args: dict[str, Any]) -> str:
    return hashlib.sha256(f"{tool}|{dump(normalised_args, sort_keys=True)}".encode()).hexdigest()


class Call:
    """Its journal entry gains `args`, then `approved`, then `started`, and at last `result` or `error`."""

    def __init__(self, step: ClaimedStep, toolbox: ToolBox, name: str, hold: Hold | None) -> None:
        self._step = step
        self._toolbox = toolbox
        self._locks = Locks(step)
        self._hold = hold
        self._name = shorten(str(name), 100)
        self._position, self._entry = step.journal.next(f"tool {self._name}")
        self._id = str(uuid.uuid5(uuid.UUID(step.job_id), f"{step.number}:{self._position}"))

    def make(self, args: Mapping[str, Any]) -> Any:
        if "result" not in self._entry and "error" not in self._entry:
            self._advance(self._toolbox.get(self._name), args)
        if "error" in self._entry:
            raise self._recorded_error()
        return self._entry["result"]

    def _advance(self, tool: ToolSpec, args: Mapping[str, Any]) -> None:
        if "args" not in self._entry:
            self._entry["args"] = self._as_json(args)
        if answer := self._step.journal.answer(self._position):
            self._take_answer(tool, answer)
            if "error" in self._entry:
                return
        call = tool.bind(self._entry["args"])
        in_hold = self._runs_on_the_hold(tool)
        if self._entry.get("started") and not tool.idempotent:
            self._ask_about_outcome("its worker was lost")
        unapproved = not self._entry.get("approved") and tool.needs_approval(call)
        if unapproved and not tool.hold_while_confirming:
            self._ask_approval(tool)
        if tool.cache_ttl and not unapproved and (stored := self._locks.cached(cache_key(tool.name, call.normalised))):
            self._entry["result"] = json.loads(stored)
            self._locks.end_call(self._position, self._entry, self._outcome() | {"cached": True})
            return
        if at := self._locks.take_rate(tool, self._position):
            self._park(Wait("rate", until=at))
        ticket = self._hold.entry["ticket"] if self._hold and in_hold else self._acquire(tool, call)
        if unapproved:
            self._ask_approval(tool)
        self._run(tool, call, ticket, in_hold)

    def _as_json(self, args: Mapping[str, Any]) -> dict[str, Any]:
        what = f'An argument of tool "{self._name}"'
        try:
            if not isinstance(args, Mapping):
                raise InvalidInput(f'The arguments of tool "{self._name}" must be an object.')
            text = strict_json(to_jsonable_python(dict(args)), what, self._step.settings)
            check_size(len(text.encode()), what, self._step.settings, "max_state_bytes")
        except (PydanticSerializationError, ValueError) as error:
            message = str(error) if isinstance(error, InvalidInput) else f"{what} is not JSON: {error}."
            raise ToolError(shorten(message, 1000), code="INVALID_ARGUMENTS") from None
        return dict(json.loads(text))

    def _take_answer(self, tool: ToolSpec, answer: dict[str, Any]) -> None:
        if answer["choice"] == "retry":
            self._entry.pop("started", None)
        elif answer["choice"] == "approve":
            args: dict[str, Any] = (self._entry | answer)["args"]
            try:
                tool.bind(args)
            except ToolError as error:
                self._ask_approval(tool, f"{error} ")
            self._entry |= {"args": args, "approved": True}
        else:
            how = "was not approved in time" if answer["choice"] == "expired" else "was rejected"
            why = f": {answer['text']}" if answer.get("text") else "."
            self._settle(ToolRejected(f"The call to {tool.name} {how}{why}"))
            return
        self._step.journal.write(self._position, self._entry)

    def _runs_on_the_hold(self, tool: ToolSpec) -> bool:
        if self._hold is None or self._toolbox.lane_for_tool(tool) is None:
            return False
        size = self._toolbox.groups[self._hold.group].capacity
        if tool.group != self._hold.group:
            why = "it needs another lock"
        elif tool.lock_key:
            why = "it could wait for its lock_key"
        elif tool.capacity and tool.capacity < size:
            why = "its own capacity is below the group's, so it could wait"
        else:
            return True
        message = f'Tool "{tool.name}" cannot be called while holding "{self._hold.group}": {why}.'
        raise ToolError(message, code="LOCK_INSIDE_HOLD")

    def _acquire(self, tool: ToolSpec, call: BoundCall) -> str | None:
        lane = self._toolbox.lane_for_tool(tool)
        if lane is None:
            return None
        return self._locks.acquire(lane, tool, tool.key_for(call)) or self._wait_for_lock()

    def _run(self, tool: ToolSpec, call: BoundCall, ticket: str | None, in_hold: bool) -> None:
        run, began = secrets.token_hex(8), time.monotonic()
        with ExitStack() as slot:
            if ticket:
                slot.enter_context(self._step.renewing(ticket))
            data = {"tool": tool.name, "call": self._id, "args": _shown(self._entry["args"])}
            started = self._entry | {"started": True}
            grant = self._locks.begin_call(tool, ticket, run, self._position, started, data, in_hold)
            if not isinstance(grant, Grant):
                self._refused(grant)
                return
            self._entry = started
            ctx = ToolContext(self._step, tool.name, self._id, grant.slot, grant.fencing_token)
            future = execution.begin(lambda: call.function(ctx), tool.timeout)
            if wait([future], tool.timeout).not_done:
                ctx._timed_out.set()
                self._release_when_stopped(future, ticket, run, slot.pop_all())
                ticket, cause = None, None
                outcome: Any = OutcomeUnknown(
                    f'Tool "{tool.name}" ran past {tool.timeout:g} s.', code=tool.timeout_code
                )
            elif ctx._saw_cancel:
                # It may have stopped half way, so the entry stays `started` and a retry asks.
                self._locks.end_call(self._position, self._entry, self._outcome(), ticket=ticket, run=run)
                raise Stopped
            else:
                cause = future.exception()
                outcome = as_phase_error(cause, tool.name) if cause else self._checked(tool, future.result())
            if isinstance(outcome, PhaseError):
                if tool.idempotent or not isinstance(outcome, OutcomeUnknown):
                    self._entry["error"] = to_record(outcome)
            else:
                self._entry["result"] = outcome
            succeeded = "result" in self._entry
            cache = (cache_key(tool.name, call.normalised), tool.cache_ttl) if tool.cache_ttl and succeeded else None
            data = self._outcome() | {"duration_ms": round(1000 * (time.monotonic() - began))}
            self._locks.end_call(self._position, self._entry, data, ticket=ticket, run=run, cache=cache)
        if "error" in self._entry:
            raise self._recorded_error() from cause
        if not succeeded:
            self._ask_about_outcome(str(outcome).rstrip("."))

    def _release_when_stopped(self, future: Future[Any], ticket: str | None, run: str, slot: ExitStack) -> None:
        def release(_: Future[Any]) -> None:
            with slot, suppress(Stopped):
                if ticket:
                    self._locks.release(ticket, run)

        future.add_done_callback(release)

    def _checked(self, tool: ToolSpec, value: Any) -> Any:
        """The result as JSON values, or the error that says why it cannot be one."""
        what = f'The result of tool "{tool.name}"'
        try:
            text = strict_json(tool.check_result(value), what, self._step.settings)
            check_size(len(text.encode()), what, self._step.settings, "max_state_bytes")
        except ToolError as error:
            return error
        except Exception as error:
            return ToolError(str(error), code="INVALID_RESULT")
        return json.loads(text)

    def _refused(self, why: Literal["lost", "busy"]) -> None:
        if why == "busy" or self._hold is None:
            self._wait_for_lock()
        group = self._hold.group
        self._settle(
            SlotLost(f'The hold of "{group}" lapsed before "{self._name}". A retry runs its whole block again.')
        )

    def _settle(self, error: PhaseError) -> None:
        self._entry["error"] = to_record(error)
        self._locks.end_call(self._position, self._entry, self._outcome())

    def _outcome(self) -> dict[str, Any]:
        data: dict[str, Any] = {"tool": self._name, "call": self._id}
        if "result" in self._entry:
            return data | {"outcome": "ok", "result": _shown(self._entry["result"])}
        if error := self._entry.get("error"):
            return data | {"outcome": "error", "error": {"code": error["code"], "message": error["message"]}}
        return data | {"outcome": "unknown"}

    def _recorded_error(self) -> PhaseError:
        error = from_record(self._entry["error"])
        again = {name: value for name, value in self._entry.items() if name not in ("error", "started")}
        undo: dict[int, Entry | None] = {self._position: again}
        if self._entry["error"]["class"] == "slot_lost" and self._hold:
            undo = dict.fromkeys(range(self._hold.position, self._position + 1))
        self._step.journal.undo_if_uncaught(error, undo)
        return error

    def _wait_for_lock(self) -> NoReturn:
        self._park(Wait("lock", self._question("lock", f"{self._name} is in use.")))

    def _ask_approval(self, tool: ToolSpec, preface: str = "") -> NoReturn:
        prompt = f"{preface}Run {tool.name} with these arguments?"
        self._park(Wait("question", self._question("confirm", prompt, tool.confirm_timeout, tool.on_reject == "raise")))

    def _ask_about_outcome(self, why: str) -> NoReturn:
        prompt = f"{self._name} began, and whether it finished is unknown ({why}). Run it again?"
        self._park(Wait("question", self._question("unknown_outcome", shorten(prompt, 2000))))

    def _question(
        self,
        kind: Literal["lock", "confirm", "unknown_outcome"],
        prompt: str,
        timeout: float | None = None,
        soft: bool = False,
    ) -> Asking:
        return Asking(kind, prompt, self._position, self._name, self._entry["args"], timeout, soft)

    def _park(self, reason: Wait) -> NoReturn:
        # With the arguments recorded, the call that runs later is the one that was shown.
        self._step.journal.write(self._position, self._entry)
        self._step.park(reason)


def _shown(value: Any) -> Any:
    text = value if isinstance(value, str) else dump(value)
    return value if len(text) <= SHOWN_IN_EVENTS else shorten(text, SHOWN_IN_EVENTS)
