"""How long an HTTP server asks its client to wait."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from workyard.schemas.values import is_seconds


def retry_after(headers: Mapping[str, str]) -> float | None:
    """In seconds. `Retry-After` holds seconds or a date, and OpenAI adds a header in milliseconds."""
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(ValueError):
            if is_seconds(seconds := float(headers.get(name, "")) / per_second):
                return seconds
    with suppress(ValueError, TypeError):
        return max(0, (parsedate_to_datetime(headers.get("retry-after", "")) - datetime.now(UTC)).total_seconds())
    return None
