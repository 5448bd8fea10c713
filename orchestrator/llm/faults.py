"""What a provider's exception, or its reason for ending a reply, means for the job."""

import re
from typing import TYPE_CHECKING

from workyard.schemas.errors import FatalError, PhaseError, TransientError
from workyard.schemas.retry_after import retry_after
from workyard.schemas.values import shorten

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage

MAX_DETAIL = 500
# What LangChain does not classify: the codes of OpenAI and llama.cpp, and the words of vLLM and Gemini.
_OVERFLOW = re.compile(r"context_length_exceeded|exceed_context_size_error|maximum context length")
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key not valid")


def unfinished(reply: "AIMessage", model: str, *, budget_spent: str | None) -> PhaseError | None:
    """The error for a reply that is not the whole of an answer."""
    reason, refusal = reply.response_metadata.get("normalized_finish_reason"), reply.additional_kwargs.get("refusal")
    if refusal or reason in ("refusal", "content_filter"):
        why = refusal or f"it stopped with {reply.response_metadata.get('finish_reason')}"
        message = f'The model "{model}" would not answer: {shorten(str(why), MAX_DETAIL).rstrip(".")}.'
        return FatalError(message, code="MODEL_REFUSED")
    if reason == "error":
        message = f'The model "{model}" gave up on its reply ({reply.response_metadata.get("finish_reason")}).'
        return TransientError(message)
    if reason == "context_exceeded":
        message = f'The reply of the model "{model}" filled its window. Lower WORKYARD_MODEL_CONTEXT_TOKENS.'
        return FatalError(message, code="CONTEXT_TOO_LONG")
    if reason != "length":
        return None
    if budget_spent:
        message = f'The job\'s {budget_spent} ran out in the middle of a reply of the model "{model}".'
        return FatalError(
            message, code="COST_BUDGET_EXCEEDED" if budget_spent == "max_cost" else "TOKEN_BUDGET_EXCEEDED"
        )
    if reply.tool_calls or reply.invalid_tool_calls:
        message = f'The model "{model}" reached its limit on a reply while it wrote a tool call. No call was made.'
        return FatalError(message, code="TOOL_CALL_CUT_OFF")
    message = f'The model "{model}" reached its limit on a reply before it had finished. Ask for less at a time.'
    return FatalError(message, code="MODEL_REPLY_CUT_OFF")


def status_of(error: Exception) -> int | None:
    """Google's client calls it `code`, and LangChain raises its own error from that one."""
    found = (getattr(one, name, None) for one in (error, error.__cause__) for name in ("status_code", "code"))
    return next((status for status in found if isinstance(status, int) and 400 <= status < 600), None)


def as_phase_error(error: Exception, model: str, secrets: list[str]) -> PhaseError:
    from langchain_core.exceptions import ContextOverflowError, ModelConnectionError, ModelError, ModelTimeoutError

    status, detail = status_of(error), _detail(error, secrets)
    answered = f'The model "{model}" answered HTTP {status}: {detail}.'
    said = f"{getattr(error, 'code', '')} {getattr(error, 'type', '')} {error}"
    if status in (401, 403) or (status == 400 and _BAD_KEY.search(said)):
        # The detail is left out, since providers quote part of the key in it.
        message = f'The model "{model}" refused the key (HTTP {status}). Check WORKYARD_MODEL_API_KEY on the workers.'
        return FatalError(message, code="AUTHENTICATION_FAILURE")
    if isinstance(error, ContextOverflowError) or (status in (400, 413) and _OVERFLOW.search(said)):
        return FatalError(f"{answered} Lower WORKYARD_MODEL_CONTEXT_TOKENS.", code="CONTEXT_TOO_LONG")
    if status == 402 or "insufficient_quota" in said:
        return FatalError(f"{answered} Waiting will not help: check the account's billing.", code="QUOTA_EXCEEDED")
    if status and (status in (408, 429) or status >= 500):
        response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
        wait = retry_after(getattr(response, "headers", {}))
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
    if isinstance(error, ModelError) and not error.is_retryable:
        return FatalError(f'The model "{model}" refused the request: {detail}.', code="MODEL_REQUEST_REFUSED")
    return TransientError(f'The server of the model "{model}" sent no chat reply: {detail}.')


def _detail(error: Exception, secrets: list[str]) -> str:
    body = getattr(error, "body", None)
    text = str(body.get("message") or body if isinstance(body, dict) else error)
    for secret in secrets:
        text = text.replace(secret, "***")
    return shorten(" ".join(text.split()), MAX_DETAIL).rstrip(".")
