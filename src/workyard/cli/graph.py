"""`workyard graph`."""

import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from workyard.cli import options as o
from workyard.cli.job_names import resolve
from workyard.cli.output import say
from workyard.schemas.errors import InvalidInput
from workyard.schemas.extras import require

if TYPE_CHECKING:
    from workyard.workers.kinds.diagram.manifests.manifest import Manifest


def graph(
    kind: Annotated[str | None, typer.Argument(metavar="[KIND]", help="The kind whose phases to draw.")] = None,
    job: Annotated[str | None, typer.Option(metavar="ID", help="Draw this job's path instead.")] = None,
    output: Annotated[str | None, typer.Option("--output", "-o", help="A file, or - for standard output.")] = None,
    app: o.AppSpec = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Draw a kind's phases, or the path that a job has taken, as an editable .drawio.svg file."""
    require("`workyard graph`", "diagram")
    from workyard.workers.graphs import svg_of

    if (kind is None) == (job is None):
        raise InvalidInput("Name either a kind or a job, as in `workyard graph diagram` or `workyard graph --job ID`.")
    name, manifest = _of_job(job) if job is not None else (kind, _of_kind(kind or "", app))
    svg = svg_of(manifest)
    if output == "-":
        sys.stdout.buffer.write(svg)
        return
    path = Path(output or f"{name}.drawio.svg")
    try:
        with path.open("wb" if overwrite else "xb") as file:
            file.write(svg)
    except FileExistsError:
        raise InvalidInput(f"{path} exists. Pass --overwrite to replace it.") from None
    except OSError as error:
        raise InvalidInput(f"{path} cannot be written: {error.strerror}.") from None
    say(str(path), stderr=False)


def _of_kind(name: str, app: str | None) -> "Manifest":
    """From the app's code, which also has the jumps. With no app, from the catalog for a kind that is not built in."""
    from workyard.schemas.settings import load_settings
    from workyard.workers.apps import load_registry
    from workyard.workers.graphs import jumps_of, kind_graph

    spec = load_settings(app=app).app
    workflows = load_registry(spec).workflows
    if workflow := workflows.get(name):
        return kind_graph(workflow.describe(None), jumps_of(workflow))
    known = [its for its, workflow in workflows.items() if not workflow.internal]
    if not spec:
        with o.connected() as manager:
            kinds = {kind.name: kind for kind in manager.kinds()}
        if name in kinds:
            return kind_graph(kinds[name])
        known = list(kinds) or known
    raise InvalidInput(f"There is no kind {name!r}. The kinds are {', '.join(sorted(known))}.", code="UNKNOWN_KIND")


def _of_job(name: str) -> tuple[str, "Manifest"]:
    from workyard.orchestrator.client.job_reader import JobReader
    from workyard.schemas.settings import load_settings
    from workyard.store.store import Store
    from workyard.workers.graphs import job_graph

    with o.connected() as manager, closing(Store(load_settings())) as store:
        job_id = resolve(manager, name)
        return job_id[:8], job_graph(JobReader(store), job_id, manager.kinds())
