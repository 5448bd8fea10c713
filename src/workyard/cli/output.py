"""What commands print. Records go to standard output, and everything else to standard error."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pydantic import BaseModel
    from rich.console import Console

    from workyard.schemas.jobs import Job, JobResult, Progress, Question, Waiting

FAILED, BAD_USAGE, PARTIAL = 1, 2, 3
EXIT_STATUS = {"completed": 0, "partial_success": PARTIAL, "failed": FAILED, "canceled": FAILED}
COLORS = {"completed": "green", "failed": "red", "canceled": "dim", "running": "cyan", "queued": ""}
COLORS["compensating"] = "magenta"
_WAITS = {
    "delay": "its delay",
    "timer": "a timer",
    "sleep": "the end of a sleep",
    "backoff": "its next attempt",
    "children": "its children",
    "held": "its turn in its parent's map",
    "full": "room to start a child",
    "rate": "a rate limit",
    "lock": "a slot",
    "question": "an answer",
    "turn": "its turn",
    "thread": "an earlier turn of its thread",
    "concurrency": "earlier jobs to end, under a concurrency limit",
    "paused": "`workyard resume`, since it is paused",
    "overlap": "an earlier job of its schedule",
}
# Control characters in users' text could move the cursor, or reorder what a person is asked to approve.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def worst(statuses: Iterable[int]) -> int:
    return max(statuses, key=[0, PARTIAL, FAILED, BAD_USAGE].index, default=0)


def plain(text: object) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))


def to_json(value: Any, **options: Any) -> str:
    """JSON has no Infinity or NaN, so they become text, as they do over HTTP."""
    return json.dumps(json.loads(json.dumps(value), parse_constant=str), **options)


def compact(value: Any) -> str:
    return value if isinstance(value, str) else to_json(value, ensure_ascii=False)


@cache
def console(*, stderr: bool) -> "Console":
    """One per stream, or lines would be printed into a live display rather than above it."""
    from rich.console import Console

    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 1000
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def say(text: str, style: str = "", *, stderr: bool = True) -> None:
    console(stderr=stderr).print(plain(text), style=style, soft_wrap=True)


def complain(message: str) -> None:
    say(" ".join(message.splitlines()), "red")


def print_json(record: "BaseModel | dict[str, Any]") -> None:
    print(to_json(record if isinstance(record, dict) else record.model_dump(mode="json")), flush=True)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.table import Table
    from rich.text import Text

    table = Table(*columns, box=None, pad_edge=False, header_style="bold")
    for row in rows:
        styles = (
            COLORS.get(str(cell), "yellow") if name == "STATUS" else "" for name, cell in zip(columns, row, strict=True)
        )
        table.add_row(*(Text(plain(cell), style) for cell, style in zip(row, styles, strict=True)))
    console(stderr=False).print(table)


def describe_question(question: "Question") -> str:
    lines = [question.prompt]
    if question.type in ("confirm", "unknown_outcome"):
        lines.append(f"  {compact(question.args)}")
    lines += [f"  job {holder.job_id[:8]} has it, for {holder.tool}" for holder in question.holders]
    return "\n".join(lines)


def how_to_answer(job_id: str, question: "Question") -> str:
    text = " --text TEXT" if question.type == "input" else ""
    return f"workyard answer {job_id[:8]} {question.id} {'|'.join(question.choices)}{text}"


def describe_wait(waiting: "Waiting") -> str:
    what = f'the signal "{waiting.signal}"' if waiting.signal else _WAITS.get(waiting.reason, waiting.reason)
    return f"waiting for {what}" + (f", until {waiting.until.astimezone():%Y-%m-%d %H:%M:%S}" if waiting.until else "")


def describe_progress(progress: "Progress") -> str:
    counts = " of ".join(f"{round(n, 2):,}" for n in (progress.done, progress.total) if n is not None)
    return " ".join([counts, *(progress.message or "").split()])


def print_job(job: "Job", as_json: bool) -> None:
    if as_json:
        print_json(job)
        return
    status = f"{job.status}, being canceled" if job.cancel_requested else job.status
    say(f"{job.id}  {job.kind}  {status}  (phase {job.phase}, step {job.step}, version {job.version})", stderr=False)
    if job.progress:
        say(f"progress: {describe_progress(job.progress)}", stderr=False)
    if job.waiting and not job.question:
        say(describe_wait(job.waiting), stderr=False)
    if job.error:
        say(f"{job.error.code}: {job.error.message}", stderr=False)
    if job.waiting and job.waiting.stoppable:
        holder = job.waiting.stoppable[:8]
        say(f"To cancel job {holder} and go first: workyard stop-other {job.id[:8]} {holder}", "dim", stderr=False)
    if job.question:
        say(f"{describe_question(job.question)}\n{how_to_answer(job.id, job.question)}", "yellow", stderr=False)


def print_result(result: "JobResult", files: Sequence[object], source: str | None = None) -> None:
    where = f"{source}: " if source else ""
    for note in result.notes:
        say(f"{where}{note}", "yellow")
    if result.error:
        complain(f"{where}{result.error.message} ({result.error.code}, job {result.id[:8]} {result.status})")
    elif result.status == "partial_success":
        say(f"{where}Job {result.id[:8]} is a partial success.", "yellow")
    output = result.output
    if isinstance(output, dict) and result.kind != "tool" and isinstance(output.get("answer"), str):
        output = output["answer"]
    if output is not None and not (files and result.kind == "diagram"):
        say(output if isinstance(output, str) else to_json(output, ensure_ascii=False, indent=2), stderr=False)
    for file in files:
        say(str(file), "bold", stderr=False)
