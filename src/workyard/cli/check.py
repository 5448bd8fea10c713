"""`workyard check`."""

import sys
from contextlib import closing, redirect_stdout

import typer

from workyard.cli import options as o
from workyard.cli.output import FAILED, print_json, say
from workyard.schemas.extras import require


def check(app: o.AppSpec = None, as_json: o.AsJson = False) -> None:
    """Before a deploy, list the unfinished jobs that the app would stop. Exits with 1 if there is one."""
    require("`workyard check`", "worker")
    from workyard.embedded.server import redis_for
    from workyard.schemas.settings import load_settings
    from workyard.store.store import Store
    from workyard.workers.apps import load_registry
    from workyard.workers.runtime.deploy_check import jobs_that_would_stop

    settings, stopped = load_settings(app=app), 0
    with redirect_stdout(sys.stderr):  # what the user's module prints is not a record
        registry = load_registry(settings.app)
    with redis_for(settings, create=False), closing(Store(settings)) as store:
        for job, code, message in jobs_that_would_stop(registry, store):
            stopped += 1
            if as_json:
                print_json({"job": job.model_dump(mode="json"), "code": code, "message": message})
            else:
                say(f"{job.id}  {job.kind}  {job.status}  {code}: {message}", stderr=False)
    say(f"This app would stop {stopped:,} unfinished {'job' if stopped == 1 else 'jobs'}.")
    raise typer.Exit(FAILED if stopped else 0)
