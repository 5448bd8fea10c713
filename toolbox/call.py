"""One call of a tool: acquire, confirm, run, release, with each stage journalled so that a rerun goes on from it."""

import hashlib
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from copy import deepcopy
from functools import cached_property
from typing import Any, Literal, NoReturn, Protocol

from workyard.schemas import codec
from workyard.schemas.errors import PhaseError, SlotFaulty, ToolError, ToolRejected
from workyard.schemas.middleware import wrapped
from workyard.schemas.steps import Asking, ClaimedStep, Stopped, Wait
from workyard.schemas.values import dump, milliseconds, shorten, shown_in_event
from workyard.store.scripts import steps
from workyard.toolbox import exclusive, execution
from workyard.toolbox.box import ToolBox
from workyard.toolbox.call_record import CallRecord
from workyard.toolbox.context import StopSignal, ToolContext
from workyard.toolbox.locks.client import Grant, LockRequest, Locks, Rate, Refusal, rate_of
from workyard.toolbox.locks.faults import MOST_FAULTS, slots_to_disable
from workyard.toolbox.locks.hold import Hold
from workyard.toolbox.outcomes import OutcomeUnknown, as_phase_error
from workyard.toolbox.spec import BoundCall, ToolSpec, encode_plainly

Substitute = Callable[[ToolSpec], tuple[ToolSpec, Mapping[str, Any]]]


class Remote(Protocol):
    """Runs a call as a child job."""

    def start(self, record: CallRecord) -> None: ...

    def result(self, record: CallRecord) -> Any:
        """Parks until the child is final."""


class _MustWait(Exception):
    """In place of parking, while other calls of the job may be running."""


def cache_key(tool: str, normalised_args: dict[str, Any]) -> str:
    return hashlib.sha256(f"{tool}|{dump(normalised_args, sort_keys=True)}".encode()).hexdigest()


