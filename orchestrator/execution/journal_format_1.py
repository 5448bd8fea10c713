"""The journal of a step that the first release began. Its fields are positions, which say where each call was made."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping

from workyard.orchestrator.execution.identity import canonical, digest
from workyard.schemas.steps import Entry
from workyard.schemas.values import lenient_json, shorten

TIMEOUT_HANDLER = 10**9
"""Where the calls of a timeout's handler begin."""
ERROR_HANDLER = 10**10
"""The calls of an error's handler begin at this times the position that the phase had reached, plus 1."""


def describe(stored: Mapping[str, str]) -> tuple[dict[str, str], dict[str, Entry]]:
    """The old field of each call whose arguments were recorded, and what a new entry would say of each one's place."""
    fields, marks, asked = {}, {}, Counter[str]()
    for field in sorted(filter(str.isdigit, stored), key=int):
        entry, (branch, position) = json.loads(stored[field]), divmod(int(field), ERROR_HANDLER)
        timed_out, position = divmod(branch or position, TIMEOUT_HANDLER)
        scope = "timeout 0" if timed_out else ""
        if branch:
            marks[field] = {
                "n": position,
                "scope": f"{scope}/",
                "line": entry.get("line") or f"{scope}/{entry['handling']}@{position - 1}",
            }
            continue
        marks[field] = {"n": position, "scope": scope, "line": scope, "place": position}
        if "args" in entry and not entry.get("edited"):
            marks[field]["shown"] = shorten(text := canonical(entry["args"]), 500)
            asked[same := digest(scope, entry["op"], text)] += 1
            fields[f"{same}.{asked[same]}"] = field
    return fields, marks


def updated(entry: Entry) -> Entry:
    renamed = (
        {"hold": entry["ticket"]} if "ticket" in entry else {"children": [entry["child"]]} if "child" in entry else {}
    )
    return entry | renamed


def same_handler_call(entries: Mapping[str, Entry], operation: str, given: object, position: int | None) -> str | None:
    """The handler of another class of error made this very call at this position."""
    if position is None or not (
        candidates := {f: e for f, e in entries.items() if "digest" in e and e["n"] == position + 1}
    ):
        return None
    wanted = hashlib.sha256(lenient_json([operation, given]).encode()).hexdigest()[:32]
    return next((field for field, entry in candidates.items() if entry["digest"] == wanted), None)
