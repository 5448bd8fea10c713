"""Database connections around steps and tool calls, as Django keeps them around requests."""

from collections.abc import Iterator
from typing import Any

from django.db import connections

from workyard.orchestrator.execution.current import guarding_calls
from workyard.schemas.errors import FatalError
from workyard.schemas.middleware import Middleware


def close_stale() -> None:
    for connection in connections.all(initialized_only=True):
        if not connection.in_atomic_block:  # as under a TestCase
            connection.close_if_unusable_or_obsolete()


def _refuse_inside_atomic() -> None:
    for connection in connections.all(initialized_only=True):
        # A TestCase's own blocks are marked, which is how Django checks `durable=True`.
        if any(not getattr(block, "_from_testcase", False) for block in connection.atomic_blocks):
            raise FatalError(
                f'A call of ctx cannot be made inside transaction.atomic() (database "{connection.alias}"). '
                "If the job parked or failed, the transaction would roll back while its calls stayed recorded as done. "
                "Move the call out of the block, or the block into a tool.",
                code="CALL_INSIDE_ATOMIC",
            )


class DatabaseConnections(Middleware):
    def around_step(self, ctx: Any) -> Iterator[None]:
        with guarding_calls(_refuse_inside_atomic):
            yield from self._fresh()

    def around_call(self, ctx: Any, tool: str, args: dict[str, Any]) -> Iterator[None]:
        """A tool may run in a thread of its own, and so have connections of its own."""
        yield from self._fresh()

    def _fresh(self) -> Iterator[None]:
        close_stale()
        try:
            yield
        finally:
            close_stale()
