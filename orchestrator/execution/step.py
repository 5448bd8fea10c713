"""A step that a worker has claimed. Every write goes through its token, so a stale worker changes nothing."""

import json
import secrets
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NoReturn

from workyard.orchestrator.broker.messages import Wakeup
from workyard.orchestrator.definitions.retries import RetryDecision, decide_retry
from workyard.orchestrator.definitions.workflow import Phase, Workflow
from workyard.orchestrator.execution.journal import Journal
from workyard.schemas.errors import FatalError, RedisUnavailable
from workyard.schemas.steps import Interrupt, Parked, Stopped, Wait
from workyard.schemas.values import dump, lenient_json, milliseconds
from workyard.store.store import ScriptReply, Store

OUTAGE_PATIENCE = 10 * 60
CANCEL_CHECK_INTERVAL = 0.05
HANDLER_POSITIONS = 1_000_000_000
"""Where the calls of a timeout's handler begin in the journal, clear of those of its phase."""


class Step:
    def __init__(
        self, store: Store, job_id: str, number: int, renewing: Callable[[str], AbstractContextManager[None]]
    ) -> None:
        self.store = store
        self.settings = store.settings
        self.job_id = job_id
        self.number = number
        self.token = secrets.token_hex(12)  # random, since a counter repeats if Redis loses its latest writes
        self.renewing = renewing
        self.fields: dict[str, str] = {}
        self.labels: dict[str, str] = {}
        self.headers: dict[str, str] = {}
        self.phase = ""
        self.state = b""
        self.notes: list[str] = []
        self.journal = Journal(self, {})
        self.interruption: Wait | FatalError | None = None
        self.next: Wakeup | None = None
        """The job's next step, once this one has made it ready. The caller publishes it."""
        self._canceled = False
        self._checked_at = 0.0

    def claim(self, workflow: Workflow[Any], phase: Phase, worker: str) -> bool:
        reply = self._evaluate(
            "steps/claim",
            step=self.number,
            kind=workflow.name,
            phase=phase.name,
            worker=worker,
            phase_limit=milliseconds(phase.timeout),
            job_limit=workflow.timeout and milliseconds(workflow.timeout),
            handles_phase=phase.on_timeout != "fail",
            handles_job=workflow.on_timeout != "fail",
        )
        if reply.result == "stale":
            return False
        self.fields, self.state, self.phase = reply.result["job"], reply.raw or b"", phase.name
        self.labels = json.loads(self.fields.get("labels", "{}"))
        self.headers = json.loads(self.fields.get("headers", "{}"))
        self.journal = Journal(self, reply.result.get("journal", {}))
        if "timed_out" in self.fields:
            self.journal.position = HANDLER_POSITIONS
        return True

    @property
    def journal_id(self) -> int:
        return self.count("journal_id") or self.number

    def count(self, field: str) -> int:
        return int(self.fields.get(field, 0))

    @property
    def canceled(self) -> bool:
        if not self._canceled and time.monotonic() - self._checked_at >= CANCEL_CHECK_INTERVAL:
            try:
                with self.store.redis() as client:
                    token, cancel = client.hmget(self.store.key("job", self.job_id), ("token", "cancel"))
                self._canceled = cancel is not None or token != self.token.encode()
            except RedisUnavailable:
                pass
            self._checked_at = time.monotonic()
        return self._canceled

    def run(self, script: str, /, **arguments: Any) -> Any:
        reply = self._evaluate(script, write=secrets.token_hex(4), **arguments)
        self.store.publish(reply.woken)
        if reply.result == "stopped":
            raise Stopped
        return reply.result

    def read(self, reader: Callable[[], Any]) -> Any:
        """Call `reader`, waiting out an outage: a phase should not fail because Redis restarted."""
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

        def send() -> Any:
            with self.store.redis() as client:
                return client.execute_command(*words)

        return self.read(send)

    def emit(self, event_type: str, data: dict[str, Any]) -> None:
        self.run("steps/record", event=event_type, data=lenient_json(data))

    def decide_retry(self, error: BaseException) -> RetryDecision:
        return decide_retry(
            error, retries=self.count("retries"), rollbacks=self.count("rollbacks"), settings=self.settings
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

    def commit(self, state: bytes, following: Phase, after: float | None) -> str:
        delay = milliseconds(after) if after else None
        return self._commit(state, phase=following.name, queue=following.queue, after=delay)

    def finish(self, state: bytes, output: bytes | None, *, partial: bool) -> str:
        return self._commit(state, output=output, status="partial_success" if partial else "completed")

    def suspend(self, wait: Wait) -> str:
        arguments: dict[str, Any] = {"reason": wait.reason, "until": wait.until, "children": dump(wait.children)}
        if question := wait.question:
            arguments |= {
                "question_id": secrets.token_hex(8),
                "type": question.type,
                "text": dump({"prompt": question.prompt, "tool": question.tool, "args": question.args}),
                "position": question.position,
                "soft": question.soft,
                "timeout": milliseconds(question.timeout or self.settings.question_timeout),
                "timeout_holding": milliseconds(question.timeout or self.settings.question_timeout_holding),
            }
        return self._end("steps/park", **arguments)

    def fail(self, error: BaseException, decision: RetryDecision, trace: str, snapshot: bytes | None) -> str:
        return self._end(
            "steps/fail",
            **decision.error.model_dump(),
            action=decision.action,
            after=milliseconds(decision.after),
            trace=trace,
            snapshot=snapshot,
            undo=self.journal.undo_for(error),
            notes=dump(self.notes),
        )

    def stop(self) -> str:
        return self._end("steps/stop")

    def _commit(self, state: bytes, **arguments: Any) -> str:
        changed = None if state == self.state else state
        return self._end("steps/commit", state=changed, notes=dump(self.notes) if self.notes else None, **arguments)

    def _end(self, script: str, **arguments: Any) -> str:
        reply = self._evaluate(script, **arguments)
        self.next = next((wakeup for wakeup in reply.woken if wakeup.job == self.job_id), None)
        self.store.publish([wakeup for wakeup in reply.woken if wakeup is not self.next])
        return str(reply.result or "stopped")

    def _evaluate(self, script: str, **arguments: Any) -> ScriptReply:
        reply: ScriptReply = self.read(
            lambda: self.store.evaluate(script, job=self.job_id, token=self.token, **arguments)
        )
        return reply
