"""Watches the jobs of `workyard run` and their children, on one blocking read however many they are."""

import time
from collections.abc import Callable
from contextlib import suppress

from rich.console import RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from workyard.cli.output import console, describe_progress, describe_wait, plain, say
from workyard.cli.progress import describe
from workyard.cli.prompts import Prompts
from workyard.managers import GeneralManager
from workyard.orchestrator.client.job_reader import JobReader
from workyard.schemas.errors import RedisUnavailable, WorkyardError
from workyard.schemas.jobs import Event, Job, JobResult, Question

NO_WORKER_PATIENCE = 3


def unserved(manager: GeneralManager, job: Job) -> str | None:
    """What to tell a person whose job has no worker to go to."""
    if job.status not in ("queued", "running", "compensating") or any(
        q.workers for q in manager.queues() if q.name == job.queue
    ):
        return None
    if any(job.id in worker.jobs for worker in manager.workers()):
        return None
    return (
        f'No worker is serving queue "{job.queue}", where job {job.id[:8]} waits. '
        f"Start one with `workyard worker --queues {job.queue}`, adding `--app` for a kind of your own."
    )


def status_line(job: Job, spinner: Spinner) -> RenderableType:
    """The live line: where the job is, with a bar if it has said how much there is to do."""
    held = job.waiting and (job.status == "queued" or job.waiting.reason == "paused") and describe_wait(job.waiting)
    spinner.update(text=Text(held or (job.phase if job.status == "running" else job.status)))
    if not (progress := job.progress):
        return spinner
    line = Table.grid(padding=(0, 1))
    bar = [ProgressBar(progress.total, progress.done, width=30)] if progress.total else []
    line.add_row(spinner, *bar, Text(plain(describe_progress(progress)), no_wrap=True, overflow="ellipsis"))
    return line


class Follower:
    def __init__(self, manager: GeneralManager, reader: JobReader, check_worker: Callable[[], None] | None) -> None:
        """Make it before starting the jobs. `check_worker` is for a worker of our own, which may still be booting."""
        self._manager = manager
        self._reader = reader
        self._check_worker = check_worker
        self._position = self._reader.feed_position()
        self._prompts = Prompts(manager)
        self._names: dict[str, str] = {}
        self._children: set[str] = set()
        self._served_at = time.monotonic()
        self._told: set[str] = set()
        self._delta: str | None = None
        self._unended = ""

    def add(self, job: Job, name: str) -> None:
        self._names[job.id] = name
        if job.question:
            self._prompts.opened(job.id, job.question)

    def wait(self, job_id: str) -> JobResult:
        with Live(console=console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False) as live:
            spinner, look_at = Spinner("dots", style="cyan"), 0.0
            line: RenderableType = spinner
            self._delta, self._unended = None, ""
            while True:
                try:
                    if self._catch_up(job_id, wait=0.1 if look_at else None) or time.monotonic() >= look_at:
                        job, look_at = self._manager.status(job_id), time.monotonic() + 0.5
                        if job.final:
                            self._show_text(job_id, to_the_end=True)
                            self._catch_up(job_id, wait=None)
                            return self._manager.result(job_id)
                        self._mind_the_workers(job)
                        line = status_line(job, spinner)
                    self._show_text(job_id)
                    was_asking = self._prompts.asking
                    self._prompts.poll()
                    if not (was_asking and self._prompts.asking):  # a redraw would wipe what is being typed
                        live.update(
                            "" if self._prompts.asking else Text(plain(self._unended), "dim") or line, refresh=True
                        )
                except RedisUnavailable as error:
                    self._tell_once(f"{error.message} Still waiting.")
                    time.sleep(0.5)

    def _show_text(self, job_id: str, *, to_the_end: bool = False) -> None:
        """Whole lines are printed, and the rest stands in the live line."""
        if delta := self._reader.stream(job_id, self._delta)[0]:
            if delta.reset:
                say("That attempt was interrupted. From the beginning:", "yellow")
            self._delta, self._unended = delta.id, delta.text if delta.reset else self._unended + delta.text
        lines, _, self._unended = (self._unended + "\n" * (to_the_end or self._prompts.asking)).rpartition("\n")
        if lines.strip():
            say(lines.strip("\n"), "dim")

    def _catch_up(self, job_id: str, wait: float | None) -> bool:
        """Show new events, and say whether this job has changed its phase or ended."""
        events = self._reader.feed(self._position, wait=wait)
        for event in events:
            self._position = event.id
            self._show(event)
        return any(event.job_id == job_id and event.type.startswith(("job.", "phase.")) for event in events)

    def _show(self, event: Event) -> None:
        parent = event.data.get("parent_id") if event.type == "job.created" else None
        if parent in self._names or parent in self._children:
            self._children.add(event.job_id)
        if event.job_id not in self._names and event.job_id not in self._children:
            return
        if event.type == "question.opened":
            with suppress(ValueError):
                question = Question.model_validate(event.data)
                if question.type != "lock" or event.job_id in self._names:
                    self._prompts.opened(event.job_id, question)
        elif event.type == "question.closed":
            self._prompts.closed(event.data["question_id"])
        elif event.job_id in self._names and (line := describe(event)):
            say(f"{self._names[event.job_id]}  {line[0]}" if len(self._names) > 1 else line[0], line[1])

    def _mind_the_workers(self, job: Job) -> None:
        if self._check_worker:
            self._check_worker()
        elif not (message := unserved(self._manager, job)):
            self._served_at = time.monotonic()
        elif time.monotonic() - self._served_at > NO_WORKER_PATIENCE:
            if job.started_at is None:
                raise WorkyardError(message, code="NO_WORKER")
            self._tell_once(message)  # a fleet that is restarting will be back

    def _tell_once(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            say(message, "yellow")
