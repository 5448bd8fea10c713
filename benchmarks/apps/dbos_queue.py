"""The speed job as a DBOS workflow on a queue. Its one argument is the URL of Postgres."""

import os
import signal
import sys

from dbos import DBOS

from benchmarks.apps.shape import PHASES
from tests.harness.ledger import Ledger


@DBOS.step()
def step(state):
    return {**state, "count": state["count"] + 1}


@DBOS.workflow(name="job")
def job(state):
    for _ in range(PHASES):
        state = step(state)
    return state


def serve(url):
    names = {"name": "bench", "application_version": "1", "executor_id": str(os.getpid())}
    DBOS(config={"system_database_url": url, "log_level": "WARNING", **names})
    DBOS.launch()
    DBOS.register_queue("jobs", worker_concurrency=16, polling_interval_sec=0.02)
    Ledger().write("ready")
    signal.pause()


if __name__ == "__main__":
    serve(sys.argv[1])
