"""Starts jobs with whichever release of Workyard it can import. Each line of input is a request, and gets a line."""

import json
import sys
import time

from benchmarks.apps.shape import STATE
from workyard import GeneralManager

if __name__ == "__main__":
    with GeneralManager() as manager:
        for line in sys.stdin:
            kind, jobs, wait = json.loads(line)
            began = time.perf_counter()
            started = [manager.start(kind, STATE) for _ in range(jobs)]
            state = manager.result(started[-1].id, timeout=60).output if wait else None
            print(json.dumps([time.perf_counter() - began, state]), flush=True)
