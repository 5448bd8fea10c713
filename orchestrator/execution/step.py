"""A step that a worker has claimed. Every write goes through its token, so a stale worker changes nothing."""

import json
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property, partial
from typing import Any, NoReturn, TypeVar

from workyard.orchestrator.client.job_reader import labels_of
from workyard.orchestrator.definitions.retries import RetryDecision, decide_retry
from workyard.orchestrator.definitions.workflow import Phase, Workflow
from workyard.orchestrator.execution.journal import Journal
from workyard.orchestrator.execution.progress import ProgressReporter
from workyard.orchestrator.execution.stream import StreamWriter
from workyard.schemas.errors import FatalError, RedisUnavailable
from workyard.schemas.retries import Retry
from workyard.schemas.steps import Interrupt, Parked, Stopped, Wait
from workyard.schemas.values import MAX_EVENT_TEXT, dump, lenient_json, milliseconds, shorten
from workyard.store.scripts import JobRecord, steps
from workyard.store.states import difference, whole
from workyard.store.store import Store
from workyard.toolbox import fibers

OUTAGE_PATIENCE = 10 * 60
CANCEL_CHECK_INTERVAL = 0.05

T = TypeVar("T")
Renewing = Callable[[str], AbstractContextManager[None]]


class Step:
    def __init__(self, store: Store, job_id: str, number: int, renewing: Renewing, token: str | None = None) -> None:
        self.store = store
        self.settings = store.settings
        self.job_id = job_id
        self.number = number
        self.token = token or secrets.token_hex(12)  # random, since a counter repeats if Redis loses its latest writes
        self.renewing = renewing
        self.record: JobRecord = {}
        """The job as it was when the step was claimed."""
        self.state = b""
        self.notes: list[str] = []
        self.interruption: Wait | FatalError | None = None
        self.failure: tuple[BaseException, bool] | None = None
        self.retry: Retry | None = None
        self.call_retry: Retry | None = None
        self.duration = 0
        """Milliseconds, once it has committed."""
        self.next: Step | None = None
        """The job's next step, if the commit also claimed that."""
        self._base: tuple[str, bytes] = ("0", b"")
        self._writing = threading.Lock()
        self._writes = 0
        self._canceled = False
        self._checked_at = 0.0

    def claim(self, workflow: Workflow[Any], phase: Phase, worker: str, *, under: str | None = None) -> str:
        """Returns claimed, stale or forwarded. `under` is the name that the message had for the phase."""
        reply = steps.claim(
            self,
            kind=workflow.name,
            phase=under or phase.name,
            definition=workflow.fingerprint,
            worker=worker,
            **_limits(workflow, phase),
        )
        if isinstance(reply, str):
            return reply
        self.record, self.state = reply["job"], whole(*reply["raw"])
        self._base = self.record.get("base") or self.record["state"], reply["raw"][-1]
        return "claimed"

    @cached_property
    def journal(self) -> Journal:
        """The runner gives a step that has run before the journal that it left."""
        return Journal(self, {})

    @cached_property
    def progress(self) -> ProgressReporter:
        return ProgressReporter(self)

    @cached_property
    def stream(self) -> StreamWriter:
        return StreamWriter(self)

    def close_stream(self, *, whole: bool) -> None:
        if "stream" in self.__dict__ or (whole and self.record.get("stream", {}).get("step") == self.number):
            self.stream.close(whole=whole)
            if self.stream.overflowed:
                self.note("The job's stream was full, at 4 MiB, so the rest of its text was not streamed.")

    @cached_property
    def labels(self) -> dict[str, str]:
        return labels_of(self.record)

    @cached_property
    def headers(self) -> dict[str, str]:
        return dict(json.loads(self.record.get("headers", "{}")))

    @property
    def phase(self) -> str:
        return str(self.record["phase"])

    @property
    def journal_id(self) -> int:
        return self.count("journal_id") or self.number

    def count(self, field: str) -> int:
        return int(self.record.get(field, 0))

    @property
    def canceled(self) -> bool:
        if not self._canceled and time.monotonic() - self._checked_at >= CANCEL_CHECK_INTERVAL:
            try:
                command = "HGET", self.store.key("job", self.job_id), "record"
                now = json.loads(fibers.blocking(partial(self.store.send, command)) or "{}")
                self._canceled = "cancel" in now or (now.get("token"), now.get("step")) != (self.token, self.number)
            except RedisUnavailable:
                pass
            self._checked_at = time.monotonic()
        return self._canceled

    def run(self, script: str, /, **arguments: Any) -> Any:
        """Writes are numbered and made one at a time, so that Redis can tell one that arrives late."""
        if fibers.in_fiber():
            return fibers.blocking(partial(self.run, script, **arguments))
        with self._writing:
            self._writes += 1
            arguments |= {"job": self.job_id, "token": self.token, "step": self.number, "sequence": self._writes}
            reply = self.read(lambda: self.store.run(script, **arguments))
        if reply == "stopped":
            raise Stopped
        return reply

    def read(self, reader: Callable[[], T]) -> T:
        """Call `reader`, waiting out an outage: a phase should not fail because Redis restarted."""
        if fibers.in_fiber():
            return fibers.blocking(partial(self.read, reader))
        give_up_at, pause = time.monotonic() + OUTAGE_PATIENCE, 0.05
        while True:
            try:
                return reader()
            except RedisUnavailable as error:
                if time.monotonic() > give_up_at:
                    raise Stopped from error
                time.sleep(pause)
                pause = min(2 * pause, 0.5)

    def command(self, *words: Any) -> Any:
        """One plain Redis command, waiting out an outage."""
        return self.read(lambda: self.store.send(words))

    def read_field(self, field: str) -> bytes:
        return bytes(self.command("HGET", self.store.key("job", self.job_id), field) or b"null")

    def cached(self, key: str) -> bytes | None:
        value: bytes | None = self.command("GET", self.store.key("cache", key))
        return value

    def now(self) -> int:
        return steps.record(self)["now"]

    def note(self, text: str) -> None:
        self.notes.append(shorten(text, MAX_EVENT_TEXT))

    def emit(self, event_type: str, data: dict[str, Any]) -> None:
        steps.record(self, event=event_type, data=lenient_json(data))

    @property
    def retries(self) -> int:
        """How often the step has been retried since it last got further than before."""
        return 0 if self.journal.reached > self.count("reached") and "reached" in self.record else self.count("retries")

    def decide_retry(self, error: BaseException) -> RetryDecision:
        return decide_retry(
            error, self.retry, retries=self.retries, rollbacks=self.count("rollbacks"), settings=self.settings
        )

    def park(self, wait: Wait) -> NoReturn:
        self.interrupt(wait)

    def interrupt(self, cause: Wait | FatalError) -> NoReturn:
        """Unwind the phase. The cause is kept here, so it holds even if the phase catches BaseException."""
        self.interruption = self.interruption or cause
        raise Parked if isinstance(self.interruption, Wait) else Interrupt

    def check_not_interrupted(self) -> None:
        if self.interruption:
            self.interrupt(self.interruption)

    def commit(self, state: bytes, following: Phase, after: float | None, **more: Any) -> str:
        return self._commit(state, phase=following.name, after=milliseconds(after) if after else None, **more)

    def commit_and_claim(
        self, state: bytes, workflow: Workflow[Any], following: Phase, unless_waiting: Sequence[str], **more: Any
    ) -> str:
        limits = _limits(workflow, following) | {
            "worker": self.record["worker"],
            "unless_waiting": unless_waiting or None,
        }
        return self._commit(state, phase=following.name, **limits, **more)

    def finish(self, state: bytes, output: bytes | None, *, partial: bool, **more: Any) -> str:
        return self._commit(state, output=output, status="partial_success" if partial else "completed", **more)

    def suspend(self, wait: Wait) -> str:
        self.close_stream(whole=False)
        arguments: dict[str, Any] = {}
        if question := wait.question:
            shown: dict[str, Any] = {"prompt": question.prompt, "tool": question.tool} | (
                {} if question.args_at else {"args": question.args}
            )
            if question.edits is not None:
                shown["edits"] = question.edits
            if question.approvers:
                shown["approvers"] = list(question.approvers)
            arguments = {
                "question_id": secrets.token_hex(8),
                "type": question.type,
                "text": dump(shown),
                "args_at": question.args_at,
                "field": question.field,
                "soft": question.soft,
                "timeout": milliseconds(question.timeout or self.settings.question_timeout),
                "timeout_holding": milliseconds(question.timeout or self.settings.question_timeout_holding),
            }
        return steps.park(
            self,
            reason=wait.reason,
            wake_at=wait.until,
            children=wait.children,
            enough=wait.enough,
            signal=wait.signal,
            tool=wait.tool,
            host=wait.host,
            phase=wait.phase,
            progress=self._last_progress(),
            **arguments,
        )

    def fail(
        self, error: BaseException, decision: RetryDecision, trace: str, snapshot: bytes | None, *, stopped: bool
    ) -> str:
        self.close_stream(whole=False)
        return steps.fail(
            self,
            **decision.error.model_dump(),
            action=decision.action,
            after=milliseconds(decision.after),
            retries=self.retries,
            reached=max(self.journal.reached, self.count("reached")),
            stopped=stopped,
            trace=trace,
            snapshot=snapshot,
            undo=self.journal.undo_for(error) or None,
            notes=self.notes,
            progress=self._last_progress(),
        )

    def stop(self) -> None:
        """Always raises `Stopped`."""
        self._last_progress()
        steps.stop(self)

    def _commit(self, state: bytes, **arguments: Any) -> str:
        if "ending" not in self.record:
            self.close_stream(whole=True)
        # The input is not a state, so the first checkpoint is always written.
        if state != self.state or self.record["state"] == "0":
            name, base = self._base
            if patch := difference(base, state):
                arguments |= {"state": patch, "base": name}
            else:
                arguments["state"], self._base = state, (str(self.number), state)
        reply = steps.commit(self, notes=self.notes or None, progress=self._last_progress(), **arguments)
        if isinstance(reply, str):
            return reply
        self.duration = reply["duration"]
        if "job" in reply:
            self.next = Step(self.store, self.job_id, self.number + 1, self.renewing, self.token)
            self.next.inherit(reply["job"], state, self._base)
        return "committed"

    def inherit(self, record: JobRecord, state: bytes, base: tuple[str, bytes]) -> None:
        self.record, self.state, self._base = record, state, base

    def _last_progress(self) -> str | None:
        return self.progress.close() if "progress" in self.__dict__ else None


def _limits(workflow: Workflow[Any], phase: Phase) -> dict[str, Any]:
    return {
        "phase_limit": milliseconds(phase.timeout),
        "job_limit": workflow.timeout and milliseconds(workflow.timeout),
        "handles_phase": phase.on_timeout != "fail",
        "handles_job": workflow.on_timeout != "fail",
    }
