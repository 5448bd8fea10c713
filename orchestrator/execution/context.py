"""The `ctx` that a phase is given."""

import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any, BinaryIO

import structlog

from workyard.orchestrator.client.job_reader import JobReader
from workyard.orchestrator.client.manager import GeneralManager
from workyard.orchestrator.client.starting import Starter
from workyard.orchestrator.definitions.registry import Registry
from workyard.orchestrator.definitions.workflow import Workflow
from workyard.orchestrator.execution import artifacts
from workyard.orchestrator.execution.async_calls import AsyncCalls
from workyard.orchestrator.execution.framework import FrameworkCalls
from workyard.orchestrator.execution.step import Step
from workyard.orchestrator.execution.storage import Cache, JobThread, Scratch
from workyard.orchestrator.execution.task_calls import TaskCalls
from workyard.schemas.catalog import ToolInfo
from workyard.schemas.errors import InvalidInput
from workyard.schemas.jobs import ErrorRecord, Job
from workyard.schemas.settings import Settings

if TYPE_CHECKING:
    from workyard.orchestrator.llm import Model
    from workyard.orchestrator.llm.meter import Meter

logger = structlog.get_logger("workyard")
_ENGINE_EVENTS = ("job", "phase", "tool", "question", "children", "artifact", "model", "replay", "signal")
_EVENT_TYPE = re.compile(rf"(?!({'|'.join(_ENGINE_EVENTS)})\.)\w{{1,64}}(\.\w{{1,64}}){{1,3}}", re.ASCII)


class Context(TaskCalls):
    """A phase's way to the outside: what it may know of its job, its files and logs, and its recorded calls."""

    def __init__(
        self, step: Step, workflow: Workflow[Any], registry: Registry, starter: Starter, read_input: Callable[[], Any]
    ) -> None:
        super().__init__(step, registry.toolbox, starter)
        self._workflow = workflow
        self._read_input = cache(read_input)  # Python 3.11 has one lock for all jobs' `cached_property`
        self._call_task = registry.call_task
        self._models = registry.models

    @cached_property
    def aio(self) -> AsyncCalls:
        """The same calls for async code. They never block the event loop."""
        return AsyncCalls(self)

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
        return 1 + self._step.count("attempts")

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
    def scheduled_for(self) -> datetime | None:
        """The tick that this job is for, in UTC, if a schedule started it."""
        tick = self._step.record.get("scheduled_for")
        return None if tick is None else datetime.fromtimestamp(tick / 1000, UTC)

    @cached_property
    def manager(self) -> GeneralManager:
        """For other jobs of the namespace. Its calls are not recorded, so a step that runs again makes them again."""
        return GeneralManager(self._step.store)

    @property
    def cache(self) -> Cache:
        return Cache(self._step)

    @cached_property
    def scratch(self) -> Scratch:
        return Scratch(self._step)

    @property
    def thread(self) -> JobThread:
        return JobThread(self._step)

    @property
    def edited_args(self) -> dict[str, Any] | None:
        """The arguments that a person approved for the latest tool call, if they are not those that it was given."""
        return self._adapter.latest.edited_args if self._adapter.latest else None

    @property
    def canceled(self) -> bool:
        """Whether to stop: the job was canceled, or this run has lost its lease. What it returns is discarded."""
        return self._step.canceled

    @property
    def input(self) -> Any:
        """The job's input, as the workflow's input model."""
        return self._read_input()

    @cached_property
    def framework(self) -> FrameworkCalls:
        return FrameworkCalls(self._step, partial(self._turn, alone=False), self._make_meter)

    def _make_meter(self) -> "Meter":
        from workyard.orchestrator.llm.meter import Meter

        return Meter(self._step, self._models, self._adapter.settle_hold)

    @cached_property
    def model(self) -> "Model":
        """The fleet's language model."""
        from workyard.orchestrator.llm import Model

        return Model(self._step, self._workflow.model, self._toolbox.middleware, self.framework.meter)

    def job(self) -> Job:
        """This job, as Redis has it now."""
        return self._step.read(lambda: JobReader(self._step.store).job(self.job_id))

    def errors(self) -> list[ErrorRecord]:
        """This job's error log, oldest first."""
        return list(self._step.read(lambda: JobReader(self._step.store).errors(self.job_id)))

    def tools(self) -> dict[str, ToolInfo]:
        """The app's tools, by name."""
        self._toolbox.discover()
        return {name: tool.describe() for name, tool in self._toolbox.tools.items()}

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
        self._step.note(str(text))

    def save_artifact(
        self, name: str, data: artifacts.Content, *, media_type: str | None = None, draft: bool = False
    ) -> None:
        """Store a file with the job at once, so that it outlives a crash. A draft is left out of the result.

        `data` is bytes, text, a `Path`, or an open file, which is read from where it stands.
        """
        artifacts.save(self._step, name, data, media_type, draft=draft)

    def open_artifact(self, name: str, *, job_id: str | None = None) -> BinaryIO:
        """A file of this job, or of another such as a child, to read and seek in. Raises `NotFound`."""
        return self._step.read(lambda: JobReader(self._step.store).open_artifact(job_id or self.job_id, name)[1])

    def load_artifact(self, name: str) -> bytes:
        """Raises `NotFound` if the job has none of that name."""
        return self._step.read(lambda: JobReader(self._step.store).artifact(self.job_id, name)[1])

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        """Say how far the job is. It is cheap enough for a tight loop."""
        self._step.progress.report(done, total, message)

    def stream(self, text: str) -> None:
        """Send text to whoever reads `manager.stream`. A run that repeats an earlier run's text sends nothing."""
        self._step.stream.write(text)
