"""The app and the client of benchmarks/handover.py. They use only what the first release has, so both can run them."""

import json
import sys
import time
from itertools import pairwise
from statistics import median

from pydantic import BaseModel

from tests.harness.ledger import until
from workyard import App, Finish, GeneralManager

BUSY_SECONDS = 0.01
"""Long enough for the previous holder's job to have ended, so that the workers are idle."""

app = App(builtins=["tool"])


@app.tool(capacity=1, confirm=lambda gated: gated)
def turn(gated: bool = False) -> tuple[float, float]:
    began = time.time()
    time.sleep(BUSY_SECONDS)
    return began, time.time()


app.tool(name="free")(lambda: 1)
app.tool(name="limited", capacity=4)(lambda: 1)


class Calls(BaseModel):
    tool: str
    count: int


@app.workflow("calls", state=Calls).phase()
def calling(state, ctx):
    moments = [time.perf_counter()]
    for _ in range(state.count):
        ctx.call_tool(state.tool, {})
        moments.append(time.perf_counter())
    return Finish(median(1000 * (later - earlier) for earlier, later in pairwise(moments)))


def hand_overs(manager, count):
    holder = manager.start("tool", {"tool": "turn", "args": {"gated": True}}).id
    question = until(lambda: manager.status(holder).question, "the first holder")
    jobs = [holder, *(manager.start("tool", {"tool": "turn"}).id for _ in range(count))]
    until(lambda: any(tool.waiting == count for tool in manager.tools().tools), "the line to form", 60 + count)
    manager.answer(holder, question.id, "approve")
    manager.result(jobs[-1], timeout=60 + count)
    turns = sorted(manager.result(job).output for job in jobs)
    return median(1000 * (later[0] - earlier[1]) for earlier, later in pairwise(turns))


def main(count):
    """Prints the median milliseconds of each."""
    with GeneralManager() as manager:
        calls = (manager.start("calls", {"tool": tool, "count": 5 * count}).id for tool in ("free", "limited"))
        print(json.dumps([*(manager.result(job).output for job in calls), hand_overs(manager, count)]))


if __name__ == "__main__":
    main(int(sys.argv[1]))
