"""Named tokens and their logins. Redis has only digests of their secrets."""

import hashlib
import hmac
import json
import re
import secrets
from datetime import UTC, datetime
from typing import get_args

from workyard.orchestrator.client.options import label_keys
from workyard.schemas.access import Action, Role, Token
from workyard.schemas.errors import Conflict, InvalidInput, NotFound
from workyard.schemas.values import dump, shorten
from workyard.store.scripts import access
from workyard.store.store import Store

PREFIX = "wy_"
KEPT_ACTIONS = 10_000
_NAME = r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,63}"
_SECRET = re.compile(rf"{PREFIX}({_NAME})_[0-9a-f]{{64}}")


def _digest(secret: str) -> str:
    """A fast hash is enough, since a secret is 256 random bits."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class TokenAdmin:
    _store: Store

    def create_token(self, name: str, role: Role, *, label: str | None = None) -> str:
        """Returns the token's secret, which cannot be read again. From then on, the HTTP API needs a token."""
        if not isinstance(name, str) or not re.fullmatch(_NAME, name):
            raise InvalidInput(
                f"{shorten(repr(name), 80)} cannot name a token. Use up to 64 letters, digits and _ . @ -"
            )
        if role not in get_args(Role):
            raise InvalidInput(f"There is no role {shorten(repr(role), 60)}. They are {', '.join(get_args(Role))}.")
        if label is not None:
            if not isinstance(label, str) or ":" not in label:
                raise InvalidInput(f"A token's label is like tenant:acme, not {shorten(repr(label), 60)}.")
            label_keys(dict([label.split(":", 1)]))
        secret = f"{PREFIX}{name}_{secrets.token_hex(32)}"
        token = Token(name=name, role=role, label=label, created_at=datetime.now(UTC))
        stored = dump(token.model_dump(mode="json") | {"digest": _digest(secret)})
        if not access.put_token(self._store, name=name, token=stored, new=True):
            raise Conflict(f'There is a token "{name}". Revoke it first, or choose another name.', code="NAME_TAKEN")
        return secret

    def tokens(self) -> list[Token]:
        """By name, revoked ones too."""
        with self._store.redis() as client:
            stored = client.hgetall(self._store.key("tokens"))
        return [Token.model_validate_json(stored[name]) for name in sorted(stored)]

    def revoke_token(self, name: str) -> Token:
        """It stops working at once, and so do its logins and open streams."""
        if not (token := next((token for token in self.tokens() if token.name == name), None)):
            raise NotFound(f"There is no token {shorten(repr(name), 80)}.", code="TOKEN_NOT_FOUND")
        # Its entry stays, so that revoking the last token does not open the API to everyone.
        token = token.model_copy(update={"revoked_at": token.revoked_at or datetime.now(UTC)})
        access.put_token(self._store, name=name, token=token.model_dump_json())
        return token

    def audit_log(self, limit: int = 100) -> list[Action]:
        """The latest changes that were made over HTTP, newest first. Starts and signals are not among them."""
        if not isinstance(limit, int) or not 1 <= limit <= KEPT_ACTIONS:
            raise InvalidInput(f"limit must be from 1 to {KEPT_ACTIONS:,}, not {limit!r}.")
        with self._store.redis() as client:
            return list(map(Action.model_validate_json, client.lrange(self._store.key("audit"), 0, limit - 1)))


class Tokens:
    """What a server asks."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def any_made(self) -> bool:
        return bool(self._store.send(("EXISTS", self._store.key("tokens"))))

    def with_secret(self, secret: str) -> Token | None:
        found = _SECRET.fullmatch(secret)
        return self._live(found[1], _digest(secret)) if found else None

    def log_in(self, name: str, secret: str, seconds: int) -> str:
        login = PREFIX + secrets.token_hex(32)
        access.log_in(self._store, digest=_digest(login), login=dump([name, _digest(secret)]), seconds=seconds)
        return login

    def with_login(self, login: str) -> Token | None:
        stored = self._store.send(("GET", self._store.key("login", _digest(login))))
        return self._live(*json.loads(stored)) if stored else None

    def log_out(self, login: str) -> None:
        self._store.send(("DEL", self._store.key("login", _digest(login))))

    def record(self, action: Action) -> None:
        access.record_action(self._store, action=action.model_dump_json(), kept=KEPT_ACTIONS)

    def _live(self, name: str, digest: str) -> Token | None:
        stored = json.loads(self._store.send(("HGET", self._store.key("tokens"), name)) or "{}")
        return Token.model_validate(stored) if hmac.compare_digest(stored.get("digest", ""), digest) else None
