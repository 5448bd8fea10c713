"""Turns a command's TEXT, files and flags into one input per job."""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workyard.cli import diagram
from workyard.cli.files import attachment
from workyard.schemas.catalog import KindInfo
from workyard.schemas.errors import InvalidInput, LimitExceeded, WorkyardError
from workyard.workers.kinds.diagram.readers.files import decode

MAX_FILE_BYTES = 64 * 1024 * 1024


@dataclass(frozen=True)
class Request:
    """One job to start, or the reason why it cannot be. `source` is its `-f` argument."""

    source: str | None
    input: dict[str, Any] | WorkyardError


def parse_json(text: str, what: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{what} is not JSON: {error}.") from None


def parse_object(text: str | None, flag: str) -> dict[str, Any]:
    value = {} if text is None else parse_json(text, flag)
    if not isinstance(value, dict):
        raise InvalidInput(f'{flag} must be a JSON object, such as \'{{"name": "value"}}\'.')
    return value


def shared_fields(input_json: str | None, attach: list[str] | None, **flags: str | bool | None) -> dict[str, Any]:
    fields = parse_object(input_json, "--input") | {name: value for name, value in flags.items() if value}
    if attach:
        fields["attachments"] = [attachment(path, _read(path)) for path in attach]
    return fields


def requests(kind: KindInfo, text: str | None, files: list[str] | None, fields: dict[str, Any]) -> Iterator[Request]:
    if text is not None and files:
        raise InvalidInput("Give TEXT or -f, not both.")
    if not files:
        yield Request(None, fields if text is None else _with_text(kind, text, fields))
    for source in files or ():
        try:
            inputs = _from_file(kind, source, fields)
        except WorkyardError as error:
            yield Request(source, error)
        else:
            yield from (Request(source, job_input) for job_input in inputs)


def _from_file(kind: KindInfo, source: str, fields: dict[str, Any]) -> list[dict[str, Any]]:
    data = _read(source)
    if diagram.is_builtin(kind):
        return diagram.inputs_from_file(data, source, fields)
    text = decode(data, source=source)
    if kind.text_field is None:
        return [fields | parse_object(text, source)]
    return [_with_text(kind, text, fields)]


def _with_text(kind: KindInfo, text: str, fields: dict[str, Any]) -> dict[str, Any]:
    if kind.text_field is None:
        names = ", ".join(kind.input_schema.get("properties", ())) or "none"
        raise InvalidInput(f'"{kind.name}" takes no TEXT. Give its fields ({names}) with --input.')
    return fields | {kind.text_field: text}


def _read(source: str) -> bytes:
    try:
        if source == "-":
            data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
        else:
            with Path(source).open("rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InvalidInput(f"{source}: {error.strerror}.", code="UNREADABLE_FILE") from None
    if len(data) > MAX_FILE_BYTES:
        raise LimitExceeded(f"{source} is over {MAX_FILE_BYTES:,} bytes.")
    if not data.strip():
        raise InvalidInput(f"{'Standard input' if source == '-' else source} is empty.")
    return data
