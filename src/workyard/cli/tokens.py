"""`workyard token`."""

from typing import Annotated, Any

import typer

from workyard.cli import options as o
from workyard.cli.output import print_json, print_table, say

Name = Annotated[str, typer.Argument(metavar="NAME", help="Of the person or the service.")]


def create(
    name: Name,
    role: Annotated[str, typer.Option(help="viewer, producer, approver or admin.")],
    label: Annotated[str | None, typer.Option(metavar="NAME:VALUE", help="Only jobs with this label.")] = None,
) -> None:
    """Make a token, and print its secret. From then on, the HTTP API needs a token."""
    given: Any = role  # the manager checks it
    with o.connected() as manager:
        print(manager.create_token(name, given, label=label))
    say("Keep it now: it cannot be shown again.", "dim")


def list_(as_json: o.AsJson = False) -> None:
    """List the tokens."""
    with o.connected() as manager:
        tokens = manager.tokens()
    if as_json:
        return print_json({"items": [token.model_dump(mode="json") for token in tokens]})
    rows = (
        (t.name, t.role, t.label or "", f"{t.created_at:%Y-%m-%d}", f"{t.revoked_at:%Y-%m-%d}" if t.revoked_at else "")
        for t in tokens
    )
    return print_table(("Name", "Role", "Label", "Created", "Revoked"), rows)


def revoke(name: Name) -> None:
    """End a token, with its logins and open streams."""
    with o.connected() as manager:
        say(f"Revoked {manager.revoke_token(name).name}.", stderr=False)


def audit(limit: Annotated[int, typer.Option(help="How many to show.")] = 50, as_json: o.AsJson = False) -> None:
    """Show the latest changes that were made over HTTP, and by which token."""
    with o.connected() as manager:
        actions = manager.audit_log(limit)
    if as_json:
        return print_json({"items": [action.model_dump(mode="json") for action in actions]})
    rows = ((f"{a.at.astimezone():%Y-%m-%d %H:%M:%S}", a.by or "", a.action, a.path, a.body) for a in actions)
    return print_table(("At", "By", "Action", "Path", "Body"), rows)
