"""Saves and reads back a file of any size, without ever holding it."""

import hashlib
import io
import os
import random
import signal

from tests.harness.ledger import Ledger
from workyard import App, Context

app = App(builtins=[])


class Noise(io.RawIOBase):
    def __init__(self, megabytes, die_at=None):
        self.left, self.die_at, self.block = megabytes, die_at, random.Random(1).randbytes((1 << 20) - 8)

    def read(self, size=-1):
        if self.left == self.die_at:
            os.kill(os.getpid(), signal.SIGKILL)
        self.left -= 1
        return self.block + self.left.to_bytes(8) if self.left >= 0 else b""


@app.function(timeout=900)
def large(megabytes: int, ctx: Context, die_once: bool = False) -> str:
    dies = die_once and not Ledger().read("large")
    Ledger().write("large")
    ctx.save_artifact("noise.bin", Noise(megabytes, 1 if dies else None))
    with ctx.open_artifact("noise.bin") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
