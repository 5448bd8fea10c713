"""The scripts of callbacks' deliveries."""
# mypy: disable-error-code="empty-body"

from workyard.store.scripts import Runs, script


@script
def claim_webhooks(runner: Runs, /, *, batch: int, lease: int) -> list[str] | None: ...


@script
def settle_webhook(runner: Runs, /, *, delivery: str, outcome: str, pause: int) -> None: ...
