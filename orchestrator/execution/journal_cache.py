"""The journals that this process has read. A step that parks often then reads only what is new each time."""

import threading
from dataclasses import dataclass, field

from workyard.schemas.settings import MB
from workyard.store.scripts import Runs, steps

CAPACITY = 64 * MB


@dataclass
class _Read:
    fields: dict[str, str] = field(default_factory=dict)
    offset: int = 0
    mark: str | None = None
    size: int = 0


class JournalCache:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._read: dict[str, _Read] = {}
        self._size = 0

    def load(self, step: Runs, job_id: str) -> dict[str, str]:
        known, more = self.forget(job_id) or _Read(), True
        known.fields = dict(known.fields)  # a run that lost its lease may still be reading the old one
        while more:
            page = steps.read_journal(step, offset=known.offset, mark=known.mark)
            if page.get("reset"):
                known = _Read()
            texts = (value.decode() for value in page.get("raw", ()))
            for name, entry, answer in zip(texts, texts, texts, strict=True):
                for key, text in ((name, entry), (f"answer:{name}", answer)):
                    known.size += len(text) - len(known.fields.pop(key, ""))
                    if text:
                        known.fields[key] = text
            known.offset, known.mark, more = page["offset"], page.get("mark"), page["more"]
        with self._lock:
            self._size += known.size - self._read.pop(job_id, _Read()).size
            self._read[job_id] = known
            while len(self._read) > 1 and (self._size > CAPACITY or len(self._read) > 10_000):
                self._size -= self._read.pop(next(iter(self._read))).size
        return known.fields

    def forget(self, job_id: str) -> _Read | None:
        with self._lock:
            if known := self._read.pop(job_id, None):
                self._size -= known.size
            return known
