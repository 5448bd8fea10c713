"""What a job of the storm does, in either system. All of it is written in a ledger outside Redis."""

import json
import os
import secrets
import subprocess
import time
from contextlib import contextmanager

from tests.harness.ledger import Ledger

STEPS = 3
CAPACITIES = {"screen": 1, "gpu": 2, "trainer": 1}
RELEASE = "STORM_RELEASE"
BEATS = 4
TRAINING = f"""for i in $(seq {BEATS}); do echo "$1" >> "$2"; sleep 0.03; done"""


@contextmanager
def running(job, trail, pause):
    """One run of the next step, which adds its own name to the state's `trail`.

    The ledger also gets the run that it builds on, so two runs of one step that were both built on will show.
    """
    run, ledger = secrets.token_hex(6), Ledger()
    ledger.write("run", run=run, job=job, step=len(trail) + 1, after=trail[-1] if trail else None, release=release())
    try:
        yield run
        time.sleep(pause)  # last, so that kills fall between a side effect and its commit
        trail.append(run)
    finally:
        ledger.write("end", run=run)


def charge(job):
    """The side effect. It does nothing about a repeat, unless the operator has marked the job as paid."""
    ledger = Ledger()
    time.sleep(0.005)
    if not paid_mark(ledger, job).exists():
        ledger.write("effect", job=job)
    time.sleep(0.005)


def paid_mark(ledger, job):
    return ledger.folder / f"paid-{job}"


def use(resource):
    ledger = Ledger()
    ledger.write("enter", resource=resource)
    time.sleep(0.01)
    ledger.write("leave", resource=resource)


def train():
    """The work is a subprocess's, which knows nothing of slots. It writes lines of its own in the ledger."""
    line = json.dumps({"what": "beat", "pid": os.getpid(), "parent": os.getppid(), "call": secrets.token_hex(6)})
    subprocess.run(["sh", "-c", TRAINING, "sh", line, Ledger().folder / "ledger.jsonl"], check=True)


def release():
    """Each release of the app has one more field in its state than the one before."""
    return int(os.environ.get(RELEASE, "0"))


def payers(job):
    return [f"{job}+{person}" for person in ("alice", "bob")]


def receipt_of(payer):
    return f"receipt of {payer}"


def child_of(job):
    return f"{job}-child"
