"""What happens after a phase raises: a pure decision from the error's class and the step's counts."""

import errno
from dataclasses import dataclass, replace
from typing import Literal

from workyard.schemas.errors import PhaseError, TransientError, WorkyardError
from workyard.schemas.jobs import JobError
from workyard.schemas.retries import Retry
from workyard.schemas.settings import Settings
from workyard.schemas.values import shorten
from workyard.toolbox.exits import describe, message_of

MAX_MESSAGE = 4000


@dataclass(frozen=True)
class RetryDecision:
    error: JobError
    action: Literal["retry", "rollback", "fail"]
    after: float = 0


def classify(error: BaseException) -> JobError:
    error = vars(error).get("stands_for", error)
    if isinstance(error, WorkyardError):
        code, message = error.code, message_of(error)
    else:
        full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        code, message = "FILE_SYSTEM_FULL" if full else "UNEXPECTED_ERROR", describe(error)
    category = error.category if isinstance(error, PhaseError) else "fatal"
    return JobError(code=shorten(str(code), 100), message=shorten(message, MAX_MESSAGE), category=category)


def default_policy(settings: Settings) -> Retry:
    return Retry(
        settings.max_retries + 1, backoff=settings.first_backoff, max_backoff=settings.max_backoff, on=TransientError
    )


def policy_for_calls(policy: Retry | None, settings: Settings) -> Retry:
    """What retries a tool's transient errors inside the call, for a function with this policy."""
    if policy and policy.covers(TransientError("")):
        return replace(policy, on=TransientError)
    return replace(default_policy(settings), never=policy.never if policy else ())


def decide_retry(
    error: BaseException, policy: Retry | None, *, retries: int, rollbacks: int, settings: Settings
) -> RetryDecision:
    """A policy speaks only for the errors that it names. The others are handled by their class."""
    fault = classify(error)
    if (isinstance(error, PhaseError) and error.exhausted) or (policy and policy.forbids(error)):
        return RetryDecision(fault, "fail")
    for rule in (policy, default_policy(settings)):
        if rule and rule.covers(error):
            again = retries + 1 < rule.attempts
            return RetryDecision(fault, "retry", rule.pause(error, retries)) if again else RetryDecision(fault, "fail")
    if fault.category == "recoverable" and rollbacks < settings.max_rollbacks:
        return RetryDecision(fault, "rollback")
    return RetryDecision(fault, "fail")
