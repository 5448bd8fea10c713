"""A record that phases and tools keep outside Redis, and gates at which they wait for a test."""

import json
import os
import time
from pathlib import Path

FOLDER = "TEST_LEDGER_FOLDER"


class Ledger:
    """A list, never a set, so that a duplicate shows."""

    def __init__(self, folder=None):
        self.folder = Path(folder or os.environ[FOLDER])

    def write(self, what, **fields):
        line = json.dumps({"what": what, "pid": os.getpid(), "parent": os.getppid(), "at": time.time(), **fields})
        descriptor = os.open(self.folder / "ledger.jsonl", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        try:
            os.write(descriptor, f"{line}\n".encode())
        finally:
            os.close(descriptor)

    def read(self, what=None, **fields):
        path = self.folder / "ledger.jsonl"
        entries = map(json.loads, path.read_text().split("\n")[:-1]) if path.exists() else []
        wanted = fields | ({"what": what} if what else {})
        return [entry for entry in entries if wanted.items() <= entry.items()]

    def wait_for(self, what, count=1, timeout=40, **fields):
        """The `count`th such entry, once there is one."""
        return until(lambda: self.read(what, **fields)[count - 1 :], f"{count} of {what} {fields}", timeout)[0]

    def open_gate(self, name):
        (self.folder / f"gate-{name}").touch()

    def pass_gate(self, name, timeout=120):
        until((self.folder / f"gate-{name}").exists, f"the gate {name}", timeout)


def until(signal, what="a condition", timeout=40):
    """Return `signal()` as soon as it is true."""
    deadline = time.monotonic() + timeout
    while not (value := signal()):
        assert time.monotonic() < deadline, f"Waited {timeout} s for {what}"
        time.sleep(0.02)
    return value
