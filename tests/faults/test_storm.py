"""A short seeded storm, as `python -m benchmarks.chaos` runs at length, and proof that its audit sees each fault."""

import math
from dataclasses import replace

import pytest

from benchmarks.apps.storm_work import payers, receipt_of
from benchmarks.rig import Rig
from benchmarks.storm.audit import Account, audit
from benchmarks.storm.plan import make_plan
from benchmarks.storm.subjects import Workyard
from benchmarks.storm.weather import Storm

SIZES = {"jobs": 300, "rate": 40, "kills": 6, "freezes": 4, "mishaps": 6, "outages": 1, "freeze": 2.5, "outage": 0.5}
SIZES |= {"deploys": 1}


@pytest.mark.slow
def test_a_storm_loses_nothing_and_doubles_nothing():
    with Rig() as rig:
        # `always`, as a slow disk may hold back what `everysec` has not written. So few steps may be hit many times.
        subject = Workyard(rig, fsync="always", lease=2, max_crashes=20)
        findings = Storm(rig, subject, make_plan(seed=1, **SIZES), workers=3, concurrency=2).run()

    assert findings.violations == {}
    assert findings.interrupting_kills >= 3
    assert {"freeze", "drop", "duplicate", "outage", "effect", "enter", "deploy", "beat"} <= set(+findings.counts)


def test_a_seed_always_gives_the_same_storm():
    assert make_plan(seed=1, **SIZES) == make_plan(seed=1, **SIZES)
    assert make_plan(seed=1, **SIZES).faults != make_plan(seed=2, **SIZES).faults


def entry(what, pid=1, **fields):
    return {"what": what, "pid": pid, "parent": 100, **fields}


def run(name, step, after, pid=1):
    return entry("run", pid, run=name, job="job", step=step, after=after)


def whole_run(name, step, after):
    return [run(name, step, after), entry("end", run=name)]


RUNS = [*whole_run("a", 1, None), *whole_run("b", 2, "a"), *whole_run("c", 3, "b")]
EFFECT = entry("effect", job="job")
SOUND = Account("job", "completed", [1, 2, 3], ["a", "b", "c"])
ENTER, LEAVE = ({pid: entry(what, pid, resource="screen") for pid in (2, 3)} for what in ("enter", "leave"))
BEAT = {pid: entry("beat", pid, call=pid) for pid in (2, 3)}
OF_RELEASE_1 = [line | {"release": 1} for line in RUNS]


def judge(accounts, ledger, flavor="charge"):
    timed = [line | {"at": second} for second, line in enumerate(ledger)]
    return audit([{"name": "job", "flavor": flavor}], accounts, timed)


@pytest.mark.parametrize(
    ("accounts", "ledger", "violation"),
    [
        ([], [], "lost"),
        ([replace(SOUND, ending="WORKER_LOST")], [*RUNS, EFFECT], "lost"),
        ([SOUND], [*RUNS[:4], EFFECT], "lost"),
        ([replace(SOUND, commits=[1, 2, 2, 3])], [*RUNS, EFFECT], "double_commits"),
        ([SOUND, SOUND], [*RUNS, EFFECT], "double_commits"),
        ([SOUND], [*RUNS, EFFECT, *whole_run("b2", 2, "a"), *whole_run("c2", 3, "b2")], "double_commits"),
        ([SOUND], [*RUNS, EFFECT, EFFECT], "double_effects"),
        ([SOUND], RUNS, "missing_effects"),
        ([SOUND], [*RUNS, EFFECT, ENTER[2], ENTER[3], LEAVE[2], LEAVE[3]], "breaches"),
        ([SOUND], [*RUNS, EFFECT, BEAT[2], entry("kill", child=2), BEAT[3], BEAT[2]], "overlaps"),
        ([replace(SOUND, state={"since_1": ""})], [*OF_RELEASE_1, EFFECT], "dropped_fields"),
        ([SOUND], [*RUNS, EFFECT, entry("exit", worker=100)], "exits"),
        ([SOUND], [*RUNS, EFFECT, entry("escape", log="KeyError")], "escapes"),
    ],
)
def test_the_audit_sees_each_broken_guarantee(accounts, ledger, violation):
    assert list(judge(accounts, ledger).violations) == [violation]


@pytest.mark.parametrize(("order", "violations"), [(1, []), (-1, ["swapped"])])
def test_the_audit_sees_swapped_results(order, violations):
    pair = payers("job")
    account = replace(SOUND, state={"receipts": dict(zip(pair, map(receipt_of, pair[::order]), strict=True))})
    ledger = [*RUNS, *(entry("effect", job=payer) for payer in pair)]

    assert list(judge([account], ledger, "pair").violations) == violations


def test_the_audit_allows_a_rerun_and_a_frozen_holder():
    frozen = [run("b2", 2, "a", pid=2), ENTER[2], entry("freeze", child=2), ENTER[3], LEAVE[3], LEAVE[2]]

    assert judge([SOUND], [*RUNS, EFFECT, *frozen, entry("end", 2, run="b2")]).violations == {}


def test_the_audit_times_only_kills_that_cut_a_run_short():
    killed = [run("a0", 1, None, pid=2), entry("kill", child=3), entry("kill", worker=100), EFFECT]

    assert [found.seconds for found in judge([SOUND], [*killed, *RUNS]).recoveries] == [2]
    assert [found.seconds for found in judge([], killed).recoveries] == [math.inf]
    assert judge([], killed).interrupting_kills == 1
