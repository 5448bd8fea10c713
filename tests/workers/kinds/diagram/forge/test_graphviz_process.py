import multiprocessing
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.workers.kinds.diagram.forge.samples import tangle
from workyard.schemas.errors import FatalError, RecoverableError
from workyard.workers.kinds.diagram.forge import draw
from workyard.workers.kinds.diagram.forge.layout.graphviz_process import Graphviz

SMALL = "digraph{a->b}"
ENDLESS = "digraph{" + ";".join(f"{edge.source}->{edge.target}" for edge in tangle(1500, 6000).edges) + "}"


@pytest.fixture
def graphviz():
    started = Graphviz()
    yield started
    started.close()


def ends(process):
    """A zombie counts: in a container there may be nothing to reap it."""
    for _ in range(200):
        try:
            if process.status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.05)
    return False


def names(layout):
    return [found["name"] for found in layout["objects"]]


def test_one_process_starts_on_first_use_and_is_kept(graphviz):
    assert graphviz.pids == []
    graphviz.run(SMALL)
    (pid,) = graphviz.pids
    graphviz.run(SMALL)
    assert graphviz.pids == [pid]


def test_a_segfault_during_a_layout_is_recoverable_and_the_next_layout_works(graphviz):
    graphviz.run(SMALL)
    process = psutil.Process(graphviz.pids[0])
    idle = process.cpu_times().user
    with ThreadPoolExecutor(1) as pool:
        layout = pool.submit(graphviz.run, ENDLESS)
        while process.cpu_times().user < idle + 0.02:
            time.sleep(0.01)
        process.send_signal(signal.SIGSEGV)
        with pytest.raises(RecoverableError, match="crashed") as raised:
            layout.result()
    assert raised.value.code == "SVG_GENERATION_FAILURE"
    assert names(graphviz.run(SMALL)) == ["a", "b"]


def test_a_layout_past_its_time_limit_is_stopped(graphviz):
    with pytest.raises(RecoverableError, match=r"more than 0\.1 s"):
        graphviz.run(ENDLESS, seconds=0.1)
    assert graphviz.pids == []


def test_a_process_that_died_while_idle_costs_no_layout(graphviz):
    graphviz.run(SMALL)
    process = psutil.Process(graphviz.pids[0])
    process.kill()
    assert ends(process)
    assert names(graphviz.run(SMALL)) == ["a", "b"]


def test_each_of_many_threads_gets_its_own_answer(graphviz):
    with ThreadPoolExecutor(12) as pool:
        layouts = pool.map(graphviz.run, [f"digraph{{n{index}}}" for index in range(100)])
        assert [names(layout) for layout in layouts] == [[f"n{index}"] for index in range(100)]
    assert len(graphviz.pids) <= 4


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
def test_a_forked_daemonic_child_draws_with_a_process_of_its_own():
    manifest, context = tangle(5, 6), multiprocessing.get_context("fork")
    expected = draw(manifest).svg
    ours, theirs = context.Pipe()
    child = context.Process(
        target=lambda: theirs.send((draw(manifest).svg, len(psutil.Process().children()))), daemon=True
    )
    child.start()
    theirs.close()
    assert ours.recv() == (expected, 1)
    child.join()
    assert draw(manifest).svg == expected


def test_graphviz_exits_when_its_parent_is_killed_though_a_fork_of_the_parent_lives_on():
    script = (
        "import os, sys\n"
        "from workyard.workers.kinds.diagram import forge\n"
        "forge.warm()\n"
        "if os.fork() == 0: print(flush=True)\n"
        "sys.stdin.read()"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        children = psutil.Process(parent.pid).children()
        (server,) = (child for child in children if child.cmdline()[-1].endswith("graphviz_server.py"))
        parent.kill()
        assert ends(server)


def test_a_missing_system_library_is_named(tmp_path, monkeypatch):
    (tmp_path / "pygraphviz.py").write_text('raise ImportError("libX11.so.6: cannot open shared object file")')
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(FatalError, match=r"libX11\.so\.6"):
        Graphviz().run("digraph { a }")
