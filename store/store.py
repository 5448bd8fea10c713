"""The one way into Redis: scripts for every change, and the client for plain reads."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from pydantic_core import from_json, to_json

from workyard.schemas.errors import RedisUnavailable
from workyard.schemas.settings import Settings
from workyard.store.connection import address, connect, is_from_a_replica, is_full, translating_errors
from workyard.store.keys import Keys
from workyard.store.loader import assemble, digest_of

if TYPE_CHECKING:
    from redis import Redis

pack_command: Callable[[tuple[Any, ...]], bytes] | None
try:
    from hiredis import pack_command
except ImportError:  # the slim client does without it
    pack_command = None

JUST_NOW = 0.005
PIECE = 64 * 1024
"""A socket's timeout is for one whole `sendall`, so a large command goes in pieces."""
REPLICA_PATIENCE = 1000


class Store:
    def __init__(self, settings: Settings, client: "Redis | None" = None) -> None:
        self.settings = settings
        self.key = Keys(settings.namespace)
        self._client = connect(settings) if client is None else client
        self._idle: list[tuple[Any, float, int]] = []
        self._digests: dict[str, str] = {}

    @contextmanager
    def redis(self) -> Iterator[Any]:
        """The client, for plain reads. Replies are bytes."""
        with translating_errors(self.settings):
            try:
                yield self._client
            except Exception as error:
                self._leave_if_demoted(error)
                raise

    def run(self, script: str, /, *, replicated: bool = False, new_work: bool = False, **arguments: Any) -> Any:
        """For the functions in `store.scripts`. Lua sees None and False as nil, and a list or a dict as JSON.

        With `replicated`, it waits for WORKYARD_WAIT_FOR_REPLICAS. Only `new_work` is refused by a full memory: the
        rest is what lets jobs finish and be deleted.
        """
        flat: list[Any] = []
        for name, value in arguments.items():
            if value is not None and value is not False:
                flat += name, 1 if value is True else to_json(value) if type(value) in (list, dict, tuple) else value
        try:
            head, *raw = self._evaluate(script, flat, replicated)
        except RedisUnavailable as error:
            if new_work or not is_full(error.__cause__):
                raise
            head, *raw = self._evaluate(script, [*flat, "past_limit", 1], replicated)
        reply = from_json(head)
        if raw:
            reply["raw"] = raw
        return reply

    def source(self, script: str) -> str:
        return assemble(script, self.settings).text

    def send(self, *commands: tuple[Any, ...]) -> Any:
        """Returns the last reply. Straight on a connection: the client's own layers would double a step's cost."""
        return self._send(commands)[-1]

    def _send(self, commands: tuple[tuple[Any, ...], ...]) -> list[Any]:
        connection, unread, replies = None, len(commands), []
        try:
            connection = self._take_connection()
            packed: list[Any] = (
                [b"".join(map(pack_command, commands))] if pack_command else connection.pack_commands(commands)
            )
            if len(packed) > 1 or len(packed[0]) > PIECE:
                packed = [memoryview(part)[n : n + PIECE] for part in packed for n in range(0, len(part), PIECE)]
            connection.send_packed_command(packed, check_health=False)
            while unread:
                unread -= 1
                replies.append(connection.read_response())
            return replies
        except Exception as error:
            if self._leave_if_demoted(error) and connection:
                connection.disconnect()
            with translating_errors(self.settings):
                raise
        finally:
            if connection:
                if unread:  # or its next user would get these replies
                    connection.disconnect()
                self._idle.append((connection, time.monotonic(), os.getpid()))

    def wait_for_replicas(self) -> None:
        """Until WORKYARD_WAIT_FOR_REPLICAS have all that has been written so far."""
        if self.settings.wait_for_replicas:
            self._replicate(("PING",))

    def close(self) -> None:
        self._client.close()

    def _leave_if_demoted(self, error: Exception) -> bool:
        """After a failover the same address leads to the new primary, but only for a new connection.

        A connection that is in use now is closed when its own next write is refused.
        """
        if demoted := is_from_a_replica(error):
            self._client.connection_pool.disconnect(inuse_connections=False)
        return demoted

    def _take_connection(self) -> Any:
        """The pool checks that the server has not closed a connection, which one that was used just now can skip."""
        pool: Any = self._client.connection_pool
        with suppress(IndexError):
            connection, used_at, pid = self._idle.pop()
            if pid == os.getpid():
                if time.monotonic() - used_at < JUST_NOW:
                    return connection
                pool.release(connection)
        return pool.get_connection()

    def _evaluate(self, script: str, flat: list[Any], replicated: bool, *, load: bool = False) -> Any:
        if load or script not in self._digests:
            text = self.source(script)
            self._digests[script] = digest_of(text)
            if load:
                self.send(("SCRIPT", "LOAD", text))
        try:
            command = ("EVALSHA", self._digests[script], 0, *flat)
            return self._replicate(command) if replicated and self.settings.wait_for_replicas else self.send(command)
        except Exception as error:
            from redis.exceptions import NoScriptError, ResponseError

            if isinstance(error, NoScriptError) and not load:
                return self._evaluate(script, flat, replicated, load=True)
            if isinstance(error, ResponseError):
                raise ResponseError(assemble(script, self.settings).locate(str(error))) from None
            raise

    def _replicate(self, command: tuple[Any, ...]) -> Any:
        # WAIT is only about this connection's writes, and a script that is sent again makes none. PUBLISH is one.
        wanted, mark = self.settings.wait_for_replicas, ("PUBLISH", self.key("probe"), "")
        reply, _, reached = self._send((command, mark, ("WAIT", wanted, REPLICA_PATIENCE)))
        if reached < wanted:
            raise RedisUnavailable(
                f"Redis at {address(self.settings)} has the change, but {reached} of {wanted} replicas confirmed it, "
                "so a failover could lose it. Send it again, with the same idempotency key.",
                code="NOT_REPLICATED",
            )
        return reply
