"""Reads the compensations that a job has registered and not yet made."""

import json

from workyard.orchestrator.client.job_reader import JobReader
from workyard.schemas.history import Compensation
from workyard.store.store import Store

MOST = 200


def read_compensations(store: Store, job_id: str) -> list[Compensation]:
    """Up to `MOST` that have failed, and as many that wait. The newest runs first."""
    JobReader(store).record(job_id)
    with store.redis() as client, client.pipeline() as pipe:
        for name in ("failed_compensations", "compensations"):
            pipe.lrange(store.key(name, job_id), -MOST, -1)
        lists = pipe.execute()
    return [
        Compensation(tool=call["tool"], args=call["args"], undo="result" in call, step=call["step"], failed=failed)
        for failed, stored in zip((True, False), lists, strict=True)
        for call in map(json.loads, reversed(stored))
    ]
