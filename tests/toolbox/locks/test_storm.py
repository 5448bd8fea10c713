"""300 jobs contend on 3 real workers while calls are killed. The tools' own ledger is the judge."""

import os
import random
import signal
from collections import Counter

import pytest

from tests.apps.tools import TOOLS
from tests.harness.ledger import until
from tests.toolbox.bench import leftovers

CAPACITIES = {"screen": 1, "gpu": 2, "map": 1, "film": 1, "song": 2, "charge": 3}
JOBS, DOOMED, WHOLE_WORKERS = 300, 26, 2


def errands():
    chance = random.Random(8)
    doomed = chance.sample(range(30, JOBS), DOOMED)
    for number in range(JOBS):
        held = number % 10 == 9
        tools = ["train", "train"] if held else chance.choices(list(TOOLS), k=2)
        calls = [
            (tool, {"customer": chance.choice("abcd"), "risky": chance.random() < 0.3, "gate": "go"}) for tool in tools
        ]
        chance.choice(calls)[1]["doomed"] = number in doomed
        yield {"calls": calls, "hold": "gpu" if held else None}


def fill_every_lock(yard):
    """So that reaching each capacity does not depend on luck."""
    calls = [("map", ""), *[("song", ""), ("train", "")] * 2, *(("charge", customer) for customer in "abc")]
    for tool, customer in calls:
        yard.manager.start("tool", {"tool": tool, "args": {"customer": customer, "gate": "go"}})
    yard.ledger.wait_for("began", len(calls))


class Storm:
    def __init__(self, yard, workers):
        self.yard, self.ledger = yard, yard.ledger
        self.workers = {worker.pid: worker for worker in workers}
        self.killed, self.whole_workers = set(), 0

    def kill_doomed_calls(self):
        for call in self.ledger.read("began", doomed=True):
            if call["pid"] in self.killed or call["parent"] not in self.workers:
                continue
            self.killed.add(call["pid"])
            if len(self.killed) % 8 or self.whole_workers == WHOLE_WORKERS:
                self.ledger.write("killed", victim=call["pid"])
                os.kill(call["pid"], signal.SIGKILL)
            else:  # nobody is left to report these, so their leases must run out
                self.whole_workers += 1
                self.workers.pop(call["parent"]).kill()
                self.ledger.write("killed", victim=call["parent"])
                worker = self.yard.worker(concurrency=3, wait=False)
                self.workers[worker.pid] = worker

    def answer_questions(self):
        for job in self.yard.manager.list(status="waiting_confirm").items:
            if job.question:
                self.ledger.write(job.question.type, job=job.id)
                self.yard.manager.answer(job.id, job.question.id, job.question.choices[0])

    def is_over(self):
        self.kill_doomed_calls()
        self.answer_questions()
        return not self.yard.manager.list(
            status=["queued", "running", "waiting_lock", "waiting_confirm"], limit=1
        ).items


def audit(entries):
    """The peak use of each lock, and how many calls a kill cut short."""
    running, peaks, cut_short = {}, Counter(), 0
    runs, retries, approvals, tokens = Counter(), Counter(), Counter(), {}
    for entry in entries:
        if entry["what"] == "began":
            tool, job = TOOLS[entry["tool"]], entry["job"]
            locks = [entry["tool"], tool.get("group"), entry["slot"], "lock_key" in tool and f"key {entry['customer']}"]
            running[entry["pid"]] = entry | {"locks": [lock for lock in locks if lock]}
            peaks |= Counter(lock for call in running.values() for lock in call["locks"])
            runs[entry["call"]] += 1
            if runs[entry["call"]] > 1 and not tool.get("idempotent"):
                retries[job] -= 1
                assert retries[job] >= 0, f"It ran again without an answer: {entry}"
            if device := entry["slot"] or tool.get("group"):
                assert entry["token"] > tokens.get(device, 0)
                tokens[device] = entry["token"]
        elif entry["what"] == "ended":
            del running[entry["pid"]]
        elif entry["what"] == "killed":
            victims = [pid for pid, call in running.items() if entry["victim"] in (pid, call["parent"])]
            cut_short += bool([running.pop(pid) for pid in victims])
        else:
            (retries if entry["what"] == "unknown_outcome" else approvals)[entry["job"]] += 1
    assert not running
    assert retries
    assert approvals
    return peaks, cut_short


@pytest.mark.slow
def test_a_storm_of_kills_breaks_no_lock_and_repeats_no_side_effect(fleet):
    yard = fleet("tests.apps.tools:app", max_crashes=10)
    storm = Storm(yard, yard.workers(3, concurrency=3))
    fill_every_lock(yard)
    jobs = {yard.manager.start("errand", errand).id: errand for errand in errands()}
    yard.ledger.open_gate("go")
    until(storm.is_over, "the storm to end", 170)

    for job, errand in jobs.items():
        assert yard.manager.result(job).output == [tool for tool, _ in errand["calls"]]
    peaks, cut_short = audit(yard.ledger.read())
    print(f"{cut_short} kills cut a call short; peaks: {dict(peaks)}")
    assert cut_short >= 20
    assert storm.whole_workers == WHOLE_WORKERS
    assert {lock: peaks[lock] for lock in CAPACITIES} == CAPACITIES
    assert {peaks[lock] for lock in ("cuda:0", "cuda:1", "key a", "key b", "key c", "key d")} == {1}
    inventory = yard.manager.tools()
    assert not any(use.holders or use.waiting for use in inventory.tools + inventory.groups)
    assert leftovers(yard.server) == []
