"""Writes a job's artifacts on the client, atomically, and never loses a file that is already there."""

import errno
import os
import secrets
from collections.abc import Iterator
from datetime import datetime
from itertools import count
from pathlib import Path

from workyard.orchestrator.manager import GeneralManager
from workyard.schemas.errors import WorkyardError
from workyard.schemas.jobs import JobResult
from workyard.schemas.values import check_artifact_name


def write_artifacts(manager: GeneralManager, result: JobResult, folder: Path, *, overwrite: bool) -> list[Path]:
    for artifact in result.artifacts:
        check_artifact_name(artifact.name)
    try:
        return [
            write(folder / a.name, manager.artifact(result.id, a.name), overwrite=overwrite) for a in result.artifacts
        ]
    except OSError as error:
        message = f"Cannot write to {folder}: {error.strerror}. Try `workyard result {result.id[:8]} --out DIR`."
        raise WorkyardError(message, code="FILE_SYSTEM_FULL" if error.errno == errno.ENOSPC else "UNWRITABLE") from None


def write(path: Path, data: bytes, *, overwrite: bool) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{secrets.token_hex(6)}.tmp")
    try:
        temporary.write_bytes(data)
        if overwrite:
            return temporary.replace(path)
        return next(name for name in _names(path) if _claim(temporary, name, data))
    finally:
        temporary.unlink(missing_ok=True)


def _names(path: Path) -> Iterator[Path]:
    yield path
    suffix = ".drawio.svg" if path.name.endswith(".drawio.svg") else path.suffix
    stamped = f"{path.name.removesuffix(suffix)}_{datetime.now().astimezone():%Y%m%d_%H%M%S}"
    yield from (path.with_name(f"{stamped}{f'_{n}' if n > 1 else ''}{suffix}") for n in count(1))


def _claim(temporary: Path, name: Path, data: bytes) -> bool:
    """Take a name that is free or already has this content. Unlike a rename, a link fails if it is taken."""
    try:
        try:
            os.link(temporary, name)
        except FileExistsError:
            raise
        except OSError:  # a file system without hard links
            name.touch(exist_ok=False)
            temporary.replace(name)
    except FileExistsError:
        return name.is_file() and name.stat().st_size == len(data) and name.read_bytes() == data
    return True
