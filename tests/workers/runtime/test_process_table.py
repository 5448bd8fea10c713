"""The parent kills a child only while it still has the work that was judged."""

import multiprocessing
import signal
from contextlib import closing

import pytest

from tests.harness.ledger import until
from workyard.workers.runtime.process_table import ProcessTable

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def take_jobs(processes, pipe):
    processes.take_entry()
    job = pipe.recv()
    while True:
        with processes.running(f"token of {job}") as claimed:
            claimed(job)
            pipe.send("running")
            job = pipe.recv()


@pytest.fixture
def processes():
    with closing(ProcessTable()) as opened:
        yield opened


@pytest.fixture
def child(processes):
    started = []

    def start(job):
        ours, theirs = multiprocessing.Pipe()
        process = multiprocessing.get_context("fork").Process(target=take_jobs, args=(processes, theirs))
        process.start()
        started.append(process)
        process.give = lambda job: (ours.send(job), ours.recv())
        process.give(job)
        return process

    yield start
    for process in started:
        process.kill()
        process.join()


def test_a_child_that_has_moved_on_to_another_job_is_not_killed(processes, child):
    process = child("a")
    _, judged = processes.look()
    process.give("b")

    assert not processes.kill(judged)
    assert processes.kill(processes.look()[1])
    process.join()
    assert process.exitcode == -signal.SIGKILL


def test_a_dead_childs_work_is_kept_until_the_parent_has_dealt_with_it(processes, child):
    child("a").kill()
    until(lambda: processes.look()[1].state == "dead")
    child("b")

    _, dead, alive = processes.look()
    assert [(work.state, *work.steps.values()) for work in (dead, alive)] == [("dead", "a"), ("alive", "b")]
    processes.clear(dead)
    assert processes.look()[1:] == [alive]
