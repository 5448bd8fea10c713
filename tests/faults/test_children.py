"""Child jobs with real workers that are killed."""

import pytest

from tests.apps.children import leaves
from tests.harness.ledger import until


@pytest.fixture
def yard(fleet):
    return fleet("tests.apps.children:app", lease=2)


def names(count):
    return [leaf["name"] for leaf in leaves(count)]


def assert_each_child_once_and_one_wake(yard, parent, count):
    assert yard.manager.result(parent.id, timeout=90).output == names(count)
    children = yard.manager.list(parent_id=parent.id).items
    assert [len(yard.events(child.id, "phase.completed")) for child in children] == [1] * count
    assert len(yard.events(parent.id, "job.woken")) == 1
    assert len(yard.events(parent.id, "phase.completed")) == 1


def leaf_runs(ledger):
    return sorted(run["name"] for run in ledger.read("run") if run["name"] != "root")


@pytest.mark.slow
def test_a_worker_killed_while_the_parent_starts_children_gives_each_child_once(yard, ledger):
    worker = yard.worker()
    parent = yard.manager.start("node", {"children": leaves(9), "stall_after": 4})
    ledger.wait_for("stalled")

    worker.kill()
    assert len(yard.manager.list(parent_id=parent.id).items) == 4
    ledger.open_gate("starting")
    yard.worker()

    assert_each_child_once_and_one_wake(yard, parent, 9)
    assert leaf_runs(ledger) == names(9)
    assert len(yard.events(parent.id, "phase.interrupted")) == 1


@pytest.mark.slow
def test_a_worker_killed_just_before_the_last_child_commits_wakes_the_parent_once(yard, ledger):
    worker = yard.worker()
    parent = yard.manager.start("node", {"children": [*leaves(2), {"name": "leaf 2", "gate": "last"}]})
    ledger.wait_for("run", name="leaf 2")

    worker.kill()
    assert yard.manager.status(parent.id).status == "waiting"
    ledger.open_gate("last")
    yard.worker()

    assert_each_child_once_and_one_wake(yard, parent, 3)
    assert leaf_runs(ledger) == [*names(3), "leaf 2"]
    assert len(ledger.read("run", name="root")) == 2


@pytest.mark.slow
def test_a_worker_killed_between_the_last_childs_commit_and_the_parents_message_wakes_it_once(yard, ledger):
    worker = yard.worker(env={"DIE_BEFORE_WAKING_PARENT": "1"})
    parent = yard.manager.start("node", {"children": leaves(3)})
    until(lambda: not worker.alive, "the worker to kill itself")

    assert len(yard.manager.list(parent_id=parent.id, status="completed").items) == 3
    assert len(ledger.read("run", name="root")) == 1
    yard.worker()

    assert_each_child_once_and_one_wake(yard, parent, 3)
    assert leaf_runs(ledger) == names(3)
    assert len(ledger.read("run", name="root")) == 2


def test_cancel_leaves_no_descendant_running_and_no_slot_held(yard, ledger):
    def songs():
        return next(tool for tool in yard.manager.tools().tools if tool.name == "SongTool")

    yard.worker(concurrency=3)
    parent = yard.manager.start("node", {"children": [{"children": leaves(3, play=600)}, *leaves(2, play=600)]})
    ledger.wait_for("began", count=2)
    until(lambda: len(yard.manager.list(status="waiting_lock").items) == 3, "a line for the speakers")

    yard.manager.cancel(parent.id)

    assert [yard.manager.result(job.id).status for job in yard.manager.list().items] == ["canceled"] * 7
    assert (songs().holders, songs().waiting) == ([], 0)
    assert len(ledger.read("began")) == len(ledger.read("ended")) == 2
