"""The job store's one way into Redis: run a script, then publish a message for each step that it made ready."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import hiredis

from workyard.orchestrator.connection import connect, translating_errors
from workyard.orchestrator.dispatch import Wakeup, first_message
from workyard.schemas.errors import RedisUnavailable
from workyard.schemas.keys import Keys
from workyard.schemas.scripts import assemble
from workyard.schemas.settings import Settings

if TYPE_CHECKING:
    from redis import Redis


class ScriptReply(NamedTuple):
    result: Any
    raw: bytes | None
    woken: list[Wakeup]


class Store:
    def __init__(self, settings: Settings, client: "Redis | None" = None) -> None:
        self.settings = settings
        self.key = Keys(settings.namespace)
        self._client = connect(settings) if client is None else client
        self._scripts: dict[str, tuple[str, str]] = {}

    @contextmanager
    def redis(self) -> Iterator[Any]:
        """The client, for plain reads. Replies are bytes."""
        with translating_errors(self.settings):
            yield self._client

    def run(self, script: str, /, **arguments: Any) -> Any:
        reply = self.evaluate(script, **arguments)
        self.publish(reply.woken)
        return reply.result

    def evaluate(self, script: str, /, **arguments: Any) -> ScriptReply:
        """Run a script and leave publishing to the caller. None and False are left out, so Lua sees them as nil."""
        from redis.exceptions import NoScriptError

        if script not in self._scripts:
            text = self.source(script)
            self._scripts[script] = hashlib.sha1(text.encode(), usedforsecurity=False).hexdigest(), text
        digest, text = self._scripts[script]
        flat: list[Any] = []
        for name, value in arguments.items():
            if value is not None and value is not False:
                flat += name, 1 if value is True else value
        try:
            head, *raw = self._command("EVALSHA", digest, 0, *flat)
        except NoScriptError:
            self._command("SCRIPT", "LOAD", text)
            head, *raw = self._command("EVALSHA", digest, 0, *flat)
        reply = json.loads(head)
        return ScriptReply(reply.get("result"), raw[0] if raw else None, [Wakeup(**w) for w in reply.get("woken", ())])

    def source(self, script: str) -> str:
        return assemble(script, self.settings)

    def publish(self, woken: Sequence[Wakeup]) -> None:
        lists: dict[tuple[str, int], list[str]] = {}
        for wakeup in woken:
            lists.setdefault((wakeup.queue, wakeup.level), []).append(first_message(wakeup))
        for (queue, level), messages in lists.items():
            self.push(queue, level, *messages)

    def push(self, queue: str, level: int, *messages: str) -> None:
        # The step is already stored as ready, so the reconciler makes up for a message that is lost here.
        with suppress(RedisUnavailable):
            self._command("LPUSH", self.key.message_list(queue, level), *messages)

    def _command(self, *words: Any) -> Any:
        """Straight on a pooled connection: the client's own layers would double the cost of a step's commands."""
        pool: Any = self._client.connection_pool
        with translating_errors(self.settings):
            connection = pool.get_connection()
            try:
                connection.send_packed_command([hiredis.pack_command(words)], check_health=False)
                return connection.read_response()
            finally:
                pool.release(connection)

    def close(self) -> None:
        self._client.close()
