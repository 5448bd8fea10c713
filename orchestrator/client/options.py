"""Checks the options of a start: labels, headers, keys and callback URLs."""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from workyard.schemas.errors import InvalidInput, LimitExceeded
from workyard.schemas.settings import Settings
from workyard.schemas.values import shorten, strict_json

MAX_LABELS = 32
MAX_TEXT = 256
MAX_HEADER_BYTES = 8192


def label_keys(labels: Mapping[str, str]) -> list[str]:
    if not isinstance(labels, Mapping):
        raise InvalidInput("labels must map names to text.")
    if len(labels) > MAX_LABELS:
        raise LimitExceeded(f"A job may have {MAX_LABELS} labels, not {len(labels)}.")
    for name, value in labels.items():
        check_text(name, "A label's name")
        check_text(value, f"The label {name!r}", may_be_empty=True)
        if ":" in name:
            raise InvalidInput(f"A label's name may not hold a colon, as {name!r} does.")
    return [f"label:{name}:{value}" for name, value in sorted(labels.items())]


def checked_headers(headers: Mapping[str, str], settings: Settings) -> str:
    """The headers as JSON."""
    if not isinstance(headers, Mapping):
        raise InvalidInput(f"Headers map text to text, and cannot be a {type(headers).__name__}.")
    if wrong := [name for name, value in headers.items() if not (isinstance(name, str) and isinstance(value, str))]:
        raise InvalidInput(f"Headers map text to text, which the header {shorten(repr(wrong[0]), 60)} does not.")
    text = strict_json(dict(headers), "A header", settings)
    if (size := len(text.encode())) > MAX_HEADER_BYTES:
        raise LimitExceeded(f"A job's headers are {size:,} bytes, over the limit of {MAX_HEADER_BYTES:,}.")
    return text


def check_callback_url(url: str, settings: Settings) -> None:
    """An entry of WORKYARD_CALLBACK_HOSTS is a host, or a host and a port."""
    try:
        parts = urlsplit(url)
        names = {parts.hostname, f"{parts.hostname}:{parts.port or (443 if parts.scheme == 'https' else 80)}"}
    except (ValueError, TypeError, AttributeError):
        raise InvalidInput("callback_url is not a URL.") from None
    plain = url.isascii() and url.isprintable() and len(url) <= 2000 and not {" ", "\\"} & set(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc or not plain:
        raise InvalidInput("callback_url must be an http or https URL in ASCII, without credentials.")
    if not names & {host.lower() for host in settings.callback_hosts}:
        raise InvalidInput(f'The host "{parts.hostname}" of callback_url is not in WORKYARD_CALLBACK_HOSTS.')
    if settings.callback_secret is None:
        raise InvalidInput("callback_url needs WORKYARD_CALLBACK_SECRET to be set, to sign what is sent.")


def check_signal_name(name: object) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"[\w][\w.:-]{0,127}", name):
        raise InvalidInput(f"{shorten(repr(name), 80)} cannot name a signal. Use up to 128 letters, digits and _ . : -")


def check_text(value: object, what: str, *, may_be_empty: bool = False) -> None:
    if not isinstance(value, str) or not (value or may_be_empty) or shorten(value, MAX_TEXT) != value:
        raise InvalidInput(f"{what} must be text of {0 if may_be_empty else 1} to {MAX_TEXT} characters.")
