"""Deletes the files at WORKYARD_ARTIFACT_URL that no job has: replaced, rolled back, never recorded or expired."""

import json
import subprocess
import sys

from workyard.schemas.errors import TransientError
from workyard.store import objects
from workyard.store.scripts import artifacts
from workyard.store.store import Store

INTERVAL = 2.0
BATCH = 100
PATIENCE = 120


def sweep(store: Store) -> bool:
    """Only what Redis knows of is deleted, so a bucket that is shared, or a Redis that was emptied, loses nothing."""
    found = artifacts.claim_orphans(store, batch=BATCH, lease=2000 * PATIENCE)
    if orphans := found.get("orphans"):
        store.wait_for_replicas()  # or after a failover, the new primary may still name these
        order = json.dumps([store.settings.artifact_url, [f"{store.settings.namespace}/{path}" for path in orphans]])
        command = [sys.executable, "-P", "-m", objects.__name__]
        done = subprocess.run(command, input=order, capture_output=True, text=True, timeout=PATIENCE, check=False)
        if done.returncode:
            raise TransientError(f"Old artifacts could not be deleted: {done.stderr.strip().splitlines()[-1:]}")
        artifacts.forget_objects(store, objects=orphans, claimed_until=found["claimed_until"])
    return found["more"]
