"""The JobManager: every change that is made to a job from outside its phases."""

import secrets
from collections.abc import Mapping, Sequence
from typing import Any

from workyard.orchestrator.client.inputs import check_against_schema
from workyard.orchestrator.client.job_reader import JobReader, checked_id, job_from_fields, no_such_job
from workyard.orchestrator.client.start_hooks import StartHooks
from workyard.orchestrator.client.start_request import StartRequest, prepare
from workyard.orchestrator.definitions.catalog import Catalog
from workyard.orchestrator.maintenance.reconciler import Reconciler
from workyard.schemas.errors import Conflict, InvalidInput, LimitExceeded, NotFound, TooManyJobs, WorkyardError
from workyard.schemas.jobs import Job, Question
from workyard.schemas.middleware import Middleware, wrapped
from workyard.schemas.settings import Settings
from workyard.schemas.values import check_size, shorten, strict_json
from workyard.store.store import Store


class JobManager:
    def __init__(self, store: Store, hooks: StartHooks, middleware: Sequence[Middleware]) -> None:
        self._hooks = hooks
        self._middleware = middleware
        self.store = store
        self.settings = store.settings
        self.catalog = Catalog(store)
        self.reader = JobReader(store)

    def create(self, request: StartRequest) -> tuple[Job, bool]:
        """The job, and whether it is new."""
        with wrapped(self._middleware, lambda m: m.around_start(request)):
            reply = self.store.run("jobs/create", **prepare(request, self.catalog, self.settings, self._hooks))
            if "refused" in reply:
                raise refusal_to_create(reply, self.settings)
        return job_from_fields(reply["job"]), reply["created"]

    def cancel(self, job_id: str) -> Job:
        fields = self.store.run("jobs/cancel", job=checked_id(job_id), reason="The job was canceled.")
        if fields is None:
            raise no_such_job(job_id)
        return self._with_children_following(fields)

    def retry(self, job_id: str, after_step: int | None) -> Job:
        if after_step is not None and (not isinstance(after_step, int) or isinstance(after_step, bool)):
            raise InvalidInput(f"after_step must be a checkpoint's step, not {after_step!r}.")
        reply = self.store.run("jobs/retry", job=checked_id(job_id), after_step=after_step)
        if reply is None:
            raise no_such_job(job_id)
        if reply.get("refused") == "checkpoint":
            steps = ", ".join(str(c.step) for c in self.reader.checkpoints(job_id) if c.next_phase)
            message = f"Job {job_id} cannot go on after step {after_step}. It can after {steps}."
            raise NotFound(message, code="CHECKPOINT_NOT_FOUND")
        if reply.get("refused") == "format":
            raise Conflict(f"Job {job_id} was stored by a newer Workyard. Upgrade to retry it.", code="NOT_RETRYABLE")
        if "refused" in reply:
            message = (
                f"Job {job_id} is {reply['job']['status']}. Only a failed, partial or canceled job can be retried."
            )
            raise Conflict(message, code="NOT_RETRYABLE")
        return self._with_children_following(reply["job"])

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
        reply = self.store.run(
            "jobs/answer",
            job=job_id,
            question_id=question_id,
            choice=choice,
            answer=answer,
            reason=reason + (f": {shorten(text, 500)}" if text else "."),
            next_question_id=secrets.token_hex(8),
        )
        if reply is None or "refused" in reply:
            raise closed
        Reconciler(self.store).cascade()  # stop_other may have canceled another job's children
        return job_from_fields(reply["job"])

    def _checked_answer(
        self, question: Question, choice: str, text: str | None, args: Mapping[str, Any] | None, by: str | None
    ) -> str:
        if choice not in question.choices:
            raise InvalidInput(
                f"{shorten(repr(choice), 60)} is not a choice here. Answer {' or '.join(question.choices)}."
            )
        if not isinstance(text, str | None) or not isinstance(by, str | None) or len(by or "") > 256:
            raise InvalidInput("`text` must be text, and `by` text of at most 256 characters.")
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

    def _with_children_following(self, fields: Mapping[str, str]) -> Job:
        if "child_count" in fields:
            Reconciler(self.store).cascade()  # here and now, since there may be no worker up
        return job_from_fields(fields)


def refusal_to_create(reply: Mapping[str, str], settings: Settings) -> WorkyardError:
    match reply["refused"]:
        case "conflict":
            message = f"This idempotency key belongs to job {reply['job_id']}, which was started with another request."
            return Conflict(message, code="IDEMPOTENCY_CONFLICT")
        case "children":
            return LimitExceeded(f"A job may start {settings.max_children:,} children (WORKYARD_MAX_CHILDREN).")
        case "depth":
            return LimitExceeded(f"Child jobs may nest {settings.max_child_depth} deep (WORKYARD_MAX_CHILD_DEPTH).")
        case _:
            limit = settings.max_unfinished_jobs
            return TooManyJobs(f"{limit:,} jobs are unfinished (WORKYARD_MAX_UNFINISHED_JOBS). Try again later.")
