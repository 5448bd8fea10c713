"""One call of a tool: acquire, confirm, run, release, with each stage journalled so that a rerun goes on from it."""

import hashlib
import json
import sys
import time
import uuid
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import Any, Literal, NoReturn

from pydantic_core import PydanticSerializationError, to_jsonable_python

from workyard.schemas.errors import InvalidInput, PhaseError, ToolError, ToolRejected
from workyard.schemas.middleware import wrapped
from workyard.schemas.steps import Asking, ClaimedStep, Stopped, Wait
from workyard.schemas.values import check_size, dump, shorten, strict_json
from workyard.toolbox import execution
from workyard.toolbox.box import ToolBox
from workyard.toolbox.context import StopSignal, ToolContext
from workyard.toolbox.locks.client import Lease, Locks, Refusal
from workyard.toolbox.locks.hold import Hold
from workyard.toolbox.outcomes import OutcomeUnknown, as_phase_error, from_record, to_record
from workyard.toolbox.spec import BoundCall, ToolSpec

SHOWN_IN_EVENTS = 4000


def cache_key(tool: str, normalised_args: dict[str, Any]) -> str:
    return hashlib.sha256(f"{tool}|{dump(normalised_args, sort_keys=True)}".encode()).hexdigest()


class Call:
    """Its journal entry gains `args`, then `approved`, then `ran` and `started`, and at last `result` or `error`.

    `started` is there while running it again would need a person's word, and holds what to tell them.
    """

    def __init__(
        self, step: ClaimedStep, toolbox: ToolBox, name: str, args: Mapping[str, Any], hold: Hold | None
    ) -> None:
        self._step = step
        self._toolbox = toolbox
        self._hold = hold
        self._name = shorten(str(name), 100)
        self._position, self._entry = step.journal.next(f"tool {self._name}", args)
        self._given = args
        self._locks = Locks(step, self._position)
        self._id = str(uuid.uuid5(uuid.UUID(step.job_id), f"{step.journal_id}:{self._position}"))
        self._cause: BaseException | None = None
        self._phases_error = sys.exception()

    @property
    def edited_args(self) -> dict[str, Any] | None:
        """The arguments that a person approved in place of those given."""
        return self._entry["args"] if self._entry.get("edited") else None

    def make(self) -> Any:
        if "result" not in self._entry and "error" not in self._entry:
            try:
                self._advance(self._toolbox.get(self._name))
            except PhaseError as refusal:
                self._entry["error"], self._cause = to_record(refusal), refusal.__cause__
                self._locks.end_call(self._entry, self._outcome())
        if self._hold:
            self._hold.calls[self._position] = self._entry
        if "error" in self._entry:
            raise self._recorded_error() from self._cause
        return self._entry["result"]

    def _advance(self, tool: ToolSpec) -> None:
        """Record an outcome, park, or raise the reason why the function cannot run."""
        if "args" not in self._entry:
            self._entry["args"] = self._checked_args(self._given)
        if answer := self._step.journal.answer(self._position):
            self._take_answer(tool, answer)
        if "started" in self._entry and not tool.idempotent:
            self._ask_about_outcome()
        call = tool.bind(self._entry["args"])
        if self._hold:
            self._toolbox.check_inside_hold(tool, self._hold.group)
        unapproved = not self._entry.get("approved") and tool.needs_approval(call)
        if unapproved and not tool.hold_while_confirming:
            self._ask_approval(tool)
        if tool.cache_ttl and not unapproved and (stored := self._locks.cached(cache_key(tool.name, call.normalised))):
            self._record(result=json.loads(stored))
            self._locks.end_call(self._entry, self._outcome() | {"cached": True})
            return
        if at := self._locks.take_rate(tool):
            self._park(Wait("rate", until=at))
        lease = self._acquire(tool, call)
        if unapproved:
            self._ask_approval(tool)
        tool.connect()
        self._run(tool, call, lease)
        if "started" in self._entry:
            self._ask_about_outcome()

    def _take_answer(self, tool: ToolSpec, answer: dict[str, Any]) -> None:
        if answer["choice"] == "retry":
            self._entry.pop("started", None)
        elif answer["choice"] == "approve":
            args: dict[str, Any] = (self._entry | answer)["args"]
            try:
                tool.bind(args)
            except ToolError as error:
                self._ask_approval(tool, f"{error} ")
            self._entry |= {"args": args, "approved": True, "edited": args != self._entry["args"]}
        else:
            how = "was not approved in time" if answer["choice"] == "expired" else "was rejected"
            why = f": {answer['text']}" if answer.get("text") else "."
            raise ToolRejected(f"The call to {tool.name} {how}{why}")
        self._step.journal.write(self._position, self._entry)

    def _acquire(self, tool: ToolSpec, call: BoundCall) -> Lease:
        if (lane := self._toolbox.lane_for_tool(tool)) is None:
            return Lease(None)
        if self._hold:
            self._hold.check_not_lost()
            return Lease(self._hold.entry["ticket"], in_hold=True)
        return Lease(self._locks.acquire(lane, tool, tool.key_for(call)) or self._wait_for_lock())

    def _run(self, tool: ToolSpec, call: BoundCall, lease: Lease) -> None:
        with ExitStack() as renewal:
            if lease.id:
                renewal.enter_context(self._step.renewing(lease.id))
            ctx = self._begin(tool, lease, stop := StopSignal())
            began = time.monotonic()
            around = wrapped(self._toolbox.middleware, lambda m: m.around_call(ctx, tool.name, dict(call.values)))
            run = execution.run(lambda: call.function(ctx), tool.timeout, around)
            unwinding = None if run.overran else _reason_to_unwind(run, stop)
            if run.overran:
                stop.timed_out.set()
                overrun = f'Tool "{tool.name}" ran past {tool.timeout:g} s.'
                self._record_failure(tool, OutcomeUnknown(overrun, code=tool.timeout_code))
                self._release_when_stopped(run, lease, renewal.pop_all())
            elif unwinding:
                self._entry["started"] = self._unknown("it was told to stop")
            else:
                self._record_return(tool, run)
            cacheable = tool.cache_ttl if "result" in self._entry else None
            self._locks.end_call(
                self._entry,
                self._outcome() | {"duration_ms": round(1000 * (time.monotonic() - began))},
                None if run.overran else lease,
                (cache_key(tool.name, call.normalised), cacheable) if cacheable else None,
            )
        if unwinding:
            raise unwinding

    def _begin(self, tool: ToolSpec, lease: Lease, stop: StopSignal) -> ToolContext:
        started = self._entry | {"ran": "held" if lease.in_hold else "alone"}
        started["started"] = self._unknown("its worker was lost")
        data = {"tool": tool.name, "call": self._id, "args": _shown(self._entry["args"])}
        reply = self._locks.begin_call(tool, lease, started, data)
        if isinstance(reply, Refusal):
            self._refused(reply)
        self._entry = started
        return ToolContext(self._step, tool.name, self._id, reply.slot, reply.fencing_token, stop)

    def _refused(self, refusal: Refusal) -> NoReturn:
        if refusal.why == "rate":
            self._park(Wait("rate", until=refusal.until))
        if self._hold and refusal.why == "lapsed":
            raise self._hold.lost()
        if self._hold and refusal.why == "released":
            self._hold.begin_again(self._step.journal)  # with nothing to wait for, the phase reruns at once
        self._wait_for_lock()

    def _release_when_stopped(self, run: execution.Run, lease: Lease, renewal: ExitStack) -> None:
        def release(_: object) -> None:
            with renewal, suppress(Stopped):
                self._locks.release(lease)

        run.stopped.add_done_callback(release)

    def _record_return(self, tool: ToolSpec, run: execution.Run) -> None:
        try:
            value = tool.check_result(run.stopped.result())
            self._record(result=self._storable(value, f'The result of tool "{tool.name}"', "INVALID_RESULT"))
        except BaseException as error:
            self._cause = error
            self._record_failure(tool, as_phase_error(error, tool.name, self._phases_error))

    def _record_failure(self, tool: ToolSpec, error: PhaseError) -> None:
        if isinstance(error, OutcomeUnknown) and not tool.idempotent:
            self._entry["started"] = self._unknown(shorten(str(error), 1000).rstrip("."))
        else:
            self._record(error=to_record(error))

    def _unknown(self, why: str) -> str:
        return f"{self._name} began, and whether it finished is unknown ({why})."

    def _record(self, **outcome: Any) -> None:
        self._entry.pop("started", None)
        self._entry |= outcome

    def _checked_args(self, args: Mapping[str, Any]) -> Any:
        what = f'An argument of tool "{self._name}"'
        if not isinstance(args, Mapping):
            raise ToolError(f'The arguments of tool "{self._name}" must be an object.', code="INVALID_ARGUMENTS")
        try:
            value = to_jsonable_python(dict(args))
        except (PydanticSerializationError, ValueError) as error:
            raise ToolError(f"{what} is not JSON: {error}.", code="INVALID_ARGUMENTS") from None
        return self._storable(value, what, "INVALID_ARGUMENTS")

    def _storable(self, value: Any, what: str, code: str) -> Any:
        """The value as a replay will read it."""
        try:
            text = strict_json(value, what, self._step.settings)
            check_size(len(text.encode()), what, self._step.settings, "max_state_bytes")
        except InvalidInput as error:
            raise ToolError(error.message, code=code) from None
        return json.loads(text)

    def _outcome(self) -> dict[str, Any]:
        data: dict[str, Any] = {"tool": self._name, "call": self._id}
        if "result" in self._entry:
            return data | {"outcome": "ok", "result": _shown(self._entry["result"])}
        if error := self._entry.get("error"):
            return data | {"outcome": "error", "error": {"code": error["code"], "message": error["message"]}}
        return data | {"outcome": "unknown"}

    def _recorded_error(self) -> PhaseError:
        error = from_record(self._entry["error"])
        # A call that never ran is forgotten, so that a phase that has since been mended can give other arguments.
        keep = "ran" in self._entry or ("approved" in self._entry and error.category == "transient")
        again = {name: value for name, value in self._entry.items() if name != "error"}
        if error.code == "INVALID_RESULT":  # the function ran to its end, so it has had its effect
            again["started"] = f"{self._name} has run, but its result could not be used."
        self._step.journal.undo_if_uncaught(error, {self._position: again if keep else None})
        return error

    def _wait_for_lock(self) -> NoReturn:
        self._park(Wait("lock", self._question("lock", f"{self._name} is in use.")))

    def _ask_approval(self, tool: ToolSpec, preface: str = "") -> NoReturn:
        prompt = f"{preface}Run {tool.name} with these arguments?"
        self._park(Wait("question", self._question("confirm", prompt, tool.confirm_timeout, tool.on_reject == "raise")))

    def _ask_about_outcome(self) -> NoReturn:
        self._park(Wait("question", self._question("unknown_outcome", f"{self._entry['started']} Run it again?")))

    def _question(
        self,
        kind: Literal["lock", "confirm", "unknown_outcome"],
        prompt: str,
        timeout: float | None = None,
        soft: bool = False,
    ) -> Asking:
        return Asking(kind, shorten(prompt, 2000), self._position, self._name, self._entry["args"], timeout, soft)

    def _park(self, reason: Wait) -> NoReturn:
        # With the arguments recorded, the call that runs later is the one that was shown.
        self._step.journal.write(self._position, self._entry)
        self._step.park(reason)


def _reason_to_unwind(run: execution.Run, stop: StopSignal) -> BaseException | None:
    """A function that heeded a cancel, or whose process is ending, may have stopped half way."""
    error = run.stopped.exception()
    return error if isinstance(error, KeyboardInterrupt | SystemExit) else Stopped() if stop.seen else None


def _shown(value: Any) -> Any:
    text = value if isinstance(value, str) else dump(value)
    return value if len(text) <= SHOWN_IN_EVENTS else shorten(text, SHOWN_IN_EVENTS)
