"""Tells any number of waiters that a job has changed, over one Redis connection.

A signal is only a hint to read again, and one may be missed across an outage, so waiters also look every second.
"""

import os
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from workyard.schemas.errors import RedisUnavailable
from workyard.store.store import Store

LOOK_AGAIN = 1.0
Signal = Callable[[], None]


class Watcher:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._reset()

    def _reset(self) -> None:
        self._pid = os.getpid()
        self._lock = threading.Lock()
        self._signals: dict[bytes, set[Signal]] = {}
        self._thread: threading.Thread | None = None
        self._closed = threading.Event()
        self._own_channel = self._store.key("watcher", uuid.uuid4().hex).encode()

    def add(self, channel: str, signal: Signal) -> None:
        """Follow this with `nudge`. `signal` is called from another thread, first when the subscription is live."""
        if self._pid != os.getpid():
            self._reset()
        with self._lock:
            self._signals.setdefault(channel.encode(), set()).add(signal)
            if self._thread is None:
                self._thread = threading.Thread(target=self._listen, name="workyard-watcher", daemon=True)
                self._thread.start()

    def remove(self, channel: str, signal: Signal) -> None:
        with self._lock:
            signals = self._signals.get(channel.encode(), set())
            signals.discard(signal)
            if not signals:
                self._signals.pop(channel.encode(), None)

    def close(self) -> None:
        if (thread := self._thread) and self._pid == os.getpid():
            self._closed.set()
            self.nudge()
            thread.join()
        self._reset()

    def nudge(self) -> None:
        # Only the listening thread touches its connection, so it is woken through Redis.
        with suppress(RedisUnavailable), self._store.redis() as client:
            client.publish(self._own_channel, b"")

    def _listen(self) -> None:
        while not self._closed.is_set():
            try:
                with self._store.redis() as client, client.pubsub() as pubsub:
                    self._relay(pubsub)
            except Exception:  # an outage, or a server without pub/sub: waiters fall back on looking
                self._closed.wait(LOOK_AGAIN)

    def _relay(self, pubsub: Any) -> None:
        subscribed: set[bytes] = set()
        told: set[Signal] = set()
        channel = self._own_channel
        while not self._closed.is_set():
            if channel == self._own_channel:
                with self._lock:
                    waiters = {name: set(signals) for name, signals in self._signals.items()}
                wanted = {self._own_channel, *waiters}
                if new := wanted - subscribed:
                    pubsub.subscribe(*new)
                if unwanted := subscribed - wanted:
                    pubsub.unsubscribe(*unwanted)
                # A waiter who joins a channel that is already subscribed gets no confirmation from Redis.
                for name in subscribed & waiters.keys():
                    for signal in waiters[name] - told:
                        signal()
                subscribed, told = wanted, set().union(*waiters.values())
            message = pubsub.get_message(timeout=LOOK_AGAIN)
            channel = message["channel"] if message else self._own_channel
            with self._lock:
                signals = list(self._signals.get(channel, ()))
            for signal in signals:
                signal()
