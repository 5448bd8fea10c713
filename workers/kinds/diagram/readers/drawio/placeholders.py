"""draw.io's `%placeholders%`, which a label fills in from the data of its shape and of what is around that."""

import re

from workyard.workers.kinds.diagram.readers.origin import excerpt
from workyard.workers.kinds.diagram.readers.reading import Draft

_PLACEHOLDER = re.compile(r"""(%?)%(date\{[^{}]*+\}|[^%{}"'=;]++)%""")
_PAGE_SUM = re.compile(r"(pagenumber|pagecount)\s*([+-])\s*(\d{1,6})")
# The same input must give the same drawing, and lengths change with the layout.
_CHANGING = re.compile(r"date(?:\{.*)?|time|timestamp|filename|length|(?:length|width|height)_\w+")
_MOST_ADDED = 20_000


def filled(label: str, stands_for: str | None, scopes: list[dict[str, str]], draft: Draft) -> str:
    """`scopes` are searched in order. A label that `stands_for` a name is that name's value and nothing else."""
    added = 0

    def value_of(name: str) -> str | None:
        nonlocal added
        value = next((scope[name] for scope in scopes if name in scope), None)
        added += len(value or "")
        if added > _MOST_ADDED:
            raise draft.origin.too_large(f"the placeholders of a label add more than {_MOST_ADDED:,} characters.")
        return value

    def fill(found: re.Match[str]) -> str:
        escape, name = found.groups()
        if name in ("label", "tooltip"):
            return found[0]
        if escape:
            return f"%{name}%"
        if (value := value_of(name)) is not None:
            return value
        if page := _PAGE_SUM.fullmatch(name):
            return str(int(scopes[-1][page[1]]) + int(page[2] + page[3]))
        if _CHANGING.fullmatch(name):
            draft.note(f'"{excerpt(found[0])}" is shown as it is written. draw.io works it out each time it opens.')
        return found[0]

    return _PLACEHOLDER.sub(fill, label) if stands_for is None else value_of(stands_for) or ""
