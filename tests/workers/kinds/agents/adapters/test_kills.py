"""Each job is held in another of its model and tool calls, and then their worker is killed."""

import re
from collections import Counter

import pytest

from tests.harness.ledger import until
from tests.harness.model_server import call, calls, text_of

POINTS = ["model 1", "page 1", "page 2", "model 2", "page 3", "model 3"]
ANSWER = "text 1, text 2, text 3"


@pytest.mark.slow
@pytest.mark.parametrize("pool", ["threads", "async"])
def test_graphs_pydantic_agents_and_threads_survive_a_kill_at_every_call(fleet, ledger, model_server, pool):
    asked = Counter()

    def model(request):
        turn = max(n for n, message in enumerate(request.messages) if message["role"] == "user")
        goal = text_of(request.messages[turn])
        results = [text_of(message) for message in request.messages[turn:] if message["role"] == "tool"]
        asked[goal] += 1
        if goal.endswith(f"model {asked[goal]}"):
            ledger.write("held")
            ledger.pass_gate("hold")
        if len(results) == 3:
            return ", ".join(results)
        return calls(*(call("read_page", number=n) for n in ([3] if results else [1, 2])))

    def start(kind, name, point, **more):
        goal = f"{name} holds at {point}"
        given = {"messages": [["user", goal]]} if kind == "graph" else {"goal": goal, **more}
        jobs[goal] = yard.manager.start(kind, given, labels={"hold": point}).id

    model_server.default, jobs = model, {}
    yard = fleet("tests.apps.frameworks:app", lease=3, **model_server.settings)
    doomed = yard.worker("--pool", pool, concurrency=40)
    for point in POINTS:
        start("graph", "graph", point)
        start("pydantic", "pydantic", point)
        for held in range(3):
            for turn in range(3):
                thread = f"{point} in {held}"
                start("agent", f"Turn {turn} of {thread}", point if turn == held else "no point", thread=thread)
    ledger.wait_for("held", 5 * len(POINTS), timeout=120)
    for goal, job in jobs.items():  # the held call's neighbour is to be a finished one
        if re.match(r"(graph|pydantic) holds at page [12]", goal):
            until(lambda job=job: yard.events(job, "tool.finished"), "the other call")
    doomed.kill()
    ledger.open_gate("hold")
    yard.worker("--pool", pool, concurrency=40)

    for goal, job in jobs.items():
        if goal.startswith("graph"):
            question = yard.wait_for_status(job, "waiting_input", 90).question
            yard.manager.answer(job, question.id, "reply", text="Yes")
            assert yard.manager.result(job).output["messages"][-1]["content"] == f"{ANSWER} Yes"
        else:
            assert yard.manager.result(job, timeout=90).output == {"answer": ANSWER}
        pages = Counter(f"page {entry['page']}" for entry in ledger.read("began", job=job))
        assert pages == {f"page {n}": 1 + goal.endswith(f"page {n}") for n in (1, 2, 3)}, goal
        assert asked[goal] == 3 + bool(re.search(r"at model \d$", goal)), goal
    for point in POINTS:
        said = [m.text[:6] for m in yard.manager.thread(f"{point} in 1").messages if m.role == "user"]
        assert said == ["Turn 0", "Turn 1", "Turn 2"]
