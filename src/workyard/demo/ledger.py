"""The demo's record of what really happened, kept in a file so that it owes nothing to Redis."""

import json
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

What = Literal["step", "began", "ended", "approved", "rejected", "killed", "completed"]


@dataclass(frozen=True)
class Entry:
    what: What
    job: str
    tool: str = ""
    worker: int = 0
    stamps: list[tuple[str, str]] = field(default_factory=list)
    """The phase and the run of each committed step that the job's state shows."""
    at: float = field(default_factory=time.time)


class Ledger:
    def __init__(self, home: Path) -> None:
        self._path = home / "ledger.jsonl"
        self._path.touch()

    def write(self, entry: Entry) -> None:
        # One unbuffered append, so that lines neither mix nor die with their process.
        with self._path.open("ab", buffering=0) as file:
            file.write(f"{json.dumps(asdict(entry))}\n".encode())

    def read(self, what: What | None = None) -> list[Entry]:
        entries = (Entry(**json.loads(line)) for line in self._path.read_bytes().split(b"\n")[:-1])
        return [entry for entry in entries if what in (None, entry.what)]


def calls_after(entry: Entry, calls: list[Entry]) -> list[Entry]:
    """The calls under way after `entry`, given those before it."""
    match entry.what:
        case "began":
            return [*calls, entry]
        case "ended":
            return [call for call in calls if (call.job, call.tool) != (entry.job, entry.tool)]
        case "killed":
            return [call for call in calls if call.worker != entry.worker]
    return calls
