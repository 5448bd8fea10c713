"""Files on the client. A job's artifacts are written atomically, and no file is lost without consent."""

import base64
import errno
import os
import secrets
import sys
import termios
from collections.abc import Collection, Iterator
from datetime import datetime
from itertools import count
from pathlib import Path

from workyard.cli.output import say
from workyard.managers import GeneralManager
from workyard.schemas.errors import WorkyardError
from workyard.schemas.jobs import JobResult
from workyard.schemas.values import check_artifact_name, shorten


def attachment(path: str, data: bytes) -> dict[str, str]:
    return {"name": shorten(Path(path).name, 255), "data": base64.b64encode(data).decode()}


def write_artifacts(
    manager: GeneralManager,
    result: JobResult,
    folder: Path,
    *,
    overwrite: bool,
    named: bool = False,
    spare: Collection[Path] = (),
) -> list[Path]:
    """`named` says that the user chose the name. `spare` are files of the same command, which are never replaced."""
    for artifact in result.artifacts:
        check_artifact_name(artifact.name)
    try:
        contents = ((folder / a.name, manager.artifact(result.id, a.name)) for a in result.artifacts)
        return [
            write(path, data, overwrite=path not in spare and _may_replace(path, data, overwrite, named))
            for path, data in contents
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


def _may_replace(path: Path, data: bytes, overwrite: bool, named: bool) -> bool:
    if not (overwrite or named) or not path.is_file() or path.read_bytes() == data:
        return False
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return overwrite
    termios.tcflush(sys.stdin, termios.TCIFLUSH)  # what was typed before the question is no answer to it
    say(f"? {path} exists. Replace it? [y/N]", "bold yellow")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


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
