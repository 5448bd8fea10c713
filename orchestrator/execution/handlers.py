"""The calls that a function's `except` and `finally` blocks make, any of which may undo an earlier call."""

import sys

_ACTS = ("tool ", "once ", "start ", "map ")


def causes_of(error: BaseException) -> list[BaseException]:
    """The error itself, and those that it was raised from or during, nearest first."""
    causes: list[BaseException] = []
    cause: BaseException | None = error
    while cause is not None and not any(cause is seen for seen in causes):
        causes.append(cause)
        cause = cause.__cause__ or cause.__context__
    return causes


class HandlerCalls:
    def __init__(self) -> None:
        self._has_acted = False
        self._made: list[tuple[BaseException | None, str]] = []

    def add(self, operation: str, *, in_handler: bool) -> None:
        if operation.startswith(_ACTS):
            if in_handler and self._has_acted:
                self._made.append((sys.exception(), operation))
            self._has_acted |= not in_handler

    def made_for(self, failure: BaseException) -> str | None:
        """The first call that was made because of this error. Another attempt would build on what that has undone."""
        causes = causes_of(failure)
        return next((operation for error, operation in self._made if any(error is cause for cause in causes)), None)
