"""Commands for what agents say."""

import sys
from typing import Annotated

import typer

from workyard.cli import options as o
from workyard.cli.job_names import resolve
from workyard.cli.output import compact, plain, print_json, say

Name = Annotated[str, typer.Argument(metavar="THREAD")]


def thread(
    name: Name, last: Annotated[int, typer.Option(help="How many turns.")] = 100, as_json: o.AsJson = False
) -> None:
    """Show a thread's messages."""
    with o.connected() as manager:
        found = manager.thread(name, last=last)
    if as_json:
        return print_json(found)
    for message in found.messages:
        calls = [f"{call.name}({compact(call.args)})" for call in message.tool_calls]
        style = {"user": "bold", "assistant": ""}.get(message.role, "dim")
        say(f"{message.role}: {' '.join(filter(None, [message.text, *calls]))}", style, stderr=False)
    return say(f"Unfinished: {' '.join(job[:8] for job in found.unfinished)}", "dim") if found.unfinished else None


def delete_thread(name: Name) -> None:
    """Remove a thread's messages."""
    with o.connected() as manager:
        manager.delete_thread(name)


def stream(job_id: o.JobId, as_json: o.AsJson = False) -> None:
    """Print a job's text as it is written, until the job ends."""
    with o.connected() as manager:
        for delta in manager.stream(resolve(manager, job_id)):
            if as_json:
                print_json(delta)
                continue
            if delta.reset:
                say("\nThat attempt was interrupted. From the beginning:", "yellow")
            sys.stdout.write(plain(delta.text))
            sys.stdout.flush()
    if not as_json:
        print()
