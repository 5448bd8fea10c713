"""The script behind a model's fleet-wide limits and a job's `max_cost`."""
# mypy: disable-error-code="empty-body"

from typing import Any

from workyard.store.scripts import Runs, script


@script
def begin_call(
    runner: Runs,
    /,
    *,
    model: str,
    call: str,
    has_fallback: bool,
    prompt: int,
    calls: int | None = None,
    calls_period: int | None = None,
    tokens: int | None = None,
    tokens_period: int | None = None,
    least: int | None = None,
    most: int | None = None,
) -> dict[str, Any]: ...
