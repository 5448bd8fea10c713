"""Checks on users' values before they are stored: JSON, names and sizes."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pydantic_core import to_json, to_jsonable_python

from workyard.schemas.catalog import NAME_PATTERN
from workyard.schemas.errors import DefinitionError, InvalidInput, LimitExceeded
from workyard.schemas.settings import Settings

MAX_SECONDS = 10 * 365 * 24 * 60 * 60
MAX_EVENT_TEXT = 16_000
SHOWN_IN_EVENTS = 4000
_ENCODERS = [json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), sort_keys=sort) for sort in (False, True)]
_ARTIFACT_PART = re.compile(r"[^\x00-\x1f\x7f\\/\ud800-\udfff]+")


def dump(value: Any, *, sort_keys: bool = False) -> str:
    """JSON to store or compare. It may have `Infinity` and `NaN`, which other programs' parsers refuse."""
    return _ENCODERS[sort_keys].encode(value)


def strict_json(value: Any, what: str, settings: Settings) -> str:
    """Serialise a value that must come back the same, or refuse it by cause."""
    check_depth(value, what, settings)
    try:
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
        text.encode()
    except UnicodeEncodeError:
        raise InvalidInput(f"{what} holds text that is not valid Unicode.") from None
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"{what} is not JSON: {error}.") from None
    return text


def lenient_json(value: Any) -> str:
    """Serialise anything for a person to read, with long text cut. A log line must never fail its job."""
    return to_json(_readable(value, 16, ()), inf_nan_mode="strings").decode()


def _readable(value: Any, depth: int, within: tuple[int, ...]) -> Any:
    if value is None or type(value) in (bool, float) or _is_short_ascii(value):
        return value
    if id(value) in within:
        return "…"
    with suppress(Exception):  # any method of a user's object may raise
        if isinstance(value, str):
            return shorten(value, MAX_EVENT_TEXT)
        if type(value) is int:  # Python parses no more than 4,300 digits
            return value if value.bit_length() < 14_000 else f"<int of {value.bit_length():,} bits>"
        if not isinstance(value, dict | list | tuple | set | frozenset):
            return _readable(to_jsonable_python(value, bytes_mode="base64", fallback=_text), depth, within)
        if not depth:
            return "…"
        within = (*within, id(value))
        if isinstance(value, dict):
            return {
                k if _is_short_ascii(k) else shorten(_text(k, str), 200): _readable(v, depth - 1, within)
                for k, v in value.items()
            }
        return [_readable(item, depth - 1, within) for item in value]
    return _text(value)


def _is_short_ascii(value: Any) -> bool:
    return type(value) is str and len(value) <= 200 and value.isascii()


def _text(value: Any, show: Callable[[Any], str] = repr) -> str:
    try:
        return shorten(show(value), MAX_EVENT_TEXT)
    except Exception:
        return f"<{type(value).__name__}>"


def shown_in_event(value: Any) -> Any:
    """A JSON value, or the beginning of its text if it is long."""
    text = value if isinstance(value, str) else dump(value)
    return value if len(text) <= SHOWN_IN_EVENTS else shorten(text, SHOWN_IN_EVENTS)


def shorten(text: str, length: int) -> str:
    """Cut with a mark, and replace what UTF-8 cannot hold."""
    return (text if len(text) <= length else text[: length - 1] + "…").encode(errors="replace").decode()


def check_depth(value: Any, what: str, settings: Settings) -> None:
    level = [value]
    for _ in range(settings.max_json_depth + 1):
        containers = {id(item): item for item in level if isinstance(item, dict | list | tuple)}.values()
        if not containers:
            return
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
    raise LimitExceeded(f"{what} is nested more than {settings.max_json_depth} deep (WORKYARD_MAX_JSON_DEPTH).")


def check_size(size: int, what: str, settings: Settings, setting: str) -> None:
    limit = getattr(settings, setting)
    if size > limit:
        raise LimitExceeded(f"{what} is {size:,} bytes, over the limit of {limit:,} (WORKYARD_{setting.upper()}).")


def is_secret(field: str, schema: dict[str, Any]) -> bool:
    """Whether a JSON Schema says that the field, or a part of it, is a password."""
    return '"format":"password"' in dump(schema.get("properties", {}).get(field))


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


def is_seconds(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= MAX_SECONDS


def check_seconds(value: object, what: str) -> None:
    if value is not None and not is_seconds(value):
        raise InvalidInput(f"{what} must be a number of seconds from 0 to ten years, not {value!r}.")


def check_defined_seconds(value: object, what: str) -> None:
    if value is not None and not (is_seconds(value) and value):
        raise DefinitionError(f"{what} must be a number of seconds above 0, not {value!r}.")


def check_defined_name(name: object, what: str) -> None:
    if not isinstance(name, str) or not re.fullmatch(NAME_PATTERN, name):
        raise DefinitionError(
            f"{name!r} cannot name a {what}. Use up to 64 letters, digits, _ and -, beginning with a letter."
        )


def check_artifact_name(name: str) -> None:
    """A name is a relative path, so that a client can write it without leaving its folder."""
    parts = name.split("/")
    if len(name) > 512 or any(
        part in (".", "..") or not _ARTIFACT_PART.fullmatch(part) or len(part.encode()) > 230 for part in parts
    ):
        raise InvalidInput(f"{name!r} cannot name an artifact. Use a short relative path such as 'report/page-1.md'.")
