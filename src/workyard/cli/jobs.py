"""The producer's methods as commands."""

from pathlib import Path
from typing import Annotated, Any

import typer

from workyard.cli import filters as f
from workyard.cli import options as o
from workyard.cli.job_names import resolve
from workyard.cli.output import (
    EXIT_STATUS,
    FAILED,
    complain,
    print_job,
    print_json,
    print_result,
    print_table,
    say,
    worst,
)
from workyard.schemas.errors import Conflict, InvalidInput, ResultTimeout, WorkyardError


def start(
    kind: o.Kind,
    text: o.Text = None,
    file: o.Files = None,
    attach: o.Attach = None,
    input_json: o.InputJson = None,
    priority: o.Priority = o.Level.normal,
    label: o.Labels = None,
    idempotency_key: o.IdempotencyKey = None,
    delay: Annotated[float | None, typer.Option(metavar="SECONDS")] = None,
    callback_url: Annotated[str | None, typer.Option(metavar="URL")] = None,
    debounce: Annotated[
        str | None, typer.Option(metavar="KEY", help="Replace the input of a job that still waits out its --delay.")
    ] = None,
    max_delay: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="The most that --debounce may put it off.")
    ] = None,
    max_cost: o.MaxCost = None,
    name: o.Name = None,
    save_manifest: o.SaveManifest = False,
    reusable: o.Reusable = False,
    fresh: o.Fresh = False,
    as_json: o.AsJson = False,
) -> None:
    """Queue a job and print its id."""
    from workyard.cli.batch import report_refusal
    from workyard.cli.follow import unserved
    from workyard.cli.inputs import requests, shared_fields

    fields = shared_fields(input_json, attach, name=name, save_manifest=save_manifest, reusable=reusable, fresh=fresh)
    options: dict[str, Any] = {"priority": priority.value, "labels": o.parse_labels(label), "delay": delay}
    options |= {"debounce": debounce, "max_delay": max_delay, "max_cost": max_cost}
    statuses, job = [], None
    with o.connected() as manager:
        for request in requests(manager.kind(kind), text, file, fields):
            try:
                if isinstance(request.input, WorkyardError):
                    raise request.input
                job = manager.start(
                    kind, request.input, idempotency_key=idempotency_key, callback_url=callback_url, **options
                )
            except WorkyardError as error:
                statuses.append(report_refusal(request.source, error, as_json))
            else:
                print_json(job) if as_json else print(job.id)
        if job and (message := unserved(manager, job)):
            say(message, "yellow")
    raise typer.Exit(worst(statuses))


def status(job_id: o.JobId, as_json: o.AsJson = False) -> None:
    """Show where a job is, what it waits for, and any question that it asks."""
    from workyard.cli.follow import unserved

    with o.connected() as manager:
        job = manager.status(resolve(manager, job_id))
        print_job(job, as_json)
        if message := unserved(manager, job):
            say(message, "yellow")


def result(
    job_id: o.JobId,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", min=0, help="How long to wait.")] = 30,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the artifacts here.")] = None,
    overwrite: o.Overwrite = False,
    as_json: o.AsJson = False,
) -> None:
    """Wait for a job, and print its result."""
    from workyard.cli.files import write_artifacts
    from workyard.cli.follow import unserved

    with o.connected() as manager:
        job = manager.status(resolve(manager, job_id))
        if message := unserved(manager, job):
            say(message, "yellow")
        try:
            outcome = manager.result(job.id, timeout=timeout)
        except ResultTimeout as error:
            complain(error.message)
            raise typer.Exit(FAILED) from None
        files = write_artifacts(manager, outcome, out, overwrite=overwrite) if out else []
    if as_json:
        print_json(outcome.model_dump(mode="json") | ({"files": list(map(str, files))} if out else {}))
    else:
        print_result(outcome, files)
        if outcome.artifacts and not out:
            say(f"Add --out DIR to write {', '.join(artifact.name for artifact in outcome.artifacts)}.")
    raise typer.Exit(EXIT_STATUS[outcome.status])


def list_(
    status: f.Statuses = None,
    kind: str | None = None,
    label: o.Labels = None,
    parent: f.Parent = None,
    since: f.Moment = None,
    until: f.Moment = None,
    error_code: f.ErrorCode = None,
    search: f.Search = None,
    limit: int = 50,
    cursor: str | None = None,
    count: Annotated[bool, typer.Option("--count", help="Print only how many there are.")] = False,
    as_json: o.AsJson = False,
) -> None:
    """List jobs, newest first."""
    with o.connected() as manager:
        filters = f.filters(manager, status, kind, label, parent, since, until, error_code, search)
        if count:
            print_json({"count": manager.count(**filters)}) if as_json else print(manager.count(**filters))
            return
        page = manager.list(**filters, limit=limit, cursor=cursor)
    if as_json:
        for job in page.items:
            print_json(job)
    else:
        print_table(
            ("ID", "KIND", "STATUS", "PHASE", "CREATED", "PARENT", "TITLE"),
            (
                (
                    j.id[:8],
                    j.kind,
                    j.status,
                    j.phase,
                    f"{j.created_at.astimezone():%m-%d %H:%M:%S}",
                    (j.parent_id or "")[:8],
                    j.title[:40],
                )
                for j in page.items
            ),
        )
    if page.next_cursor:
        say(f"For more, add --cursor {page.next_cursor}")


