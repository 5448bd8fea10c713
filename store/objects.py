"""Artifacts outside Redis: files, S3 or Google Cloud Storage, through obstore.

obstore's threads do not survive a fork, so a worker's parent must never use it. It deletes through this module's
command instead, which takes the URL and the objects' paths as JSON on its standard input.
"""

import io
import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, BinaryIO

from workyard.schemas.errors import ConfigurationError, FatalError, TransientError
from workyard.schemas.settings import MB
from workyard.schemas.values import shorten

PART = 8 * MB
"""S3 takes 10,000 parts, so an artifact can have 80 GB."""
READ = MB


@cache
def _first_process() -> int:
    return os.getpid()


@cache
def _open(url: str) -> Any:
    try:
        from obstore.store import from_url
    except ImportError:
        raise ConfigurationError('WORKYARD_ARTIFACT_URL needs "workyard[storage]".', code="MISSING_EXTRA") from None
    if url.startswith("file:"):
        return from_url(url, mkdir=True, automatic_cleanup=True)
    return from_url(url, retry_config={"max_retries": 3})


@contextmanager
def _using(url: str | None) -> Iterator[Any]:
    if url is None:
        raise ConfigurationError("This artifact is not in Redis. Set WORKYARD_ARTIFACT_URL as the workers have it.")
    if _first_process() != os.getpid():  # it would hang
        raise ConfigurationError(
            "WORKYARD_ARTIFACT_URL was used before this process forked, so it cannot be used here. Read the artifact "
            "inside a job rather than when the app is imported, or use the threads pool."
        )
    try:
        yield _open(url)
    except FileNotFoundError as error:
        # Not `NotFound`: code that starts afresh when it has saved nothing yet must not take this for that.
        message = f"WORKYARD_ARTIFACT_URL lacks a file or folder. Every process needs the same storage there. {error}"
        raise TransientError(shorten(message.partition("\n")[0], 400), code="STORAGE_UNAVAILABLE") from None
    except Exception as error:
        if not (isinstance(error, OSError) or type(error).__module__.startswith(("obstore", "pyo3_object_store"))):
            raise
        message = f"WORKYARD_ARTIFACT_URL cannot be used: {shorten(str(error).partition(chr(10))[0], 400)}"
        if type(error).__name__ in ("PermissionDeniedError", "UnauthenticatedError"):
            raise FatalError(message, code="AUTHENTICATION_FAILURE") from None
        if "No space left" in message:
            raise FatalError(message, code="FILE_SYSTEM_FULL") from None
        raise TransientError(message, code="STORAGE_UNAVAILABLE") from None


def put(url: str, path: str, parts: Iterable[bytes]) -> None:
    """`parts` is read on the caller's thread, since it may be another object. If it raises, a part may be written."""
    with _using(url) as objects:
        from obstore import open_writer

        writer = open_writer(objects, path, buffer_size=PART, max_concurrency=2)
    try:
        for part in parts:
            with _using(url):
                writer.write(part)
    except BaseException:
        with suppress(Exception):  # an object can be swept, and an unfinished upload to S3 cannot
            writer.close()
        raise
    with _using(url):
        writer.close()


def delete(url: str, paths: Sequence[str]) -> None:
    with _using(url) as objects:
        for path in paths:
            if url.startswith("file:"):  # what an upload that was killed has left
                for unfinished in objects.prefix.glob(f"{path}#*"):
                    unfinished.unlink(missing_ok=True)
                    with suppress(OSError):
                        unfinished.parent.rmdir()
            with suppress(FileNotFoundError):
                objects.delete(path)


class _Download(io.RawIOBase):
    """One request from where the reader is. It is made again after a seek, or if it breaks off."""

    def __init__(self, url: str | None, path: str, size: int) -> None:
        self._url, self._path, self._size, self._at = url, path, size, 0
        self._pieces: Iterator[Any] | None = None
        self._piece = memoryview(b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if (at := offset + (0, self._at, self._size)[whence]) < 0:
            raise OSError("A file cannot be read before its beginning.")
        if at != self._at:
            self._at, self._pieces, self._piece = at, None, memoryview(b"")
        return at

    def readinto(self, buffer: Any) -> int:
        part = self._take(len(buffer))
        buffer[: len(part)] = part
        return len(part)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self._take(self._size), b""))

    def close(self) -> None:
        self._pieces = None
        super().close()

    def _take(self, most: int) -> memoryview:
        if not self._piece and self._at < self._size:
            self._piece = self._next_piece()
        part, self._piece = self._piece[:most], self._piece[most:]
        self._at += len(part)
        return part

    def _next_piece(self) -> memoryview:
        with suppress(TransientError, StopIteration), _using(self._url):
            if self._pieces:
                return memoryview(next(self._pieces))
        with _using(self._url) as objects:
            self._pieces = iter(objects.get(self._path, options={"range": {"offset": self._at}}).stream(READ))
            return memoryview(next(self._pieces))


def open_object(url: str | None, path: str, size: int) -> BinaryIO:
    """It can seek, and holds a few megabytes at a time. A missing file is reported here, and not at the first read."""
    with _using(url) as objects:
        objects.head(path)
    return io.BufferedReader(_Download(url, path, size), min(READ, size or 1))


if __name__ == "__main__":
    delete(*json.load(sys.stdin))
