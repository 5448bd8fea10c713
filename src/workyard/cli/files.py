"""Files on the client. A job's artifacts are written atomically, and no file is lost without consent."""

import base64
import errno
import filecmp
import os
import secrets
import shutil
import sys
import termios
from collections.abc import Callable, Collection, Iterator
from datetime import datetime
from io import BytesIO
from itertools import count
from pathlib import Path
from typing import BinaryIO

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
        return [_fetch(manager, result.id, a.name, folder, overwrite, named, spare) for a in result.artifacts]
    except OSError as error:
        message = f"Cannot write to {folder}: {error.strerror}. Try `workyard result {result.id[:8]} --out DIR`."
        raise WorkyardError(message, code="FILE_SYSTEM_FULL" if error.errno == errno.ENOSPC else "UNWRITABLE") from None


def _fetch(
    manager: GeneralManager, job_id: str, name: str, folder: Path, overwrite: bool, named: bool, spare: Collection[Path]
) -> Path:
    path = folder / name
    with manager.open_artifact(job_id, name) as source:
        return _place(path, source, lambda new: path not in spare and _may_replace(path, new, overwrite, named))


def write(path: Path, data: bytes, *, overwrite: bool) -> Path:
    return _place(path, BytesIO(data), lambda _: overwrite)


def _place(path: Path, source: BinaryIO, replaces: Callable[[Path], bool]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{secrets.token_hex(6)}.tmp")
    try:
        with temporary.open("wb") as file:
            shutil.copyfileobj(source, file)
        if replaces(temporary):
            return temporary.replace(path)
        return next(name for name in _names(path) if _claim(temporary, name))
    finally:
        temporary.unlink(missing_ok=True)


def _may_replace(path: Path, new: Path, overwrite: bool, named: bool) -> bool:
    if not (overwrite or named) or not path.is_file() or filecmp.cmp(path, new, shallow=False):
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


def _claim(temporary: Path, name: Path) -> bool:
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
        return name.is_file() and filecmp.cmp(name, temporary, shallow=False)
    return True
