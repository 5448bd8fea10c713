"""Slows the guessing of tokens. Each server counts for itself."""

import hashlib
import time

GUESSES = 10
WINDOW = 60
MOST_ADDRESSES = 10_000


class Throttle:
    """Only different wrong tokens count: a client that repeats a stale one is not guessing."""

    def __init__(self) -> None:
        self._wrong: dict[str, tuple[float, set[bytes]]] = {}

    def seconds_left(self, address: str) -> int:
        since, guesses = self._wrong.get(address, (0, set()))
        return max(0, round(since + WINDOW - time.monotonic())) if len(guesses) >= GUESSES else 0

    def count(self, address: str, guess: str) -> None:
        since, guesses = self._wrong.pop(address, (0, set()))
        if not guesses or time.monotonic() > since + WINDOW:
            since, guesses = time.monotonic(), set()
        if len(guesses) < GUESSES:
            guesses.add(hashlib.sha256(guess.encode(errors="replace")).digest())
        self._wrong[address] = since, guesses
        if len(self._wrong) > MOST_ADDRESSES:
            del self._wrong[next(iter(self._wrong))]
