"""The `workyard` command. Its modules import the engine only when a command runs, which keeps `--help` quick."""

import os
import signal
import sys
from importlib import import_module
from typing import Annotated

import typer

from workyard import __version__
from workyard.cli.output import BAD_USAGE, FAILED, complain
from workyard.schemas.errors import WorkyardError
from workyard.schemas.extras import naming_extras

COMMANDS = [
    *("run:run", "demo:demo", "up:up", "chat:chat"),
    *(
        "jobs:start",
        "jobs:status",
        "jobs:result",
        "jobs:list_",
        "jobs:logs",
        "jobs:answer",
        "jobs:stop_other",
        "jobs:send",
        "jobs:cancel",
        "jobs:retry",
    ),
    *("threads:stream", "threads:thread", "threads:delete_thread"),
    *("bulk:delete", "bulk:retry_all", "bulk:cancel_all", "bulk:delete_all", "bulk:forget"),
    *("limits:limits", "limits:set_limit", "limits:pause", "limits:resume"),
    *("schedules:schedule", "schedules:schedules", "schedules:unschedule"),
    *("schedules:pause_schedule", "schedules:resume_schedule", "schedules:trigger_schedule"),
    *("export:export", "graph:graph", "check:check", "doctor:doctor"),
    *("fleet:worker", "serve:serve", "mcp:mcp", "flower:flower", "fleet:workers", "fleet:tools"),
    *("capacity:capacity", "capacity:disable", "capacity:enable"),
]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """A durable job queue for AI agents and pipelines that share scarce tools."""


def build() -> typer.Typer:
    cli = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    cli.callback()(_root)
    for module, function in (command.split(":") for command in COMMANDS):
        cli.command(function.rstrip("_").replace("_", "-"))(getattr(import_module(f"workyard.cli.{module}"), function))
    tokens = typer.Typer(no_args_is_help=True, help="Make, list and revoke the HTTP API's tokens.")
    for function in ("create", "list_", "revoke", "audit"):
        tokens.command(function.rstrip("_"))(getattr(import_module("workyard.cli.tokens"), function))
    cli.add_typer(tokens, name="token")
    return cli


def main() -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, signal.default_int_handler)  # clean up as for Ctrl-C
    try:
        with naming_extras("This command"):
            build()(prog_name="workyard")
    except WorkyardError as error:
        complain(error.message)
        sys.exit(BAD_USAGE)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(FAILED)
