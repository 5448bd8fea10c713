"""All that the command line knows of diagrams: how a file becomes jobs, and how a job's context is exported."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

from workyard.cli.files import attachment
from workyard.schemas.catalog import KindInfo
from workyard.schemas.jobs import Checkpoint, ErrorRecord, Job
from workyard.schemas.settings import load_settings
from workyard.schemas.values import dump, shorten
from workyard.workers.kinds.diagram.inputs.images import embedded_model, image_format
from workyard.workers.kinds.diagram.readers.files import Block, decode, fenced
from workyard.workers.kinds.diagram.workflow.context import ErrorEntry, WorkflowContext

_ROOM_FOR_OTHER_FIELDS = 2000


def is_builtin(kind: KindInfo) -> bool:
    """An app without the built-in kind may have one of its own by that name."""
    from workyard.workers.kinds.start_hooks import DIAGRAM

    return kind.intake == DIAGRAM


def inputs_from_file(data: bytes, source: str, fields: dict[str, Any]) -> list[dict[str, Any]]:
    """A job for each diagram in the file, named after it."""
    name = fields.get("name") or ("" if source == "-" else shorten(Path(source).stem, 100))
    fields = fields | ({"name": name} if name else {})
    text = embedded_model(data, source) if image_format(data) else decode(data, source=source)
    blocks = fenced(text or "")
    if len(blocks) > 1:
        titles = Counter(block.title for block in blocks)
        endings = [b.title[:100] if b.title and titles[b.title] == 1 else n for n, b in enumerate(blocks, 1)]
        return [
            fields | {"text": _alone(block), "name": f"{name} {ending}".strip()}
            for block, ending in zip(blocks, endings, strict=True)
        ]
    text = _alone(blocks[0]) if blocks else text
    if text is None or len(dump(text).encode()) > load_settings().max_input_bytes - _ROOM_FOR_OTHER_FIELDS:
        return [fields | {"attachments": [attachment(source, data), *fields.get("attachments", ())]}]
    return [fields | {"text": text}]


def _alone(block: Block) -> str:
    """Markdown with only this block, on the lines that it had, so that errors and notes point into the file."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", block.text))])
    opening = f"# {' '.join(block.title.split())}\n{fence}mermaid\n" if block.title else f"{fence}mermaid\n"
    return "\n" * (block.first_line - 1 - opening.count("\n")) + f"{opening}{block.text.rstrip()}\n{fence}\n"


def has_context(job: Job, checkpoints: list[Checkpoint]) -> bool:
    state = checkpoints[-1].state
    return job.kind == "diagram" and isinstance(state, dict) and {"input_hash", "execution"} <= state.keys()


def contexts(job: Job, checkpoints: list[Checkpoint], errors: list[ErrorRecord]) -> dict[str, Any]:
    """The context as it is, and as it was when the job last passed each milestone."""
    context = WorkflowContext.model_validate(checkpoints[-1].state)
    # The step that fails a job saves nothing, so the context has not heard of it.
    entries = [ErrorEntry.model_validate(record, from_attributes=True) for record in errors]
    context.history.errors += [entry for entry in entries if entry not in context.history.errors]
    if job.status == "failed":
        context.execution.phase = "failed"
    states = {checkpoint.step: checkpoint.state for checkpoint in checkpoints}
    passed = {f"context.cp{m.checkpoint}": states[m.step] for m in context.history.checkpoints if m.step in states}
    return {"context": context.model_dump(mode="json")} | dict(sorted(passed.items()))


def error_log(job: Job, checkpoints: list[Checkpoint], errors: list[ErrorRecord]) -> list[ErrorRecord]:
    """The engine's log, and the errors that the job outlived, such as a cycle, which only its context has."""
    context = WorkflowContext.model_validate(checkpoints[-1].state)
    known = [ErrorEntry.model_validate(record, from_attributes=True) for record in errors]
    snapshot = {"execution": context.execution.model_dump(mode="json")}
    outlived = [
        ErrorRecord(**entry.model_dump(), workflow_id=job.id, context_snapshot=snapshot)
        for entry in context.history.errors
        if entry not in known
    ]
    return sorted(errors + outlived, key=lambda record: record.timestamp)
