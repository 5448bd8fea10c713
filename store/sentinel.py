"""Connections that lead to whichever server the Sentinels call the primary, and that are cut when that changes.

redis-py's own ask only when they connect. They would stay on a primary that has been cut off, or not yet told of its
demotion, and whatever is written there is lost.
"""

import os
import socket
import threading
import time
from contextlib import suppress
from functools import cache
from typing import Any
from urllib.parse import urlencode
from weakref import WeakKeyDictionary

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from workyard.schemas.redis_url import SentinelUrl, read_sentinel_url

INTERVAL = 0.5
TIMEOUT = 0.5
Address = tuple[str, int]


class Primary:
    """Where it is, as one process knows it. A thread keeps asking for as long as any connection is open."""

    def __init__(self, url: SentinelUrl) -> None:
        self._url = url
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        options = {"protocol": 2, "socket_timeout": TIMEOUT, "socket_connect_timeout": TIMEOUT}
        scheme, query = "rediss" if self._url.tls else "redis", urlencode(self._url.sentinel_options)
        self._sentinels: list[Any] = [
            redis.Redis.from_url(f"{scheme}://{host}?{query}", retry=Retry(NoBackoff(), 0), **options)
            for host in self._url.hosts
        ]
        self._lock = threading.Lock()
        self._open: WeakKeyDictionary[socket.socket, Address] = WeakKeyDictionary()
        self._watched: Address | None = None

    def address(self) -> Address:
        return self._watched or self._ask()

    def opened(self, connection: socket.socket, address: Address) -> None:
        with self._lock:
            self._open[connection] = address
            if self._watched is None:
                self._watched = address
                threading.Thread(target=self._watch, name="workyard-sentinel", daemon=True).start()

    def _ask(self) -> Address:
        """A Sentinel that was cut off may be behind, so the latest epoch wins."""
        answers, fault = [], ""
        for sentinel in self._sentinels:
            try:
                with sentinel.pipeline(transaction=False) as pipe:
                    for question in ("MASTER", "GET-MASTER-ADDR-BY-NAME"):
                        pipe.execute_command("SENTINEL", question, self._url.service)
                    facts, (host, port) = pipe.execute()
                answers.append((int(facts[facts.index(b"config-epoch") + 1]), (host.decode(), int(port))))
            except redis.RedisError as error:
                fault = str(error).rpartition("caused error: ")[2]
        if not answers:
            raise redis.ConnectionError(f'no Sentinel names a primary for "{self._url.service}" ({fault})')
        return max(answers, key=lambda answer: answer[0])[1]

    def _watch(self) -> None:
        while True:
            time.sleep(INTERVAL)
            with suppress(redis.ConnectionError):  # with no Sentinel to ask, the primary stays the primary
                self._watched = self._ask()
            with self._lock:
                if not self._cut_stale():
                    self._watched = None
                    return

    def _cut_stale(self) -> bool:
        """Whoever is reading from such a socket gets an error at once. Returns whether any socket is open."""
        living = {its: address for its, address in self._open.items() if its.fileno() >= 0}
        for its, address in living.items():
            if address != self._watched:
                with suppress(OSError):
                    socket.socket.shutdown(its, socket.SHUT_RDWR)  # TLS's own would disturb the reader
        return bool(living)


@cache
def connection_class(url: str) -> type[redis.Connection]:
    """For redis-py's pools and for kombu's."""
    parsed = read_sentinel_url(url)
    primary = Primary(parsed)
    base: Any = redis.SSLConnection if parsed.tls else redis.Connection

    class ToPrimary(base):  # type: ignore[misc]
        def _connect(self) -> Any:
            self.host, self.port = address = primary.address()
            opened = super()._connect()
            primary.opened(opened, address)
            return opened

    return ToPrimary
