"""The JobManager: every change that is made to an existing job from outside its phases."""

import math
import secrets
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from pydantic import BaseModel, TypeAdapter

from workyard.orchestrator.client.inputs import check_against_schema
from workyard.orchestrator.client.job_reader import JobReader, checked_id, no_such_job
from workyard.orchestrator.client.options import check_signal_name, check_text
from workyard.orchestrator.client.start_request import digest, key_alias
from workyard.orchestrator.definitions.catalog import Catalog
from workyard.orchestrator.maintenance.retention import follow_parents
from workyard.orchestrator.maintenance.upgrade import take_over
from workyard.schemas import codec
from workyard.schemas.errors import Conflict, Forbidden, InvalidInput, LimitExceeded, NotFound
from workyard.schemas.jobs import Job, Question
from workyard.schemas.models import checked_max_cost
from workyard.schemas.values import check_depth, check_size, dump, lenient_json, shorten, shown_in_event, strict_json
from workyard.store.keys import FORMAT
from workyard.store.scripts import JobRecord, jobs
from workyard.store.store import Store

ANY: TypeAdapter[Any] = TypeAdapter(Any)


class JobManager:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.settings = store.settings
        self.catalog = Catalog(store)
        self.reader = JobReader(store)

    def find(self, idempotency_key: str) -> Job:
        with self.store.redis() as client:
            job_id = client.hget(self.store.key("alias", key_alias(idempotency_key)), "job")
        if job_id is None:
            message = f"No job has the idempotency key {shorten(repr(idempotency_key), 80)}. It may have expired."
            raise NotFound(message, code="JOB_NOT_FOUND")
        return self.reader.job(job_id.decode())

    def cancel(self, job_id: str, *, compensate: bool, by: str | None = None) -> Job:
        if by is not None:
            check_text(by, "`by`")
        change = partial(
            jobs.cancel, reason=f"The job was canceled{f' by {by}' if by else ''}.", skip_compensation=not compensate
        )
        return self._with_children_following(self._change(job_id, change)["job"])

    def retry(self, job_id: str, after_step: int | None, phase: str | None, max_cost: float | None = None) -> Job:
        if after_step is not None and (not isinstance(after_step, int) or isinstance(after_step, bool)):
            raise InvalidInput(f"after_step must be a checkpoint's step, not {after_step!r}.")
        if phase is not None:
            kind = self.catalog.kind(self.reader.record(job_id)["kind"])
            if phase not in (names := [known.name for known in kind.phases]):
                raise InvalidInput(
                    f'"{kind.name}" has no phase {shorten(repr(phase), 80)}. Its phases are {", ".join(names)}.'
                )
        limit = None if max_cost is None else checked_max_cost(max_cost)
        reply = self._change(job_id, partial(jobs.retry, after_step=after_step, phase=phase, max_cost=limit))
        match reply.get("refused"):
            case None:
                return self._with_children_following(reply["job"])
            case "checkpoint":
                undone = reply["job"].get("undone_from")
                steps = [
                    c.step for c in self.reader.checkpoints(job_id) if c.next_phase and c.step < (undone or math.inf)
                ]
                why = (
                    f", as its work from step {undone} on was undone" if undone and (after_step or 0) >= undone else ""
                )
                message = (
                    f"Job {job_id} cannot go on after step {after_step}{why}. "
                    f"It can after {', '.join(map(str, steps))}."
                )
                raise NotFound(message, code="CHECKPOINT_NOT_FOUND")
            case "undone":
                message = f"Job {job_id} must do again the work that was undone. Retry it with no phase."
            case "parent":
                parent = reply["job"]["parent_id"]
                message = f"Job {job_id} is part of work that was undone. Retrying its parent {parent} starts it anew."
            case "unsettled":
                message = (
                    f"Job {job_id} has compensations that failed. Retry it with no step or phase first, to run them."
                )
            case _:
                message = (
                    f"Job {job_id} is {reply['job']['status']}. Only a failed, partial or canceled job can be retried."
                )
        raise Conflict(message, code="NOT_RETRYABLE")

    def delete(self, job_id: str) -> None:
        reply = self._change(job_id, jobs.delete)
        why = {
            "status": f"is {reply['job']['status']}. Cancel it first",
            "parent": "has an unfinished parent, which may yet read its result",
            "children": "has unfinished children. Cancel them first",
        }
        if "refused" in reply:
            raise Conflict(f"Job {job_id} {why[reply['refused']]}.", code="NOT_DELETABLE")
        self._with_children_following(reply["job"])

    def send(self, job_id: str, name: str, data: Any, idempotency_key: str | None) -> Job:
        check_signal_name(name)
        what = f'The data of signal "{name}"'
        check_depth(data, what, self.settings)
        encoded = (
            codec.encode(data, ANY, what) if isinstance(data, BaseModel) else codec.encode(data, ANY, what, exact=True)
        )
        stored = dump([encoded.value, None if isinstance(data, BaseModel) else encoded.extras])
        check_size(len(stored.encode()), what, self.settings, "max_input_bytes")
        change = partial(
            jobs.send,
            signal=name,
            data=stored,
            shown=lenient_json(shown_in_event(encoded.value)),
            idempotency=None if idempotency_key is None else key_alias(idempotency_key),
            digest=digest([name, encoded.value]),
        )
        reply = self._change(job_id, change)
        match reply.get("refused"):
            case None:
                return self.reader.as_job(reply["job"])
            case "conflict":
                message = f"Job {job_id} was sent another signal with this idempotency key."
                raise Conflict(message, code="IDEMPOTENCY_CONFLICT")
            case "full":
                message = (
                    f"Job {job_id} has {reply['limit']:,} signals that it has not received (WORKYARD_MAX_SIGNALS)."
                )
                raise LimitExceeded(message, code="INBOX_FULL")
        status = "being canceled" if "cancel" in reply["job"] else reply["job"]["status"]
        raise Conflict(f"Job {job_id} is {status}, so it takes no more signals.", code="JOB_ENDED")

    def answer(
        self,
        job_id: str,
        question_id: str,
        choice: str,
        text: str | None,
        args: Mapping[str, Any] | None,
        by: str | None,
    ) -> Job:
        question = self.reader.job(job_id).question
        closed = Conflict(
            f"Question {shorten(repr(question_id), 60)} of job {job_id} is not open: "
            "it was answered, has expired or never existed.",
            code="QUESTION_CLOSED",
        )
        if question is None or question.id != question_id:
            raise closed
        answer = self._checked_answer(question, choice, text, args, by)
        who = f" by {by}" if by else ""
        reason = (
            f"The call to {question.tool} was rejected{who}" if choice == "reject" else f"The job was canceled{who}"
        )
        change = partial(
            jobs.answer,
            question_id=question_id,
            choice=choice,
            answer=answer,
            reason=reason + (f": {shorten(text, 500)}" if text else "."),
            next_question_id=secrets.token_hex(8),
        )
        if "refused" in (reply := self._change(job_id, change)):
            raise closed
        follow_parents(self.store)  # stop_other may have canceled another job's children
        return self.reader.as_job(reply["job"])

    def stop_other(self, job_id: str, holder_id: str, by: str | None) -> Job:
        asked = Question(id="", type="lock", prompt="", choices=["stop_other"])
        answer = self._checked_answer(asked, "stop_other", None, None, by)
        change = partial(jobs.stop_other, holder=checked_id(holder_id), answer=answer, who=f" by {by}" if by else "")
        reply = self._change(job_id, change)
        if reply.get("refused") == "not_waiting":
            raise Conflict(f"Job {job_id} is not waiting for a slot. Nothing was stopped.", code="NOT_WAITING")
        if "refused" in reply:
            raise Conflict(
                f"Job {holder_id} does not hold what job {job_id} waits for, or may not be stopped. "
                "Nothing was stopped.",
                code="HOLDER_CHANGED",
            )
        follow_parents(self.store)
        return self.reader.as_job(reply["job"])

    def _change(self, job_id: str, change: Callable[..., jobs.Changed | None]) -> jobs.Changed:
        reply = change(self.store, job=checked_id(job_id), replicated=True)
        if reply and reply.get("refused") == "format" and reply["job"]["format"] < FORMAT:
            take_over(self.store)
            reply = change(self.store, job=job_id, upgraded=True, replicated=True)
        if reply is None:
            raise no_such_job(job_id)
        if reply.get("refused") == "format":
            raise Conflict(f"Job {job_id} was stored by a newer Workyard. Upgrade to change it.", code="NOT_RETRYABLE")
        return reply

    def _checked_answer(
        self, question: Question, choice: str, text: str | None, args: Mapping[str, Any] | None, by: str | None
    ) -> str:
        if choice not in question.choices:
            raise InvalidInput(
                f"{shorten(repr(choice), 60)} is not a choice here. Answer {' or '.join(question.choices)}."
            )
        if not isinstance(text, str | None) or not isinstance(by, str | None) or len(by or "") > 256:
            raise InvalidInput("`text` must be text, and `by` text of at most 256 characters.")
        if question.needs_approver(choice) and by not in question.approvers:
            raise Forbidden(
                f"Only {', '.join(question.approvers)} may approve {question.tool}, and not {by or 'anyone'}."
            )
        if choice == "reply" and not (text and text.strip()):
            raise InvalidInput("A reply needs `text`.")
        if args is not None and (choice != "approve" or not isinstance(args, Mapping)):
            raise InvalidInput("`args` must be an object, and goes only with approve.")
        given = {"choice": choice, "text": text, "args": None if args is None else dict(args), "by": by}
        answer = strict_json({name: v for name, v in given.items() if v is not None}, "The answer", self.settings)
        check_size(len(answer.encode()), "The answer", self.settings, "max_input_bytes")
        if args is not None and (tool := self.catalog.tool(question.tool or "")):
            check_against_schema(dict(args), tool.params, f'An argument of "{tool.name}"')
        return answer

    def _with_children_following(self, record: JobRecord) -> Job:
        if "child_count" in record:
            follow_parents(self.store)  # here and now, since there may be no worker up
        return self.reader.as_job(record)
