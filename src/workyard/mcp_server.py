"""Jobs as the tools of an MCP server, for one caller."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ClassVar

from mcp.server import Server, ServerRequestContext
from mcp.types import CallToolRequestParams, CallToolResult, ListToolsResult, TextContent, Tool, ToolAnnotations
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from workyard import __version__
from workyard.http.scope import ScopedManager
from workyard.managers import AsyncGeneralManager
from workyard.schemas.access import Caller, Right
from workyard.schemas.errors import InvalidInput, ResultTimeout, WorkyardError, describe_faults
from workyard.schemas.jobs import Job, JobResult, Priority, Status
from workyard.schemas.values import dump, shorten

RUN = "run_"
LOOK_AGAIN = 0.25
INSTRUCTIONS = (
    "Each run_ tool starts a job and waits a little for its result. A job that takes longer goes on, and you get its "
    "id for `result`. If it has a `question`, a person has to answer that: tell the user."
)


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid")
    right: ClassVar[Right] = "read"


class Start(Arguments):
    """Start a job, and return at once. The run_ tool of a kind describes its input."""

    right = "start"
    kind: str
    input: dict[str, Any] | None = None
    idempotency_key: str | None = Field(default=None, description="The same key gives the same job.")
    priority: Priority = "normal"
    labels: dict[str, str] | None = None
    max_cost: float | None = Field(default=None, description="The most US dollars for its model calls.")


class JobStatus(Arguments):
    """Where a job is now."""

    job_id: str


class Result(JobStatus):
    """Wait a little for a job's result. If the job is still unfinished, this returns its status."""


class Cancel(JobStatus):
    """Cancel a job and its children."""

    right = "steer"


class Answer(JobStatus):
    """Answer a job's open question with one of its choices. The choice "reply" takes `text`."""

    right = "answer"
    question_id: str
    choice: str
    text: str | None = None


class List(Arguments):
    """Jobs, newest first."""

    status: Status | None = None
    kind: str | None = None
    labels: dict[str, str] | None = None
    limit: int = 20
    cursor: str | None = Field(default=None, description="The `next_cursor` of the page before.")


class JobTools:
    """`changed` is told of each cancel and answer."""

    def __init__(
        self, manager: ScopedManager, waiting: AsyncGeneralManager, caller: Caller, changed: Callable[[str, str], None]
    ) -> None:
        self._manager, self._waiting, self._caller, self._changed = manager, waiting, caller, changed
        self._tools: dict[str, type[Arguments]] = {
            "start": Start,
            "status": JobStatus,
            "result": Result,
            "cancel": Cancel,
            "list": List,
        }
        if manager.settings.mcp_answers:
            self._tools["answer"] = Answer
        self.server = Server(
            "workyard",
            version=__version__,
            instructions=INSTRUCTIONS,
            on_list_tools=self._list,
            on_call_tool=self._call,
        )

    async def _list(self, *_: object) -> ListToolsResult:
        tools = [
            Tool(
                name=name,
                description=model.__doc__,
                input_schema=model.model_json_schema(),
                annotations=ToolAnnotations(read_only_hint=model.right == "read"),
            )
            for name, model in self._tools.items()
            if model.right in self._caller.rights
        ]
        for kind in await asyncio.to_thread(self._manager.kinds) if "start" in self._caller.rights else ():
            schema = {"type": "object"} | kind.input_schema
            tools.append(Tool(name=RUN + kind.name, description=kind.description or None, input_schema=schema))
        return ListToolsResult(tools=tools)

    async def _call(self, request: ServerRequestContext[Any], params: CallToolRequestParams) -> CallToolResult:
        try:
            found = await self._carry_out(request, params.name, params.arguments or {})
        except WorkyardError as error:
            return CallToolResult(content=[TextContent(text=f"{error.code}: {error.message}")], is_error=True)
        data = found.model_dump(mode="json", exclude_none=True)
        failed = isinstance(found, JobResult) and found.status in ("failed", "canceled")
        return CallToolResult(content=[TextContent(text=dump(data))], structured_content=data, is_error=failed)

    async def _carry_out(self, request: ServerRequestContext[Any], name: str, given: dict[str, Any]) -> BaseModel:
        if name.startswith(RUN):
            model, given = self._tools["start"], {"kind": name.removeprefix(RUN), "input": given}
        elif name not in self._tools:
            raise InvalidInput(f"There is no tool {shorten(repr(name), 80)}.", code="UNKNOWN_TOOL")
        else:
            model = self._tools[name]
        self._caller.check(model.right)
        try:
            arguments = model.model_validate(given)
        except ValidationError as error:
            raise InvalidInput(f"Bad arguments: {describe_faults(error.errors())}.") from None
        found = await asyncio.to_thread(self._act, arguments)
        waits = name.startswith(RUN) or model is Result
        return await self._outcome(request, found) if waits and isinstance(found, Job) else found

    def _act(self, asked: Arguments) -> BaseModel:
        if not isinstance(asked, JobStatus):
            return (self._manager.start if isinstance(asked, Start) else self._manager.list)(**dict(asked))
        if self._caller.label:
            self._manager.check_owns(asked.job_id)
        if isinstance(asked, Cancel):
            job = self._manager.cancel(asked.job_id)
        elif isinstance(asked, Answer):
            job = self._manager.answer(asked.job_id, asked.question_id, asked.choice, text=asked.text)
        else:
            return self._manager.status(asked.job_id)
        self._changed("cancel_job" if isinstance(asked, Cancel) else "answer_question", job.id)
        return job

    async def _outcome(self, request: ServerRequestContext[Any], job: Job) -> Job | JobResult:
        """A question for a lock needs no answer, so that job is waited for."""
        give_up_at, said = time.monotonic() + self._manager.settings.mcp_wait, list[str]()
        while job.final or (time.monotonic() < give_up_at and not (job.question and job.question.type != "lock")):
            if said[-1:] != [line := _progress(job)]:
                said.append(line)
                await request.session.report_progress(len(said), message=line)  # the number must rise
            with suppress(ResultTimeout):
                return await self._waiting.result(job.id, timeout=LOOK_AGAIN)
            job = await asyncio.to_thread(self._manager.status, job.id)
        return job


def _progress(job: Job) -> str:
    line = f"Job {job.id} is {job.status} in {job.phase}"
    if not (progress := job.progress):
        return line
    return (
        f"{line}: {progress.done}{f' of {progress.total}' if progress.total else ''} {progress.message or ''}".strip()
    )
