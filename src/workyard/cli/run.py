"""`workyard run`."""

from pathlib import Path
from typing import Annotated

import typer

from workyard.cli import options as o


def run(
    kind: o.Kind,
    text: o.Text = None,
    file: o.Files = None,
    attach: o.Attach = None,
    input_json: o.InputJson = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where artifacts are written.")] = Path("outputs"),
    app: o.AppSpec = None,
    priority: o.Priority = o.Level.normal,
    label: o.Labels = None,
    idempotency_key: o.IdempotencyKey = None,
    max_cost: o.MaxCost = None,
    name: o.Name = None,
    save_manifest: o.SaveManifest = False,
    reusable: o.Reusable = False,
    fresh: o.Fresh = False,
    overwrite: o.Overwrite = False,
    as_json: o.AsJson = False,
) -> None:
    """Run a job, show its phases live, and write its artifacts.

    With no Redis configured and no `workyard up` here, it starts a server and a worker, and stops them after.
    """
    from workyard.cli.batch import Batch, local_fleet
    from workyard.cli.inputs import requests, shared_fields

    fields = shared_fields(input_json, attach, name=name, save_manifest=save_manifest, reusable=reusable, fresh=fresh)
    options = {
        "priority": priority.value,
        "labels": o.parse_labels(label),
        "idempotency_key": idempotency_key,
        "max_cost": max_cost,
    }
    with local_fleet(app, kind) as (manager, follower):
        batch = Batch(manager, follower, out, overwrite=overwrite, named=name is not None, as_json=as_json)
        status = batch.run(kind, requests(manager.kind(kind), text, file, fields), options)
    raise typer.Exit(status)
