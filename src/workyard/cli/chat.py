"""`workyard chat`."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

import typer

from workyard.cli import options as o
from workyard.cli.output import BAD_USAGE, complain, print_json, say
from workyard.schemas.errors import InvalidInput, WorkyardError


def chat(
    text: Annotated[str | None, typer.Argument(metavar="TEXT", help="One message. Default: one per line.")] = None,
    conversation: Annotated[str, typer.Option(metavar="NAME", help="Each has its own jobs and history.")] = "default",
    idempotency_key: Annotated[str | None, typer.Option(help="The same key carries out TEXT only once.")] = None,
    as_json: o.AsJson = False,
) -> None:
    """Start, follow and cancel jobs in English, Korean or Japanese."""
    if idempotency_key is not None and text is None:
        raise InvalidInput("--idempotency-key is for one message. Give it as TEXT.")
    status, typing = 0, text is None and sys.stdin.isatty()
    with o.connected() as manager:
        manager.kinds()  # say that there is no Redis before anything is typed
        for message in _lines(typing) if text is None else [text]:
            try:
                reply = manager.handle(message, conversation=conversation, idempotency_key=idempotency_key)
            except WorkyardError as error:
                complain(error.message)
                status = 0 if typing else BAD_USAGE
                continue
            if as_json:
                print_json(reply)
            else:
                say(reply.text, stderr=False)
    raise typer.Exit(status)


def _lines(typing: bool) -> Iterator[str]:
    if not typing:
        lines = (line.decode("utf-8-sig", "surrogateescape") for line in sys.stdin.buffer)
        yield from filter(str.strip, lines)
        return
    with suppress(ImportError):
        import readline  # noqa: F401  (it gives `input` editing and history)
    say('Say what to draw or do, or "help". Ctrl-D leaves; jobs go on.', "dim")
    with suppress(EOFError, KeyboardInterrupt):
        while (line := input("> " if sys.stdout.isatty() else "").strip()) not in ("exit", "quit"):
            if line:
                yield line
