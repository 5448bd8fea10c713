"""The trace that a job belongs to. It is the W3C `traceparent` among the job's headers."""

import re
from collections.abc import Mapping
from typing import NamedTuple

_TRACEPARENT = re.compile(r"00-(?!0{32})([0-9a-f]{32})-(?!0{16})[0-9a-f]{16}-([0-9a-f]{2})")


class Trace(NamedTuple):
    id: str
    sampled: bool

    def url(self, template: str | None) -> str | None:
        # Not `format`, since Grafana's addresses have braces of their own.
        return template.replace("{trace_id}", self.id) if template and self.sampled else None


def trace_of(headers: Mapping[str, str]) -> Trace | None:
    found = _TRACEPARENT.fullmatch(headers.get("traceparent", ""))
    return Trace(found[1], sampled=bool(int(found[2], 16) & 1)) if found else None
