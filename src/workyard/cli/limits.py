"""Commands for a kind's limits and pauses."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from workyard.cli import options as o
from workyard.cli.output import print_json, print_table, say
from workyard.schemas.errors import InvalidInput

if TYPE_CHECKING:
    from workyard.schemas.admission import Limits

Key = Annotated[str | None, typer.Option(help="Only the jobs of this key, such as one tenant.")]
Limit = Annotated[str | None, typer.Option(help='"none" takes the override back.')]


def limits(
    kind: o.Kind, top: Annotated[int, typer.Option(help="How many keys.")] = 20, as_json: o.AsJson = False
) -> None:
    """Show a kind's limits and its busiest keys."""
    with o.connected() as manager:
        _print(manager.limits(kind, top=top), as_json)


def set_limit(
    kind: o.Kind,
    key: Key = None,
    concurrency: Limit = None,
    rate: Limit = None,
    weight: Limit = None,
    as_json: o.AsJson = False,
) -> None:
    """Change a kind's concurrency or rate, or one key's."""
    if concurrency is rate is weight is None:
        raise InvalidInput("set-limit needs --concurrency, --rate or --weight.")
    changes: dict[str, Any] = {}
    for name, text, read in (("concurrency", concurrency, int), ("rate", rate, str), ("weight", weight, float)):
        try:
            changes |= {} if text is None else {name: None if text.lower() == "none" else read(text)}
        except ValueError:
            raise InvalidInput(f'--{name} takes a number or "none", not {text!r}.') from None
    with o.connected() as manager:
        _print(manager.set_limit(kind, key, **changes), as_json)


def pause(kind: o.Kind, key: Key = None, as_json: o.AsJson = False) -> None:
    """Let a kind's running steps finish, and begin no other."""
    with o.connected() as manager:
        _print(manager.pause(kind, key), as_json)


def resume(kind: o.Kind, key: Key = None, as_json: o.AsJson = False) -> None:
    """Take back a pause."""
    with o.connected() as manager:
        _print(shown := manager.resume(kind, key), as_json)
    if shown.paused:
        say(f"The whole kind is still paused. Run `workyard resume {kind}`.", "yellow")


def _print(shown: "Limits", as_json: bool) -> None:
    if as_json:
        print_json(shown)
        return
    rules = [f"{name} {value}" for name in ("key", "concurrency", "rate") if (value := getattr(shown, name))]
    say(
        f"{shown.kind}: {', '.join(['paused'] * shown.paused + rules) or 'no limits'}; {shown.held:,} held back.",
        stderr=False,
    )
    if shown.key and shown.keys:
        rows = (
            (k.key or "-", k.active, k.held, k.concurrency or "", k.rate or "", f"{k.weight:g}", "paused" * k.paused)
            for k in shown.keys
        )
        print_table(("KEY", "ACTIVE", "HELD", "CONCURRENCY", "RATE", "WEIGHT", ""), rows)
