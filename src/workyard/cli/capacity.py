"""Commands that change the ToolBox while the fleet runs."""

from typing import TYPE_CHECKING, Annotated

import typer

from workyard.cli import options as o
from workyard.cli.output import print_json, say
from workyard.schemas.errors import InvalidInput

if TYPE_CHECKING:
    from workyard.schemas.catalog import GroupUse, ToolUse

Group = Annotated[str, typer.Argument(metavar="GROUP")]
Slot = Annotated[str, typer.Argument(metavar="SLOT")]
Host = Annotated[str | None, typer.Option(help="The slot's host, for a group that is per host.")]


def capacity(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A tool or a group.")],
    number: Annotated[int | None, typer.Argument(metavar="N", min=0, help="0 pauses it.")] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Go back to the app's number.")] = False,
    as_json: o.AsJson = False,
) -> None:
    """Set the capacity of a tool or a group. Holders finish."""
    if reset == (number is not None):
        raise InvalidInput("Give either a number or --reset.")
    with o.connected() as manager:
        _show(manager.set_capacity(name, number), as_json)


def disable(
    group: Group,
    slot: Slot,
    host: Host = None,
    reason: Annotated[str | None, typer.Option(help="Shown by `workyard tools`.")] = None,
    as_json: o.AsJson = False,
) -> None:
    """Stop lending a slot. Its holder finishes."""
    with o.connected() as manager:
        _show(manager.disable_slot(group, slot, host, reason), as_json)


def enable(group: Group, slot: Slot, host: Host = None, as_json: o.AsJson = False) -> None:
    """Lend a disabled slot again."""
    with o.connected() as manager:
        _show(manager.enable_slot(group, slot, host), as_json)


def _show(use: "GroupUse | ToolUse", as_json: bool) -> None:
    if as_json:
        print_json(use)
    else:
        limit = "no limit" if use.capacity is None else f"a capacity of {use.capacity}"
        say(f"{use.name} has {limit}, with {use.in_use} in use and {use.waiting:,} waiting.")