def logs(
    job_id: o.JobId,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until the job is final.")] = False,
    after: Annotated[str | None, typer.Option(metavar="EVENT", help="Begin after this event's id.")] = None,
    as_json: o.AsJson = False,
) -> None:
    """Print a job's events."""
    from workyard.cli.progress import describe_fully

    with o.connected() as manager:
        for event in manager.events(resolve(manager, job_id), after=after, follow=follow):
            print_json(event) if as_json else say(*describe_fully(event), stderr=False)


def answer(
    job_id: o.JobId,
    words: Annotated[list[str], typer.Argument(metavar="[QUESTION] CHOICE", help="A choice that `status` shows.")],
    text: Annotated[str | None, typer.Option(help="A reply, or the reason for a choice.")] = None,
    args: Annotated[str | None, typer.Option(metavar="JSON", help="Approve these arguments instead.")] = None,
    by: Annotated[str | None, typer.Option(help="Who answers. Default: your user name.")] = None,
    as_json: o.AsJson = False,
) -> None:
    """Answer a job's question. Give the question's id to be sure of answering the one that you read."""
    from workyard.cli.inputs import parse_object
    from workyard.cli.prompts import user_name

    if len(words) > 2:
        raise InvalidInput("Give a choice, after the question's id if you like. A reply goes in --text.")
    edited = None if args is None else parse_object(args, "--args")
    with o.connected() as manager:
        job = manager.status(resolve(manager, job_id))
        if job.question is None:
            raise Conflict(f"Job {job.id[:8]} is {job.status}, and has no open question.", code="QUESTION_CLOSED")
        question_id = words[0] if len(words) == 2 else job.question.id
        print_job(manager.answer(job.id, question_id, words[-1], text=text, args=edited, by=by or user_name()), as_json)


def stop_other(
    job_id: o.JobId,
    holder_id: Annotated[str, typer.Argument(metavar="HOLDER", help="The job to cancel. `status` names it.")],
    by: Annotated[str | None, typer.Option(help="Who does it. Default: your user name.")] = None,
    as_json: o.AsJson = False,
) -> None:
    """Cancel a job that holds what another waits for, and let that one go first."""
    from workyard.cli.prompts import user_name

    with o.connected() as manager:
        ids = resolve(manager, job_id), resolve(manager, holder_id)
        print_job(manager.stop_other(*ids, by=by or user_name()), as_json)


def send(
    job_id: o.JobId,
    name: Annotated[str, typer.Argument(metavar="SIGNAL", help="The name that the job gives to ctx.receive.")],
    data: Annotated[str | None, typer.Argument(metavar="[JSON]", help="The signal's data.")] = None,
    idempotency_key: Annotated[str | None, typer.Option(help="The same key sends the signal only once.")] = None,
    as_json: o.AsJson = False,
) -> None:
    """Send a signal to a job, which keeps it until it is received."""
    from workyard.cli.inputs import parse_json

    value = None if data is None else parse_json(data, "The signal's data")
    with o.connected() as manager:
        print_job(manager.send(resolve(manager, job_id), name, value, idempotency_key), as_json)


def cancel(
    job_id: o.JobId,
    compensate: Annotated[bool, typer.Option(help="Make the calls that undo the job's work.")] = True,
    as_json: o.AsJson = False,
) -> None:
    """Cancel a job and its children."""
    with o.connected() as manager:
        print_job(manager.cancel(resolve(manager, job_id), compensate=compensate), as_json)


def retry(
    job_id: o.JobId,
    after_step: Annotated[int | None, typer.Option(help="The checkpoint to go on from. Default: the last.")] = None,
    phase: Annotated[str | None, typer.Option(help="The phase to go on in. Default: the checkpoint's next.")] = None,
    max_cost: o.MaxCost = None,
    as_json: o.AsJson = False,
) -> None:
    """Send a failed, partial or canceled job on from a checkpoint."""
    from workyard.cli.follow import unserved

    with o.connected() as manager:
        job = manager.retry(resolve(manager, job_id), after_step=after_step, phase=phase, max_cost=max_cost)
        print_job(job, as_json)
        if message := unserved(manager, job):
            say(message, "yellow")
