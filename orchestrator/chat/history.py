"""A conversation's latest messages, kept in Redis for as long as a job that it names could be."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from workyard.orchestrator.client.options import MAX_TEXT, label_keys
from workyard.schemas.errors import Conflict, InvalidInput, RedisUnavailable
from workyard.schemas.jobs import Record, Time
from workyard.schemas.values import milliseconds
from workyard.store.store import Store

LABEL = "conversation"
KEPT_TURNS = 200
CLAIM_SECONDS = 30  # longer than the model may take to route a message


class Turn(Record):
    """One message of a conversation."""

    role: Literal["user", "assistant"]
    text: str
    job_ids: list[str] = []
    at: Time
    idempotency_key: str | None = None


class StoredTurn(Turn):
    asks: Literal["status", "cancel", "result"] | None = None
    """The reply asked which of `job_ids` this should be done to."""
    confirms: bool = False
    """It asked for a yes, which means all of them."""
    numbered: bool = False
    """It showed `job_ids` as a numbered list."""
    started: bool = False
    """The message before it is the request of `job_ids`."""
    missed: bool = False
    """The message was about something that has no job, so a later "it" is not an earlier job."""
    language: str = "en"
    intent: Literal["start", "status", "cancel", "result", "list"] | None = None


class History:
    def __init__(self, store: Store, conversation: str, scope: str | None = None) -> None:
        if not isinstance(conversation, str) or not conversation or "\n" in conversation:
            raise InvalidInput("A conversation needs a name, on one line.")
        self.labels = {LABEL: conversation}
        label_keys(self.labels)
        self._store = store
        self._key = store.key("conversation", f"{conversation}\n{scope}" if scope else conversation)

    def read(self) -> list[StoredTurn]:
        with self._store.redis() as client:
            return [StoredTurn.model_validate_json(turn) for turn in client.lrange(self._key, 0, -1)]

    @contextmanager
    def claim(self, key: str) -> Iterator[str]:
        """Keeps out a second sending of a message while the first is carried out. Gives a name for the message."""
        if not isinstance(key, str) or not 0 < len(key) <= MAX_TEXT:
            raise InvalidInput(f"idempotency_key must be text of 1 to {MAX_TEXT} characters.")
        name = hashlib.sha256(json.dumps([self._key, key]).encode()).hexdigest()
        claim = self._store.key("chat_claim", name)
        with self._store.redis() as client:
            if not client.set(claim, "", nx=True, ex=CLAIM_SECONDS):
                raise Conflict("This message is being carried out. Ask again in a moment.", code="IN_PROGRESS")
        try:
            yield f"chat-{name}"
        finally:
            with suppress(RedisUnavailable), self._store.redis() as client:
                client.delete(claim)

    def add(self, *turns: StoredTurn) -> None:
        settings = self._store.settings
        with self._store.redis() as client, client.pipeline() as pipe:
            pipe.rpush(self._key, *(turn.model_dump_json() for turn in turns))
            pipe.ltrim(self._key, -KEPT_TURNS, -1)
            pipe.pexpire(self._key, milliseconds(max(settings.keep_completed, settings.keep_unsuccessful)))
            pipe.execute()
