"""The documented way to read and draw a diagram with no job: `from workyard.workers.diagram import forge, readers`."""

from workyard.workers.kinds.diagram import forge, readers

__all__ = ["forge", "readers"]
