"""A built-in kind's own check of an input, which runs in the producer before the job is queued."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from workyard.orchestrator.definitions.catalog import Catalog
from workyard.schemas.catalog import KindInfo
from workyard.schemas.settings import Settings


@dataclass(frozen=True)
class Accepted:
    """What a hook says of an input that it does not refuse."""

    reuse_key: str | None = None
    """While a job with this key is unfinished, or completed and kept, that job is returned instead of a new one."""
    fresh: bool = False
    title: str | None = None
    thread: str | None = None
    """Jobs of one thread run one at a time, in order."""
    label: str | None = None
    """Of the first step, as `Goto` gives one to the others."""


StartHook: TypeAlias = Callable[[dict[str, Any], KindInfo, Catalog, Settings], Accepted]
StartHooks: TypeAlias = Mapping[str, StartHook]
"""By the name that the catalog has for each. A name from Redis only picks among these, and never imports code."""
