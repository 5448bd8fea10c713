"""The built-in file tools, which reach nothing outside one folder."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from workyard.schemas.errors import ToolError
from workyard.schemas.values import shorten
from workyard.toolbox.box import ToolBox
from workyard.toolbox.spec import tool_from_function

MAX_CHARACTERS = 500_000
MAX_ENTRIES = 5_000


def add_file_tools(toolbox: ToolBox, workspace: Path) -> None:
    root = Path(os.path.realpath(workspace.expanduser()))

    def inside(path: str) -> str:
        _locate(root, path)
        return path

    # Checked with the arguments as well, so that nobody is asked to approve a write that cannot happen.
    Inside = Annotated[str, AfterValidator(inside), Field(description="A path relative to the workspace.")]

    def read_file(
        path: Inside, offset: Annotated[int, Field(ge=0, description="How many characters to skip.")] = 0
    ) -> str:
        """Read a UTF-8 text file in the workspace. A long one ends with the offset at which to go on."""
        with _explained("read", path):
            file = _locate(root, path)
            if file.exists() and not file.is_file():  # opening a pipe would never return
                raise ToolError(f"Cannot read {_quoted(path)}: it is not a file.")
            with file.open(encoding="utf-8", newline="") as text:
                left = offset
                while left and (skipped := text.read(min(left, MAX_CHARACTERS))):
                    left -= len(skipped)
                content = text.read(MAX_CHARACTERS)
                return content + (f"\n[Cut here. Go on with offset={offset + len(content)}.]" if text.read(1) else "")

    def list_files(path: Inside = ".") -> list[str]:
        """List a folder of the workspace. The names of folders end with a slash."""
        with _explained("list", path):
            folder = _locate(root, path)
            entries = sorted(entry for entry in folder.iterdir() if _real(entry).is_relative_to(root))
            names = [shorten(str(e.relative_to(root)), 4096) + "/" * e.is_dir() for e in entries[:MAX_ENTRIES]]
        return names + [f"[And {len(entries) - MAX_ENTRIES:,} more.]"] * (len(entries) > MAX_ENTRIES)

    def write_file(path: Inside, content: str) -> str:
        """Write a UTF-8 text file in the workspace, replacing it if it exists."""
        with _explained("write", path):
            file = _locate(root, path)
            if file.exists() and not file.is_file():
                raise ToolError(f"Cannot write {_quoted(path)}: it is not a file.")
            _replace(file, content.encode())
        return f"Wrote {len(content.encode()):,} bytes to {file.relative_to(root)}."

    toolbox.add(tool_from_function(read_file, None, {"idempotent": True}))
    toolbox.add(tool_from_function(list_files, None, {"idempotent": True}))
    toolbox.add(tool_from_function(write_file, None, {"confirm": True}))


def _locate(root: Path, path: str) -> Path:
    if not root.is_dir():
        raise ToolError("WORKYARD_WORKSPACE names no folder on this worker.", code="INVALID_CONFIGURATION")
    if "\0" in path:
        raise ToolError(f"{_quoted(path)} is not a path.", code="INVALID_ARGUMENTS")
    found = _real(root / path)
    # At a loop of links `realpath` stops following them, so what it returns may still lead elsewhere.
    if not found.is_relative_to(root) or _real(found) != found:
        raise ToolError(f"{_quoted(path)} is outside the workspace.", code="PATH_OUTSIDE_WORKSPACE")
    return found


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _replace(file: Path, data: bytes) -> None:
    """A reader, or a crash, finds the old file or the new one and never half of it."""
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".workyard-{secrets.token_hex(8)}")
    try:
        draft.write_bytes(data)
        with suppress(FileNotFoundError):
            shutil.copymode(file, draft)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _explained(verb: str, path: str) -> Iterator[None]:
    """Errors name the path as it was given, and not where the workspace is."""
    try:
        yield
    except UnicodeDecodeError:
        raise ToolError(f"Cannot {verb} {_quoted(path)}: it is not UTF-8 text.") from None
    except OSError as error:
        code = "FILE_SYSTEM_FULL" if error.errno in (errno.ENOSPC, errno.EDQUOT) else None
        raise ToolError(f"Cannot {verb} {_quoted(path)}: {error.strerror}.", code=code) from None


def _quoted(path: str) -> str:
    return shorten(repr(path), 200)
