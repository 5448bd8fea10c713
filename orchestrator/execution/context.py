"""The `ctx` that a phase is given."""

import mimetypes
import re
import threading
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import structlog
from pydantic import BaseModel

from workyard.orchestrator.client.job_reader import JobReader
from workyard.orchestrator.client.start_request import StartRequest
from workyard.orchestrator.definitions.registry import Registry
from workyard.orchestrator.definitions.workflow import Workflow
from workyard.orchestrator.execution.children import start_child, wait_for_children
from workyard.orchestrator.execution.step import Step
from workyard.orchestrator.execution.storage import Cache, Scratch
from workyard.schemas.catalog import ToolInfo
from workyard.schemas.errors import FatalError, InvalidInput
from workyard.schemas.jobs import ErrorRecord, Job, JobResult, Priority
from workyard.schemas.settings import Settings
from workyard.schemas.steps import Asking, Wait
from workyard.schemas.values import MAX_EVENT_TEXT, check_artifact_name, check_seconds, check_size, shorten
from workyard.toolbox.adapter import Adapter

if TYPE_CHECKING:
    from workyard.orchestrator.llm import Model

logger = structlog.get_logger("workyard")
_ENGINE_EVENTS = ("job", "phase", "tool", "question", "children", "artifact", "model", "replay", "signal")
_EVENT_TYPE = re.compile(rf"(?!({'|'.join(_ENGINE_EVENTS)})\.)\w{{1,64}}(\.\w{{1,64}}){{1,3}}", re.ASCII)


