"""The scripts behind a Celery task's rate limit and time limit."""
# mypy: disable-error-code="empty-body"

from workyard.store.scripts import Runs, script


@script
def throttle(runner: Runs, /, *, field: str, entry: str, tool: str, calls: int, period: int) -> dict[str, int]: ...


@script
def limit_time(runner: Runs, /, *, limit: int) -> dict[str, int]: ...
