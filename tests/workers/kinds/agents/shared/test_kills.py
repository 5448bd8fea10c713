"""Each job is held at another point of its life, and then their worker is killed."""

import re
from collections import Counter

import pytest

from tests.harness.agent_fleet import APP
from tests.harness.model_server import call, calls

AGENT_PHASES = ["thinking", "acting", "thinking", "acting", "summarizing", "thinking"]
PLANNER_PHASES = ["plan", "act", "act", "observe", "reflect"]
PLANNER_REPLIES = {
    "Proposal": {"steps": [{"id": "1", "description": "Read"}]},
    "Choice": {"action": "tool", "tool": "read_page", "args": {"number": 2}},
    "Reading": {"step_status": "completed"},
    "Verdict": {"goal_achieved": "yes", "answer": "Done"},
}
LONG = "Take care. " * 200  # leaves room for one round of tools, so that the second brings a summary
EXPECTED = {
    "agent": (AGENT_PHASES, ["a", "page 1", "b", "page 2"], 4),
    "planner": (PLANNER_PHASES, ["page 2"], 4),
}


def reply_to(request):
    if request.schema:
        return PLANNER_REPLIES[request.schema]
    if not request.tools:
        return "So far, so good"
    if "So far, so good" in request.text:
        return "Done"
    text, number = ("b", 2) if request.tool_results else ("a", 1)
    return calls(call("note", text=text), call("read_page", number=number, size=2400))


@pytest.mark.slow
def test_jobs_whose_worker_is_killed_at_any_point_finish_with_nothing_finished_repeated(fleet, ledger, model_server):
    asked = Counter()

    def model(request):
        kind, point = re.search(r"Hold (\w+) at (\w+ \d)", request.text).groups()
        asked[kind, point] += 1
        if point == f"model {asked[kind, point]}":
            ledger.write("held")
            ledger.pass_gate("hold")
        return reply_to(request)

    model_server.default = model
    yard = fleet(APP, lease=3, model_context_tokens=2000, **model_server.settings)
    doomed = yard.worker("--pool", "threads", concurrency=30)
    jobs = {}
    for kind, (phases, tools, model_calls) in EXPECTED.items():
        points = [f"step {n + 1}" for n in range(len(phases))] + [f"model {n + 1}" for n in range(model_calls)]
        for point in points + [tool for tool in tools if tool.startswith("page")]:
            job_input = {"goal": f"Hold {kind} at {point}. {LONG}", "tools": ["note", "read_page"]}
            jobs[kind, point] = yard.manager.start(kind, job_input, labels={"hold": point}).id
    ledger.wait_for("held", len(jobs), timeout=90)
    doomed.kill()
    ledger.open_gate("hold")
    yard.worker()

    for (kind, point), job in jobs.items():
        phases, tools, model_calls = EXPECTED[kind]
        assert yard.manager.result(job, timeout=90).output == {"answer": "Done"}
        assert yard.events(job, "phase.interrupted")
        assert [event.data["phase"] for event in yard.events(job, "phase.completed")] == phases
        assert [entry["call"] for entry in ledger.read("ran", job=job)] == tools
        assert asked[kind, point] == model_calls + point.startswith("model")
    assert all(request.text.count("Hold ") == 1 for request in model_server.requests)
