"""When two requests count as the same."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable

from workyard.workers.kinds.diagram.readers.files import normalize

_SPACES_AFTER_INDENTATION = re.compile(r"(?<=\S) {2,}")


def digest(data: bytes | str) -> str:
    return hashlib.sha256(data.encode() if isinstance(data, str) else data).hexdigest()


def text_hash(text: str) -> str:
    """Line breaks and indentation stay, since they carry meaning in diagram syntax."""
    return digest(_SPACES_AFTER_INDENTATION.sub(" ", unicodedata.normalize("NFC", normalize(text)).strip()))


def input_hash(text: str, attachment_hashes: Iterable[str]) -> str:
    return digest(f"{text_hash(text)}|{'|'.join(sorted(attachment_hashes))}")
