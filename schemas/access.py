"""Named tokens, what each role may do, and the record of what they did."""

from typing import Literal
from urllib.parse import quote

from workyard.schemas.errors import Forbidden
from workyard.schemas.jobs import Record, Time

Role = Literal["viewer", "producer", "approver", "admin"]
Right = Literal["read", "watch", "start", "steer", "answer", "manage", "operate"]

RIGHTS: dict[Role, tuple[Right, ...]] = {
    "viewer": ("read", "watch"),
    "producer": ("read", "watch", "start", "steer"),
    "approver": ("read", "watch", "answer"),
    "admin": ("read", "watch", "start", "steer", "answer", "manage", "operate"),
}
OF_THE_FLEET: tuple[Right, ...] = ("watch", "operate")
"""These are about everyone's jobs, so a token with a label never has them."""
MEANINGS: dict[Right, str] = {
    "read": "read jobs",
    "watch": "see the whole fleet",
    "start": "start jobs",
    "steer": "cancel, retry or signal jobs",
    "answer": "answer questions",
    "manage": "delete jobs, act on them in bulk or choose the phase of a retry",
    "operate": "change the fleet",
}
SCOPE_HEADER = "workyard-scope"
"""The label of the token that started a job, or one of its ancestors."""


def own_thread(label: str | None, name: str) -> str:
    """A label's threads have it before their names, so that an admin can reach them too."""
    prefix = f"{quote(label, safe=':')}/" if label else ""
    return prefix + name.removeprefix(prefix)


class Token(Record):
    """What is known of a token. Its secret is not kept."""

    name: str
    role: Role
    label: str | None = None
    """As name:value. The token sees and touches only the jobs that have it."""
    created_at: Time
    revoked_at: Time | None = None


class Caller(Record):
    """Whose request this is. It has no name if it came with one of WORKYARD_API_TOKENS, or needed no token."""

    name: str | None = None
    role: Role = "admin"
    label: str | None = None
    rights: tuple[Right, ...] = RIGHTS["admin"]

    @classmethod
    def of(cls, token: Token) -> "Caller":
        rights = tuple(right for right in RIGHTS[token.role] if not (token.label and right in OF_THE_FLEET))
        return cls(name=token.name, role=token.role, label=token.label, rights=rights)

    def check(self, right: Right) -> None:
        if right not in self.rights:
            why = f"its label {self.label}" if self.label and right in OF_THE_FLEET else f"its role {self.role}"
            raise Forbidden(f'The token "{self.name}" may not {MEANINGS[right]}, because of {why}.')

    @property
    def labels(self) -> dict[str, str]:
        name, _, value = (self.label or "").partition(":")
        return {name: value} if name else {}


class Action(Record):
    """A change that was made over HTTP."""

    at: Time
    by: str | None
    action: str
    """The route's `operationId`."""
    path: str
    body: str = ""
    """The beginning of it, for a change to the fleet or a bulk action."""