class Context:
    """A phase's way to the outside.

    `call_tool`, `hold`, `ask` and `wait` may park the job. The phase then runs again from its top, and those calls
    and `start` return what they returned before, so it must make them in the same order each time.
    """

    def __init__(self, step: Step, workflow: Workflow[Any], registry: Registry) -> None:
        self._step = step
        self._workflow = workflow
        self._registry = registry
        self._adapter = Adapter(step, registry.toolbox)
        self._one_call = threading.Lock()

    @property
    def job_id(self) -> str:
        return self._step.job_id

    @property
    def kind(self) -> str:
        return self._workflow.name

    @property
    def phase(self) -> str:
        return self._step.phase

    @property
    def step(self) -> int:
        return self._step.number

    @property
    def attempt(self) -> int:
        """1, plus the errors and crashes that this step has had. Parking does not count."""
        return 1 + sum(map(self._step.count, ("retries", "rollbacks", "crashes")))

    @property
    def labels(self) -> dict[str, str]:
        return dict(self._step.labels)

    @property
    def headers(self) -> dict[str, str]:
        """What middleware put on the start of this job, or of a job above it."""
        return dict(self._step.headers)

    @property
    def settings(self) -> Settings:
        """This worker's settings, in lower case and without the prefix."""
        return self._step.settings

    @property
    def cache(self) -> Cache:
        return Cache(self._step)

    @property
    def scratch(self) -> Scratch:
        return Scratch(self._step)

    @property
    def edited_args(self) -> dict[str, Any] | None:
        """The arguments that a person approved for the latest tool call, if they are not those that it was given."""
        return self._adapter.latest.edited_args if self._adapter.latest else None

    @property
    def canceled(self) -> bool:
        """Whether to stop: the job was canceled, or this run has lost its lease. What it returns is discarded."""
        return self._step.canceled

    @cached_property
    def input(self) -> Any:
        """The job's input, as the workflow's input model."""
        stored = self._step.read(lambda: JobReader(self._step.store).input(self.job_id))
        return self._workflow.input.model_validate_json(stored)

    @cached_property
    def model(self) -> "Model":
        """The fleet's language model."""
        from workyard.orchestrator.llm import Model

        return Model(self._step, self._workflow.model)

    def job(self) -> Job:
        """This job, as Redis has it now."""
        return cast(Job, self._step.read(lambda: JobReader(self._step.store).job(self.job_id)))

    def errors(self) -> list[ErrorRecord]:
        """This job's error log, oldest first."""
        return list(self._step.read(lambda: JobReader(self._step.store).errors(self.job_id)))

    def tools(self) -> dict[str, ToolInfo]:
        """The app's tools, by name."""
        self._registry.toolbox.discover()
        return {name: tool.describe() for name, tool in self._registry.toolbox.tools.items()}

    def will_retry(self, error: BaseException) -> bool:
        """Whether this step would run again if it raised `error` now."""
        return self._step.decide_retry(error).action != "fail"

    def emit(self, event_type: str, data: Mapping[str, Any] | None = None) -> None:
        """Write an event of the kind's own, such as "report.drafted"."""
        if not isinstance(event_type, str) or not _EVENT_TYPE.fullmatch(event_type):
            raise InvalidInput(
                f'{event_type!r} cannot be the type of an event. Use a name such as "report.drafted", '
                f"whose first word is none of {', '.join(_ENGINE_EVENTS)}."
            )
        self._step.emit(event_type, dict(data or {}))

    def log(self, message: str, /, **fields: Any) -> None:
        """Write to the job's events and to the worker's log."""
        logger.info(str(message), **({"fields": fields} if fields else {}))
        self._step.emit("log", {**fields, "message": str(message), "phase": self._step.phase})

    def note(self, text: str) -> None:
        """Add a line to the `notes` of the job's result, once this step commits or fails the job."""
        self._step.notes.append(shorten(str(text), MAX_EVENT_TEXT))

    def save_artifact(
        self, name: str, data: bytes | str, *, media_type: str | None = None, draft: bool = False
    ) -> None:
        """Store a file with the job at once, so that it outlives a crash. A draft is left out of the result."""
        check_artifact_name(name)
        if not isinstance(data, bytes | bytearray | memoryview | str):
            raise InvalidInput(f"The artifact {name!r} must be bytes or text, not {type(data).__name__}.")
        plain = "text/plain" if isinstance(data, str) else "application/octet-stream"
        media_type = media_type or mimetypes.guess_type(name)[0] or plain
        if not re.fullmatch(r"[\w.+-]+/[\w.+-]+(; ?[\w-]+=[\w.-]+)*", media_type, re.ASCII):
            raise InvalidInput(f"{media_type!r} is not a media type.")
        content = data.encode() if isinstance(data, str) else bytes(data)
        check_size(len(content), f"The artifact {name!r}", self._step.settings, "max_artifact_bytes")
        self._step.run("artifacts/save_artifact", name=name, data=content, media_type=media_type, draft=draft)

    def load_artifact(self, name: str) -> bytes:
        """Raises `NotFound` if the job has none of that name."""
        return cast(bytes, self._step.read(lambda: JobReader(self._step.store).artifact(self.job_id, name)[1]))

    def call_tool(self, name: str, args: Mapping[str, Any] | None = None) -> Any:
        """Run a tool under the ToolBox's rules, and return its result as JSON values."""
        with self._one_call:
            return self._adapter.call(name, {} if args is None else args)

    def hold(self, group: str, *, timeout: float | None = None) -> AbstractContextManager[None]:
        """Keep one slot of `group` through the calls of a `with` block, for at most `timeout` seconds."""
        check_seconds(timeout, "A hold's timeout")
        return self._adapter.hold(group, timeout)

    def ask(self, prompt: str, *, timeout: float | None = None) -> str:
        """Park until a person replies, and return their text."""
        check_seconds(timeout, "A question's timeout")
        with self._one_call:
            self._adapter.settle_hold()
            position, entry = self._step.journal.next("ask")
            if "text" not in entry:
                answer = self._step.journal.answer(position)
                self._step.journal.write(position, entry := entry | ({"text": answer["text"]} if answer else {}))
            if "text" not in entry:
                question = Asking("input", shorten(str(prompt), MAX_EVENT_TEXT), position, timeout=timeout)
                self._step.park(Wait("question", question))
            return str(entry["text"])

    def start(
        self,
        kind: str,
        input: Mapping[str, Any] | BaseModel | None = None,
        *,
        priority: Priority | None = None,
        labels: Mapping[str, str] | None = None,
        delay: float | None = None,
    ) -> str:
        """Start a child job, and return its id. It has this job's priority and labels unless others are given."""
        priority = priority or cast(Priority, self._step.fields["priority"])
        with self._one_call:
            request = StartRequest(kind, input, priority=priority, labels=labels or {}, delay=delay)
            return start_child(self._step, request, self._registry)

    def wait(self, job_ids: Iterable[str]) -> list[JobResult]:
        """Park until these children are final, and return their results in order, failed ones among them."""
        ids = job_ids if isinstance(job_ids, str) else list(job_ids)  # a generator may itself call `start`
        with self._one_call:
            if group := self._adapter.settle_hold():
                message = f'ctx.wait cannot be used while holding "{group}": a child might need that slot.'
                raise FatalError(message, code="LOCK_INSIDE_HOLD")
            return wait_for_children(self._step, ids)
