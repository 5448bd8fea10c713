"""Turn text or a file into a `Manifest`. Names load on first use, so that the command line starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from workyard.workers.kinds.diagram.readers.files import decode
    from workyard.workers.kinds.diagram.readers.formats import read
    from workyard.workers.kinds.diagram.readers.reading import Limits, Reading
    from workyard.workers.kinds.diagram.readers.saved import to_markdown

__all__ = ["Limits", "Reading", "decode", "read", "to_markdown"]

_MODULES = {
    "decode": "files",
    "read": "formats",
    "Limits": "reading",
    "Reading": "reading",
    "to_markdown": "saved",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
