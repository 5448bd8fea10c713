"""The scripts of tokens, logins and the audit log."""
# mypy: disable-error-code="empty-body"

from workyard.store.scripts import Runs, script


@script
def put_token(runner: Runs, /, *, name: str, token: str, new: bool = False) -> bool: ...


@script
def log_in(runner: Runs, /, *, digest: str, login: str, seconds: int) -> None: ...


@script
def record_action(runner: Runs, /, *, action: str, kept: int) -> None: ...
