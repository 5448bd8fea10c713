"""A retry policy, for a tool, a phase, a function or a whole workflow."""

import random
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

from workyard.schemas.errors import DefinitionError, TransientError, WorkyardError
from workyard.schemas.values import is_seconds

Classes: TypeAlias = type[BaseException] | Iterable[type[BaseException]]


@dataclass(frozen=True)
class Retry:
    """Run at most `attempts` times in all. The first pause is `backoff` seconds, and each next one twice as long.

    An error is retried if it is of a class in `on` and of none in `never`. Workyard's own errors other than
    `TransientError` are retried only if `on` names one of them.
    """

    attempts: int = 3
    _: KW_ONLY
    backoff: float = 1
    max_backoff: float | None = None
    """By default 30 seconds, or `backoff` if that is longer."""
    on: Classes = Exception
    never: Classes = ()

    def __post_init__(self) -> None:
        if not isinstance(self.attempts, int) or isinstance(self.attempts, bool) or self.attempts < 1:
            raise DefinitionError(f"Retry's attempts must be a whole number above 0, not {self.attempts!r}.")
        if not is_seconds(self.backoff) or not (self.max_backoff is None or is_seconds(self.max_backoff)):
            raise DefinitionError("Retry's backoff and max_backoff must be numbers of seconds.")
        for name in ("on", "never"):
            given = getattr(self, name)
            classes = tuple(given) if isinstance(given, Iterable) else (given,)
            if not all(isinstance(item, type) and issubclass(item, BaseException) for item in classes):
                raise DefinitionError(f"Retry's `{name}` takes exception classes, not {given!r}.")
            object.__setattr__(self, name, classes)

    def forbids(self, error: BaseException) -> bool:
        never: Any = self.never
        return any(issubclass(kind, never) for kind in _classes_of(error))

    def covers(self, error: BaseException) -> bool:
        on: Any = self.on
        own = tuple(kind for kind in on if issubclass(kind, WorkyardError))
        return not self.forbids(error) and any(
            issubclass(kind, own if issubclass(kind, WorkyardError) and not issubclass(kind, TransientError) else on)
            for kind in _classes_of(error)
        )

    def pause(self, error: BaseException, retries: int) -> float:
        """Seconds before the next attempt. The jitter keeps jobs that failed together from coming back together."""
        longest = max(30, self.backoff) if self.max_backoff is None else self.max_backoff
        asked = error.retry_after if isinstance(error, TransientError) and is_seconds(error.retry_after) else 0
        return max(asked or 0, min(longest, self.backoff * 2.0 ** min(retries, 64) * random.uniform(1, 1.5)))


def check_retry(policy: object, what: str) -> None:
    if policy is not None and not isinstance(policy, Retry):
        raise DefinitionError(
            f"The retry of {what} must be a workyard.Retry, such as Retry(attempts=5), not {policy!r}."
        )


def _classes_of(error: BaseException) -> list[type[BaseException]]:
    return [type(error), *filter(None, [getattr(error, "raised", None) if isinstance(error, WorkyardError) else None])]
