"""Options that several commands share, and the manager that they talk to."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from workyard.schemas.errors import InvalidInput

if TYPE_CHECKING:
    from workyard.managers import GeneralManager


class Level(StrEnum):
    high = "high"
    normal = "normal"
    low = "low"


AppSpec = Annotated[
    str | None, typer.Option("--app", metavar="MODULE:ATTRIBUTE", help="Your App. Default: WORKYARD_APP.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object per line, and nothing else.")]
JobId = Annotated[str, typer.Argument(metavar="JOB", help="A job's id, or a unique start of it.")]
Concurrency = Annotated[
    int | None, typer.Option(min=1, help="Steps at once. Default: one per CPU, or 100 with --pool async.")
]

Kind = Annotated[str, typer.Argument(metavar="KIND", help="diagram, agent, planner, tool, or one of your own.")]
Text = Annotated[str | None, typer.Argument(metavar="TEXT", help="Goes to the kind's text field.")]
Files = Annotated[list[str] | None, typer.Option("--file", "-f", help="A job per file. - is standard input.")]
Attach = Annotated[list[str] | None, typer.Option("--attach", metavar="IMAGE", help="Send a file with the input.")]
InputJson = Annotated[str | None, typer.Option("--input", metavar="JSON", help="The input's fields, as an object.")]
Priority = Annotated[Level, typer.Option()]
Labels = Annotated[list[str] | None, typer.Option("--label", metavar="NAME:VALUE")]
MaxCost = Annotated[float | None, typer.Option(metavar="DOLLARS", help="The most that its model calls may cost.")]
IdempotencyKey = Annotated[str | None, typer.Option(help="The same key gives the same job.")]
Name = Annotated[str | None, typer.Option(help="diagram: the name of the file.")]
SaveManifest = Annotated[bool, typer.Option("--save-manifest", help="diagram: also write the manifest.")]
Reusable = Annotated[bool, typer.Option("--reusable", help="diagram: keep the manifest for reuse.")]
Fresh = Annotated[bool, typer.Option("--fresh", help="diagram: draw again even if an equal job is kept.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace a file of the same name.")]


def parse_labels(labels: list[str] | None) -> dict[str, str]:
    if wrong := [label for label in labels or () if ":" not in label]:
        raise InvalidInput(f"--label takes NAME:VALUE, not {wrong[0]!r}.")
    return dict(label.split(":", 1) for label in labels or ())


@contextmanager
def connected() -> Iterator["GeneralManager"]:
    """With no Redis configured, the folder's earlier jobs can be read even after `run` or `up` has ended."""
    from workyard.embedded.server import redis_for
    from workyard.managers import GeneralManager
    from workyard.schemas.settings import load_settings
    from workyard.store.store import Store

    settings = load_settings()
    with redis_for(settings, create=False), GeneralManager(Store(settings)) as manager:
        yield manager
