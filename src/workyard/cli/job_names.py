"""How a command names a job."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from workyard.managers import GeneralManager

BY_KEY = "key:"


def resolve(manager: "GeneralManager", name: str) -> str:
    """The id of the job with this id, this start of an id, or `key:` and its idempotency key."""
    return manager.find(name.removeprefix(BY_KEY)).id if name.startswith(BY_KEY) else manager.resolve(name)
