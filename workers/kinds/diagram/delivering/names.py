"""What a diagram's files are called."""

import re
import unicodedata

from workyard.workers.kinds.diagram.manifests.manifest import Manifest

# At up to 4 bytes each, these leave room for a suffix and a timestamp in a file system's 255.
_LONGEST = 50
_EXTENSION = re.compile(r"(?i)(?:\.(?:drawio|svg|png|xml))+$")
_CAMEL_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")


def kebab_case(text: str) -> str:
    """Letters and digits of any script stay. All else, such as a slash or a dot, only parts words."""
    lower = unicodedata.normalize("NFKC", text[:1000]).lower().replace("'", "").replace("’", "")
    name = "-".join("".join(c if unicodedata.category(c)[0] in "LNM" else " " for c in lower).split())
    return name if len(name) <= _LONGEST else name[: _LONGEST + 1].rpartition("-")[0] or name[:_LONGEST]


def base_name(given: str | None, manifest: Manifest) -> str:
    chosen = _CAMEL_HUMP.sub(" ", _EXTENSION.sub("", given or ""))
    first_labels = " ".join([node.label for node in manifest.nodes if node.label][:3])
    return next(filter(None, map(kebab_case, (chosen, manifest.title, first_labels))), "diagram")


def page_name(base: str, page: str) -> str:
    """With "_", a further page sorts after the first, and cannot take the name of another diagram."""
    name = f"{base}_{kebab_case(page) or 'page'}"
    return name.encode()[: 4 * _LONGEST + 8].decode(errors="ignore")
