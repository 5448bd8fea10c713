"""`workyard export`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from workyard.cli import options as o
from workyard.cli.job_names import resolve
from workyard.cli.output import print_json, say
from workyard.schemas.errors import WorkyardError


def export(
    job_id: o.JobId,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Files go in DIR/.workflow/JOB.")] = Path("outputs"),
    as_json: o.AsJson = False,
) -> None:
    """Write a job's context, checkpoints and error log as files."""
    import yaml

    from workyard.cli import diagram
    from workyard.cli.files import write

    with o.connected() as manager:
        job = manager.status(resolve(manager, job_id))
        checkpoints, errors = manager.checkpoints(job.id), manager.errors(job.id)
    documents: dict[str, Any] = {"job": job.model_dump(mode="json"), "input": checkpoints[0].state}
    if diagram.has_context(job, checkpoints):
        documents |= diagram.contexts(job, checkpoints, errors)
        errors = diagram.error_log(job, checkpoints, errors)
    else:
        documents |= {"context": checkpoints[-1].state} | {f"context.cp{c.step}": c.state for c in checkpoints[1:]}
    contents = {f"{name}.yaml": yaml.safe_dump(d, allow_unicode=True, sort_keys=False) for name, d in documents.items()}
    contents["errors.log"] = "".join(f"{record.model_dump_json()}\n" for record in errors)
    folder = out / ".workflow" / job.id
    try:
        for stale in folder.glob("context.cp*.yaml"):  # a retry may have gone back past it
            stale.unlink()
        files = [str(write(folder / name, text.encode(), overwrite=True)) for name, text in contents.items()]
    except OSError as error:
        raise WorkyardError(f"Cannot write to {folder}: {error.strerror}.", code="UNWRITABLE") from None
    print_json({"id": job.id, "files": files}) if as_json else say("\n".join(files), stderr=False)
