"""The job store's one way into Redis: run a script, then publish a message for each step that it made ready."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import hiredis
from pydantic_core import from_json

from workyard.orchestrator.broker.messages import BrokerMessage, Wakeup, first_message
from workyard.schemas.errors import RedisUnavailable
from workyard.schemas.settings import Settings
from workyard.store.connection import connect, translating_errors
from workyard.store.keys import PRIORITY_LEVELS, Keys
from workyard.store.loader import assemble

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
            head, *raw = self._commands(("EVALSHA", digest, 0, *flat))
        except NoScriptError:
            self._commands(("SCRIPT", "LOAD", text))
            head, *raw = self._commands(("EVALSHA", digest, 0, *flat))
        reply = from_json(head)
        return ScriptReply(reply.get("result"), raw[0] if raw else None, [Wakeup(**w) for w in reply.get("woken", ())])

    def source(self, script: str) -> str:
        return assemble(script, self.settings)

    def publish(self, woken: Sequence[Wakeup]) -> None:
        self.send(*(BrokerMessage(wakeup.queue, wakeup.level, first_message(wakeup)) for wakeup in woken))

    # A step is stored as ready before its message is sent, so the reconciler makes up for one that these three lose.

    def send(self, *letters: BrokerMessage) -> None:
        if letters:
            with suppress(RedisUnavailable):
                self._commands(*self._pushes(letters))

    def exchange(self, letters: Sequence[BrokerMessage], queues: Sequence[str]) -> BrokerMessage | None:
        """Send, and in the same round trip take the message that a worker of these queues would get next."""
        lists = _lists(self.key, tuple(queues))
        with suppress(RedisUnavailable):
            # In a transaction BRPOP does not wait, and it is the only pop over many lists that Redis 6.2 has.
            if taken := self._commands(("MULTI",), *self._pushes(letters), ("BRPOP", *lists, 0.01), ("EXEC",))[-1]:
                return BrokerMessage(*lists[taken[0]], taken[1])
        return None

    def put_back(self, letter: BrokerMessage) -> None:
        with suppress(RedisUnavailable):
            self._commands(("RPUSH", self.key.message_list(letter.queue, letter.level), letter.message))

    def _pushes(self, letters: Sequence[BrokerMessage]) -> list[tuple[Any, ...]]:
        lists: dict[str, list[bytes]] = {}
        for queue, level, message in letters:
            lists.setdefault(self.key.message_list(queue, level), []).append(message)
        return [("LPUSH", name, *messages) for name, messages in lists.items()]

    def _commands(self, *commands: tuple[Any, ...]) -> Any:
        """Returns the last reply. Straight on a connection: the client's own layers would double a step's cost."""
        pool: Any = self._client.connection_pool
        with translating_errors(self.settings):
            connection, unread = pool.get_connection(), len(commands)
            try:
                connection.send_packed_command([b"".join(map(hiredis.pack_command, commands))], check_health=False)
                while unread:
                    unread -= 1
                    reply = connection.read_response()
                return reply
            finally:
                if unread:  # or its next user would get these replies
                    connection.disconnect()
                pool.release(connection)

    def close(self) -> None:
        self._client.close()


@lru_cache(maxsize=256)
def _lists(key: Keys, queues: tuple[str, ...]) -> dict[bytes, tuple[str, int]]:
    return {key.message_list(queue, level).encode(): (queue, level) for level in PRIORITY_LEVELS for queue in queues}
