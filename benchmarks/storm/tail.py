"""Follows the ledger as it grows, to know what is running now."""

import json
from contextlib import suppress

import psutil


class Tail:
    def __init__(self, ledger):
        self._path = ledger.folder / "ledger.jsonl"
        self._path.touch()
        self._offset = 0
        self._open = {}
        self._latest = {}
        self.charged = set()

    @property
    def jobs_begun(self):
        return len(self._latest)

    def catch_up(self):
        """Returns whether there was anything new."""
        with self._path.open("rb") as file:
            file.seek(self._offset)
            *lines, _unfinished = file.read().split(b"\n")
        for line in lines:
            self._offset += len(line) + 1
            entry = json.loads(line)
            if entry["what"] == "run":
                self._open[entry["run"]] = self._latest[entry["job"]] = entry
            elif entry["what"] == "end":
                self._open.pop(entry["run"], None)
            elif entry["what"] == "effect":
                self.charged.add(entry["job"])
        return bool(lines)

    def running(self):
        """The runs that have not ended, in processes that still exist."""
        self.catch_up()
        for pid in {entry["pid"] for entry in self._open.values() if not _exists(entry["pid"])}:
            self.forget("pid", pid)
        return list(self._open.values())

    def is_running(self, job):
        return any(entry["job"] == job for entry in self.running())

    def awaits_takeover(self, run):
        return run["run"] in self._open and self._latest[run["job"]] is run

    def forget(self, field, pid):
        """Drop the runs of a process that was killed, by "pid" or "parent". Returns whether it had any."""
        self.catch_up()
        return bool([self._open.pop(run) for run, entry in list(self._open.items()) if entry[field] == pid])


def _exists(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False
