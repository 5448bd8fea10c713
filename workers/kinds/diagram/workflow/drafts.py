"""A job's work in progress. Drafts are artifacts, so they outlive a killed process and stay out of the state."""

from typing import TYPE_CHECKING

from pydantic import TypeAdapter

from workyard.schemas.errors import NotFound
from workyard.workers.kinds.diagram.readers.reading import Reading

if TYPE_CHECKING:
    from workyard.orchestrator.execution.context import Context

REQUESTED = "drafts/requested.json"
"""What the rules found in the request."""

_READING = TypeAdapter(Reading)


def manifest_path(visit: int) -> str:
    return f"drafts/manifest-{visit}.json"


def plainer_manifest_path(visit: int) -> str:
    return f"drafts/drawing-{visit}.json"


def svg_path(visit: int) -> str:
    return f"drafts/drawing-{visit}.drawio.svg"


def page_path(index: int) -> str:
    """The drawing of one of a reading's further `pages`."""
    return f"drafts/page-{index + 2}.drawio.svg"


class Drafts:
    def __init__(self, ctx: "Context") -> None:
        self._ctx = ctx

    def save(self, path: str, draft: Reading | bytes) -> None:
        data = draft if isinstance(draft, bytes) else _READING.dump_json(draft)
        self._ctx.save_artifact(path, data, draft=True)

    def reading(self, path: str) -> Reading:
        return _READING.validate_json(self._ctx.load_artifact(path))

    def svg(self, path: str) -> bytes:
        return self._ctx.load_artifact(path)

    def has(self, path: str) -> bool:
        try:
            self._ctx.load_artifact(path)
        except NotFound:
            return False
        return True
