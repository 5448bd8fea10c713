"""What a provider's exception means for the job."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from workyard.schemas.errors import FatalError, PhaseError, TransientError
from workyard.schemas.values import is_seconds, shorten

MAX_DETAIL = 500


def status_of(error: Exception) -> int | None:
    status = getattr(error, "status_code", None)
    return status if isinstance(status, int) else None


def as_phase_error(error: Exception, model: str, secrets: list[str]) -> PhaseError:
    from langchain_core.exceptions import ContextOverflowError, ModelConnectionError, ModelTimeoutError

    status, detail = status_of(error), _detail(error, secrets)
    answered = f'The model "{model}" answered HTTP {status}: {detail}.'
    if status in (401, 403):
        # The detail is left out, since providers quote part of the key in it.
        message = f'The model "{model}" refused the key (HTTP {status}). Check WORKYARD_MODEL_API_KEY on the workers.'
        return FatalError(message, code="AUTHENTICATION_FAILURE")
    if isinstance(error, ContextOverflowError):
        return FatalError(f"{answered} Lower WORKYARD_MODEL_CONTEXT_TOKENS.", code="CONTEXT_TOO_LONG")
    if status and (status in (408, 429) or status >= 500):
        wait = retry_after(getattr(getattr(error, "response", None), "headers", {}))
        return TransientError(answered, code="RATE_LIMIT_EXCEEDED" if status == 429 else None, retry_after=wait)
    if status:
        advice = " Check the model's name and WORKYARD_MODEL_BASE_URL." if status == 404 else ""
        return FatalError(answered + advice, code="MODEL_REQUEST_REFUSED")
    if isinstance(error, ModelTimeoutError | TimeoutError):
        message = f'The model "{model}" did not answer in time (WORKYARD_MODEL_TIMEOUT).'
        return TransientError(message, code="NETWORK_ERROR")
    if isinstance(error, ModelConnectionError | ConnectionError):
        message = f'Cannot reach the model "{model}": {detail}. Check its server and WORKYARD_MODEL_BASE_URL.'
        return TransientError(message, code="NETWORK_ERROR")
    return TransientError(f'The server of the model "{model}" sent no chat reply: {detail}.')


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The header holds seconds or a date."""
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return float(value) if is_seconds(float(value)) else None
    with suppress(ValueError, TypeError):
        return max(0, (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds())
    return None


def _detail(error: Exception, secrets: list[str]) -> str:
    body = getattr(error, "body", None)
    text = str(body.get("message") or body if isinstance(body, dict) else error)
    for secret in secrets:
        text = text.replace(secret, "***")
    return shorten(" ".join(text.split()), MAX_DETAIL).rstrip(".")
