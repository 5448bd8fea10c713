"""What happens after a phase raises: a pure decision from the error's class and the step's counts."""

import errno
import random
from dataclasses import dataclass
from typing import Literal

from workyard.schemas.errors import PhaseError, TransientError, WorkyardError
from workyard.schemas.jobs import JobError
from workyard.schemas.settings import Settings
from workyard.schemas.values import is_seconds, shorten
from workyard.toolbox.exits import describe, message_of

MAX_MESSAGE = 4000


@dataclass(frozen=True)
class RetryDecision:
    error: JobError
    action: Literal["retry", "rollback", "fail"]
    after: float = 0


def classify(error: BaseException) -> JobError:
    if isinstance(error, WorkyardError):
        code, message = error.code, message_of(error)
    else:
        full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        code, message = "FILE_SYSTEM_FULL" if full else "UNEXPECTED_ERROR", describe(error)
    category = error.category if isinstance(error, PhaseError) else "fatal"
    return JobError(code=shorten(str(code), 100), message=shorten(message, MAX_MESSAGE), category=category)


def backoff(retries: int, settings: Settings) -> float:
    """Doubles each time. The jitter keeps jobs that failed together from coming back together."""
    return min(settings.max_backoff, settings.first_backoff * 2.0 ** min(retries, 64) * random.uniform(1, 1.5))


def decide_retry(error: BaseException, *, retries: int, rollbacks: int, settings: Settings) -> RetryDecision:
    fault = classify(error)
    if isinstance(error, TransientError) and retries < settings.max_retries:
        asked = error.retry_after if error.retry_after and is_seconds(error.retry_after) else 0
        return RetryDecision(fault, "retry", max(asked, backoff(retries, settings)))
    if fault.category == "recoverable" and rollbacks < settings.max_rollbacks:
        return RetryDecision(fault, "rollback")
    return RetryDecision(fault, "fail")
