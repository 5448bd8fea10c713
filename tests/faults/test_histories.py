"""Generated phases against a plain run in memory, as `python -m benchmarks.histories` does at length."""

from collections import Counter

import pytest

from benchmarks.histories import MENDED, SAME, STOPPED, Lab
from workyard.orchestrator.definitions import changes
from workyard.orchestrator.execution import journal
from workyard.orchestrator.execution.borrowing import Borrowings


@pytest.mark.slow
def test_each_history_ends_as_the_plain_run_does_or_stops_with_a_cause(server):
    with Lab(server) as lab:
        verdicts = Counter(map(lab.verdict, range(200)))

    assert verdicts.keys() == {SAME, MENDED, STOPPED}
    assert verdicts[STOPPED] + verdicts[MENDED] < verdicts[SAME]
    assert min(lab.seen[what] for what in ("crashes", "deploys", "questions")) > 50


FAULTS = {
    "found by position": (journal, "canonical", lambda given: ""),
    "no owner with a timestamp": (Borrowings, "owned_by", lambda *_: None),
    "no call is left over": (journal.Journal, "check_complete", lambda _: None),
    "no field is missed": (changes, "_unread", lambda *_, **__: set()),
}


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_engine_is_caught_completing_with_a_wrong_result(server, monkeypatch, fault):
    monkeypatch.setattr(*FAULTS[fault])
    with Lab(server) as lab:
        assert any(lab.verdict(seed).startswith(("wrong: the result", "wrong: Counter")) for seed in range(300))
