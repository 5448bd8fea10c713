"""Saves a step's file: in Redis, or at WORKYARD_ARTIFACT_URL with only its name in Redis."""

import mimetypes
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from io import BytesIO
from pathlib import Path
from typing import IO, Any, TypeAlias

from workyard.orchestrator.execution.step import Step
from workyard.schemas.errors import InvalidInput, WorkyardError
from workyard.schemas.steps import Stopped
from workyard.schemas.values import check_artifact_name, check_size
from workyard.store import objects
from workyard.store.scripts import artifacts as scripts

Content: TypeAlias = bytes | str | os.PathLike[str] | IO[bytes] | IO[str]


def save(step: Step, name: str, data: Content, media_type: str | None, *, draft: bool) -> None:
    check_artifact_name(name)
    plain = "text/plain" if isinstance(data, str) else "application/octet-stream"
    media_type = media_type or mimetypes.guess_type(name)[0] or plain
    if not re.fullmatch(r"[\w.+-]+/[\w.+-]+(; ?[\w-]+=[\w.-]+)*", media_type, re.ASCII):
        raise InvalidInput(f"{media_type!r} is not a media type.")
    url, size = step.settings.artifact_url, 0
    limited = not url or "max_artifact_bytes" in step.settings.model_fields_set

    def parts(source: IO[Any]) -> Iterator[bytes]:
        nonlocal size
        while part := _as_bytes(source.read(objects.PART), name):
            size += len(part)
            if limited:
                check_size(size, f"The artifact {name!r}", step.settings, "max_artifact_bytes")
            if size > objects.PART and step.canceled:
                raise Stopped
            yield part
        if not size and getattr(source, "seekable", bool)() and source.tell():
            raise InvalidInput(f"The file for the artifact {name!r} is at its end. Call its seek(0) first.")

    with ExitStack() as stack:
        content = parts(_opened(data, name, stack))
        if not url:
            whole = b"".join(content)
            return scripts.save_artifact(step, name=name, data=whole, size=size, media_type=media_type, draft=draft)
        # A name of its own, so that a worker which has lost its lease overwrites nothing.
        path = f"{step.job_id}/{step.token}-{secrets.token_hex(6)}"
        scripts.begin_upload(step, object=path)
        try:
            objects.put(url, f"{step.settings.namespace}/{path}", content)
            return scripts.save_artifact(step, name=name, object=path, size=size, media_type=media_type, draft=draft)
        except BaseException:
            # The sweep may have passed while this was on its way. Or it may have been recorded, and the reply lost.
            with suppress(WorkyardError):
                scripts.doubt_object(step.store, object=path)
            raise


def _opened(data: Content, name: str, stack: ExitStack) -> IO[Any]:
    if isinstance(data, bytes | bytearray | memoryview | str):
        return BytesIO(_as_bytes(data, name))
    if isinstance(data, os.PathLike):
        try:
            return stack.enter_context(Path(data).open("rb"))
        except OSError as error:
            raise InvalidInput(f"The artifact {name!r} cannot be read from {data}: {error.strerror}.") from None
    if not hasattr(data, "read"):
        raise InvalidInput(f"The artifact {name!r} must be bytes, text, a Path or a file, not {type(data).__name__}.")
    return data


def _as_bytes(data: Any, name: str) -> bytes:
    try:
        return data.encode() if isinstance(data, str) else bytes(data)
    except UnicodeEncodeError:
        raise InvalidInput(f"The artifact {name!r} holds text that is not valid Unicode.") from None