class Call:
    def __init__(
        self,
        step: ClaimedStep,
        toolbox: ToolBox,
        name: str,
        args: Mapping[str, Any],
        hold: Hold | None,
        *,
        key: str | None = None,
        call_id: str | None = None,
        remote: Remote | None = None,
        home: str | None = None,
    ) -> None:
        self._home = home
        self._remote = remote
        self._step = step
        self._toolbox = toolbox
        self._hold = hold
        self._given = args
        self._call_id = call_id
        name = self.name = shorten(str(name), 100)
        self._record = CallRecord(step, name, *step.journal.next(f"tool {name}", args, key=key))
        self._entry = self._record.entry
        self._locks = Locks(step, self._record.field, name)
        self._answer = step.journal.answer(self._record.field)
        self._approvers: Sequence[str] = ()
        self._returned = False
        self._cause: BaseException | None = None
        self._phases_error = sys.exception()

    @property
    def edited_args(self) -> dict[str, Any] | None:
        """The arguments that a person approved in place of those given."""
        return self._record.args if self._entry.get("edited") else None

    @cached_property
    def _id(self) -> str:
        place = f"{self._step.journal_id}:{self._record.field}"
        return self._call_id or str(uuid.uuid5(uuid.UUID(self._step.job_id), place))

    @property
    def settled(self) -> bool:
        return self._record.settled

    def settle(self, substitute: Substitute | None = None) -> None:
        """Go on until the journal has the call's result or its error, or park."""
        while not self._record.settled:
            try:
                if (tool := self._find_tool()) is None:
                    return self._run_remotely()
                tool, given = substitute(tool) if substitute else (tool, self._given)
                self._record.name = tool.name
                self._advance(tool, given)
            except PhaseError as refusal:
                self._cause = refusal.__cause__
                self._record.set_error(refusal)
                self._locks.end_call(self._record.stored(), self._event(self._record.name))
        return None

    def settle_without_waiting(self) -> bool:
        """For a thread beside other calls of the job. False if the call has to wait for anything."""
        self._locks.parallel = True
        with suppress(_MustWait):
            self.settle()
        self._locks.parallel = False
        return self.settled

    def make(self, substitute: Substitute | None = None, *, typed: bool = False) -> Any:
        """The result as JSON values, or with `typed` as the function returned it."""
        self.settle(substitute)
        if self._hold:
            self._hold.calls[self._record.field] = self._entry
        for note in (*self._entry.get("notes", ()), *self._entry.get("result_notes" if typed else "json_notes", ())):
            self._step.note(note)
        if "error" in self._entry:
            raise self._record.error(typed=typed) from self._cause
        self._step.journal.settled(self._entry)
        if not typed:
            return self._entry["result"]
        return self._toolbox.get(self._record.name).decode_result(
            self._entry["result"], self._entry.get("result_extras")
        )

    def _find_tool(self) -> ToolSpec | None:
        """None if the call runs as a job of its own."""
        name, toolbox = self.name, self._toolbox
        if "children" in self._entry:
            return None
        tool = toolbox.tools.get(name)
        if toolbox.runs_here(tool) if tool else toolbox.unlisted:
            return toolbox.get(name)
        where = steps.find_tool(self._step, tool=name)
        if where == "job" and self._remote and not self._hold and "ran" not in self._entry:
            return None
        if where or tool:
            self._wait(Wait("worker", tool=name))
        return toolbox.get(name)

    def _run_remotely(self) -> None:
        if self._remote is None:
            raise ToolError(f'This worker cannot reach the tool "{self.name}".', code="UNKNOWN_TOOL")
        if "children" not in self._entry:
            if "args" not in self._entry and "args_at" not in self._entry:
                self._record.set_args(encode_plainly(self.name, self._given))
            self._remote.start(self._record)
        self._check_may_wait()
        self._record.set_result(codec.Encoded(self._remote.result(self._record)))
        self._locks.end_call(self._record.stored(), self._event(self.name))

    def _advance(self, tool: ToolSpec, given: Mapping[str, Any]) -> None:
        """Make one attempt, park, or raise the reason why the function cannot run."""
        if "args" not in self._entry and "args_at" not in self._entry:
            self._record.set_args(tool.encode_arguments(given))
        answer, self._answer, self._approvers = self._answer, None, tool.approvers
        # A deploy may have named the approvers since the question was asked. Then it is asked again.
        lets_run = answer and answer["choice"] in ("approve", "retry")
        if answer and not (lets_run and tool.approvers and answer.get("by") not in tool.approvers):
            self._take_answer(tool, answer)
        if "started" in self._entry and not tool.idempotent:
            self._ask_about_outcome()
        if "wake_at" in self._entry and self._step.now() < self._entry["wake_at"]:
            self._park(Wait("backoff", until=self._entry["wake_at"]))
        call = tool.bind_encoded(self._record.args, self._entry.get("extras"))
        if self._hold:
            self._toolbox.check_inside_hold(tool, self._hold.group, tool.slots_for(call))
        unapproved = not self._entry.get("approved") and tool.needs_approval(call)
        if unapproved and not tool.hold_while_confirming:
            self._ask_approval(tool)
        if tool.cache_ttl and not unapproved and (stored := self._step.cached(cache_key(tool.name, call.normalised))):
            self._record.set_result(codec.Encoded(*codec.unpack(stored)))
            self._locks.end_call(self._record.stored(), self._event(tool.name) | {"cached": True})
            return
        rate, wanted = rate_of(tool, call), self._wanted_locks(tool, call)
        if at := self._locks.take_rate(rate):
            self._park(Wait("rate", until=at))
        if unapproved or isinstance(wanted, str):
            self._check_may_wait()
        # Otherwise the script that begins the call takes its locks too.
        early = unapproved or not (tool.function or self._locks.parallel)
        if early and isinstance(wanted, LockRequest) and (refusal := self._locks.acquire(wanted, tool)):
            self._refused(refusal)
        if unapproved:
            self._ask_approval(tool)
        tool.connect()
        self._run(tool, call, wanted, rate)
        if "started" in self._entry:
            self._ask_about_outcome()

    def _take_answer(self, tool: ToolSpec, answer: dict[str, Any]) -> None:
        if answer["choice"] == "retry":
            self._entry.pop("started", None)
        elif answer["choice"] == "approve":
            edited = "args" in answer and answer["args"] != self._record.args
            try:
                tool.bind_encoded(answer["args"] if edited else self._record.args, self._entry.get("extras"))
            except ToolError as error:
                self._ask_approval(tool, f"{error} ", answer["args"] if edited else None)
            if edited:
                self._record.set_args(codec.Encoded(answer["args"], self._entry.get("extras")))
            self._entry |= {"approved": True, "edited": edited}
        else:
            how = "was not approved in time" if answer["choice"] == "expired" else "was rejected"
            why = f": {answer['text']}" if answer.get("text") else "."
            raise ToolRejected(f"The call to {tool.name} {how}{why}")
        self._record.write()

    def _wanted_locks(self, tool: ToolSpec, call: BoundCall) -> LockRequest | str | None:
        if (lane := self._toolbox.lane_for_tool(tool)) is None:
            return None
        if self._hold:
            self._hold.check_not_lost()
            return str(self._hold.entry["hold"])
        self._toolbox.check_size(tool, size := tool.slots_for(call))
        return LockRequest(lane, tool.key_for(call), size, self._home)

    def _run(self, tool: ToolSpec, call: BoundCall, wanted: LockRequest | str | None, rate: Rate) -> None:
        asked_at = time.monotonic()
        grant, stop = self._begin(tool, wanted, rate), StopSignal()
        ctx = ToolContext(self._step, tool.name, self._id, grant.slots, grant.fencing_token, stop)
        with ExitStack() as renewal:
            guard = None
            if grant.lease and self._toolbox.is_exclusive(tool):
                name = exclusive.guard_for(grant.lease, self._locks.fresh_at(grant.lease, asked_at))
                (guard := renewal.enter_context(ExitStack())).enter_context(self._step.renewing(name))
            if grant.lease:
                renewal.enter_context(self._step.renewing(grant.lease))
            began = time.monotonic()
            around = self._middleware(ctx, tool, call)
            run = execution.run(lambda: call.function(ctx), tool.timeout, around, is_async=call.is_async)
            if guard and not run.overran:
                guard.close()  # its result is worth keeping through an outage
            faulty = None
            unwinding, pause = None if run.overran else _reason_to_unwind(run, stop), None
            if run.overran:
                stop.timed_out.set()
                overrun = OutcomeUnknown(f'Tool "{tool.name}" ran past {tool.timeout:g} s.', code=tool.timeout_code)
                pause = self._record_failure(tool, overrun, None)
                self._release_when_stopped(run, grant.lease, renewal.pop_all())
            elif unwinding:
                self._entry["started"] = self._unknown("it was told to stop")
            elif grant.slots and isinstance(fault := run.stopped.exception(), SlotFaulty):
                faulty = slots_to_disable(fault, grant, self._toolbox.groups, ctx)
                self._record.set_error(fault)
                self._entry["faults"] = self._entry.get("faults", 0) + 1
                pause = 0 if self._entry["faults"] % MOST_FAULTS else None
            else:
                pause = self._record_return(tool, run)
            event = self._event(tool.name) | {"duration_ms": round(1000 * (time.monotonic() - began))}
            if pause is not None:
                del self._entry["error"]
            lease = None if run.overran else grant.lease
            now = self._locks.end_call(
                self._record.stored(), event, lease, faulty=faulty, **self._consequences(tool, call)
            )
        if unwinding:
            raise unwinding
        if pause:
            self._entry["wake_at"] = now + milliseconds(pause)

    @contextmanager
    def _middleware(self, ctx: ToolContext, tool: ToolSpec, call: BoundCall) -> Iterator[None]:
        # A copy of the arguments, which a person may have approved as they are.
        with wrapped(self._toolbox.middleware, lambda m: m.around_call(ctx, tool.name, deepcopy(call.values))):
            yield
            self._returned = True

    def _begin(self, tool: ToolSpec, wanted: LockRequest | str | None, rate: Rate) -> Grant:
        self._entry.pop("wake_at", None)
        started = {
            "ran": "held" if isinstance(wanted, str) else "alone",
            "started": self._unknown("its worker was lost"),
        }
        data = {"tool": tool.name, "call": self._id, "args": shown_in_event(self._record.args)}
        marks = started | ({"idempotent": True} if tool.idempotent else {}) | ({"undoable": True} if tool.undo else {})
        reply = self._locks.begin_call(tool, wanted, self._record.stored() | marks, data, rate)
        if isinstance(reply, Refusal):
            self._refused(reply)
        self._entry |= marks
        return reply

    def _refused(self, refusal: Refusal) -> NoReturn:
        if refusal.why == "rate":
            self._park(Wait("rate", until=refusal.until))
        if refusal.why == "elsewhere":
            self._park(Wait("worker", tool=self.name, host=refusal.host))
        if refusal.why == "no_tool":
            raise ToolError(f'The hold is on host "{refusal.host}", which lacks "{self.name}".', code="UNKNOWN_TOOL")
        if self._hold and refusal.why == "lapsed":
            raise self._hold.lost()
        if self._hold and refusal.why == "released":
            self._hold.begin_again(self._step.journal)  # with nothing to wait for, the phase reruns at once
        self._ask("lock", refusal.detail or f"{self._record.name} is in use.")

    def _release_when_stopped(self, run: execution.Run, lease: str | None, renewal: ExitStack) -> None:
        def release(_: object) -> None:
            with renewal, suppress(Stopped):
                self._locks.release(lease)

        run.stopped.add_done_callback(release)

    def _record_return(self, tool: ToolSpec, run: execution.Run) -> float | None:
        if (error := run.stopped.exception()) is not None and not self._returned:
            self._cause = error
            return self._record_failure(tool, as_phase_error(error, tool.name, self._phases_error), error)
        try:
            self._record.set_result(tool.encode_result(result := run.stopped.result()), result)
        except Exception as refusal:  # of the result, or by middleware after the function
            self._cause = refusal
            self._record.set_error(as_phase_error(refusal, tool.name, self._phases_error))
            self._entry["error"]["had_effect"] = True
        return None

    def _record_failure(self, tool: ToolSpec, error: PhaseError, cause: BaseException | None) -> float | None:
        """Returns the pause before the next attempt, if a policy gives it one."""
        policy, attempts = tool.retry or self._step.call_retry, self._entry.get("attempts", 1)
        # A policy of the tool's own says that it is safe to repeat after the errors that it names.
        unknown = isinstance(error, OutcomeUnknown) and not tool.idempotent
        judged = next(
            (
                e
                for e in (cause, None if unknown else error)
                if policy and e and (policy.covers(e) or policy.forbids(e))
            ),
            None,
        )
        if unknown and not (judged and tool.retry):
            self._entry["started"] = self._unknown(shorten(str(error), 1000).rstrip("."))
            return None
        self._record.set_error(error, cause, exhausted=judged is not None)
        if not (policy and judged and policy.covers(judged) and attempts < policy.attempts):
            return None
        self._entry["attempts"] = attempts + 1
        return policy.pause(judged, attempts - 1)

    def _consequences(self, tool: ToolSpec, call: BoundCall) -> dict[str, Any]:
        """What the script that records a result stores with it."""
        more: dict[str, Any] = {}
        entry = self._entry
        if "result" in entry and tool.cache_ttl:
            result = codec.pack(entry["result"], entry.get("result_extras"))
            more |= {
                "cache": cache_key(tool.name, call.normalised),
                "cache_for": milliseconds(tool.cache_ttl) or 1,
                "result": result,
            }
        if "result" in entry and tool.undo:
            facts = {name: entry.get(name) for name in ("args", "extras", "result", "result_extras")}
            if any(self._toolbox.groups[name].per_host for name in tool.groups):
                facts["host"] = self._step.settings.host
            more["compensation"] = dump({"tool": tool.name, "id": str(uuid.uuid4())} | facts)
        return more

    def _event(self, tool: str) -> dict[str, Any]:
        return {"tool": tool, "call": self._id} | self._record.outcome()

    def _unknown(self, why: str) -> str:
        return f"{self._record.name} began, and whether it finished is unknown ({why})."

    def _ask_approval(self, tool: ToolSpec, preface: str = "", edits: dict[str, Any] | None = None) -> NoReturn:
        self._ask(
            "confirm",
            f"{preface}Run {tool.name} with these arguments?",
            tool.confirm_timeout,
            tool.on_reject == "raise",
            edits,
        )

    def _ask_about_outcome(self) -> NoReturn:
        self._ask("unknown_outcome", f"{self._entry['started']} Run it again?")

    def _ask(
        self,
        kind: Literal["lock", "confirm", "unknown_outcome"],
        prompt: str,
        timeout: float | None = None,
        soft: bool = False,
        edits: dict[str, Any] | None = None,
    ) -> NoReturn:
        record = self._record
        record.write()  # with the arguments recorded, the call that runs later is the one that was shown
        question = Asking(
            kind,
            shorten(prompt, 2000),
            record.field,
            record.name,
            record.args,
            timeout,
            soft,
            record.entry.get("args_at"),
            edits,
            self._approvers if kind != "lock" else (),
        )
        self._wait(Wait("lock" if kind == "lock" else "question", question))

    def _park(self, reason: Wait) -> NoReturn:
        self._record.write()
        self._wait(reason)

    def _wait(self, reason: Wait) -> NoReturn:
        self._check_may_wait()
        self._step.park(reason)

    def _check_may_wait(self) -> None:
        if self._locks.parallel:
            raise _MustWait


def _reason_to_unwind(run: execution.Run, stop: StopSignal) -> BaseException | None:
    """A function that heeded a cancel, or whose process is ending, may have stopped half way."""
    error = run.stopped.exception()
    return error if isinstance(error, KeyboardInterrupt | SystemExit) else Stopped() if stop.seen else None
