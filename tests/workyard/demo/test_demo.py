"""`workyard demo`, run as a user runs it, and its count on ledgers that show each kind of fault."""

import os
import pty
import re
import select
import signal
import subprocess
import sys
import termios
from contextlib import ExitStack, suppress

import psutil
import pytest

from tests.harness.fleet import ROOT, WORKYARD
from tests.harness.ledger import until
from workyard.demo.errands import RENTAL, TRIP
from workyard.demo.ledger import Entry
from workyard.demo.tally import tally

pytestmark = pytest.mark.slow


def hurried(app="workyard.demo.app:app", first=""):
    """The command, with short pauses and leases."""
    code = f"""{first}
from workyard.demo import stage
stage.APP, stage.LEASE = {app!r}, 2
from workyard.demo import story
story.PACE, story.TIME_TO_ANSWER = 0.1, 60
from workyard.cli import main
main()
"""
    return [sys.executable, "-P", "-c", code, "demo"]


class Desk:
    """A user's folder, and a temporary one that only this demo uses."""

    def __init__(self, tmp_path, stack):
        self.folder, self.temporary, self._stack = tmp_path / "folder", tmp_path / "temporary", stack
        self.folder.mkdir()
        self.temporary.mkdir()

    def start(self, command, env=None, **options):
        inherited = {name: value for name, value in os.environ.items() if name not in ("FORCE_COLOR", "TTY_COMPATIBLE")}
        env = inherited | {"TMPDIR": str(self.temporary), "PYTHONPATH": str(ROOT)} | (env or {})
        piped = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        demo = self._stack.enter_context(subprocess.Popen(command, cwd=self.folder, env=env, **piped | options))
        self._stack.callback(demo.terminate)
        return demo

    def processes(self):
        """The server, its keeper and the workers all work in the demo's home."""
        here = str(self.temporary.resolve())
        return [process for process in psutil.process_iter(["cwd"]) if (process.info["cwd"] or "").startswith(here)]

    def leftovers(self):
        return [*self.processes(), *self.temporary.iterdir()]


@pytest.fixture
def desk(tmp_path):
    with ExitStack() as stack:
        yield Desk(tmp_path, stack)


def figures(output):
    rows = re.findall(r"^  (ok|✓|BROKEN) (.{23}) *(\d+ of \d+|\S+)", output, re.MULTILINE)
    return {subject.strip(): figure if mark != "BROKEN" else f"BROKEN {figure}" for mark, subject, figure in rows}


def test_the_demo_keeps_every_guarantee_ignores_the_users_settings_and_leaves_nothing(desk, server):
    env = {"WORKYARD_REDIS_URL": server.url, "WORKYARD_APP": "nothing:here", "WORKYARD_MAX_CRASHES": "wrong"}
    (desk.folder / "celery.py").write_text("raise SystemExit('The demo imported a file of the user.')")
    server.client.config_resetstat()

    demo = desk.start([sys.executable, "-P", "-m", "workyard", "demo"], env | {"PYTHONIOENCODING": "ascii"})
    output, _ = demo.communicate(timeout=170)

    assert demo.returncode == 0, output
    counted = figures(output)
    assert float(counted.pop("Seconds to recover")) > 0
    assert counted == {
        "Jobs completed": "20 of 20",
        "Steps committed twice": "0",
        "Side effects repeated": "0",
        "Calls without approval": "0",
        "Peak use of MonitorBox": "1 of 1",
        "Peak use of SongTool": "2 of 2",
    }
    assert "1 idempotent call was redone" in output  # so the kill did land inside a call
    assert not re.search("[\x1b?]", output)
    assert server.client.info("stats")["total_connections_received"] == 0
    assert desk.leftovers() == []
    assert [path.name for path in desk.folder.iterdir()] == ["celery.py"]


def test_the_demo_exits_with_1_on_an_engine_that_repeats_a_side_effect(desk):
    demo = desk.start(hurried("tests.apps.forgetful_demo:app"))
    output, _ = demo.communicate(timeout=170)

    assert demo.returncode == 1, output
    assert figures(output)["Side effects repeated"].startswith("BROKEN")
    assert output.endswith("A guarantee was broken.\n")
    assert desk.leftovers() == []


@pytest.mark.parametrize("moment", ["Starting an embedded server", "jobs rush"])
def test_ctrl_c_leaves_no_process_and_no_file(desk, moment):
    demo = desk.start([*WORKYARD, "demo"])
    assert any(moment in line for line in demo.stdout)
    assert len(desk.processes()) >= 5

    demo.send_signal(signal.SIGINT)
    output, _ = demo.communicate(timeout=60)

    assert demo.returncode == 130
    assert "Traceback" not in output
    assert desk.leftovers() == []


def test_at_a_terminal_the_board_is_live_and_a_person_can_reject_the_call(desk):
    def screen():
        with suppress(OSError):
            while select.select([ours], [], [], 0)[0] and (chunk := os.read(ours, 65536)):
                shown.extend(chunk)
        return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]|\r", "", shown.decode(errors="replace"))

    (ours, theirs), shown = pty.openpty(), bytearray()
    with open(ours, "wb", buffering=0) as keyboard, open(theirs, "rb") as terminal:  # noqa: PTH123
        termios.tcsetwinsize(terminal, (24, 80))
        before = termios.tcgetattr(terminal)
        command = hurried(first=f"import fcntl; fcntl.ioctl(0, {termios.TIOCSCTTY}, 0)")  # as a shell would
        env = {"TERM": "xterm", "PYTHONIOENCODING": "utf-8"}
        demo = desk.start(command, env, stdin=terminal, stdout=terminal, start_new_session=True)

        until(lambda: "n rejects" in screen() and re.search("rent epic, asking +map Bern", screen()), "the question")
        keyboard.write(b"n")
        until(lambda: screen() and demo.poll() is not None, "the demo to end", 120)

        assert demo.returncode == 0, screen()[-2000:]
        assert "road trip, worker dead" in screen()
        assert figures(screen())["Jobs completed"] == "19 of 19"
        assert termios.tcgetattr(terminal) == before


def call(job, tool, worker=1):
    return [Entry("began", job, tool, worker), Entry("ended", job, tool, worker)]


SOUND = [
    *call(TRIP.name, "SongTool"),
    Entry("began", TRIP.name, "NavTool", 1),
    Entry("killed", TRIP.name, worker=1, at=100),
    Entry("step", TRIP.name, at=104.5),
    *call(TRIP.name, "NavTool", 2),
    Entry("completed", TRIP.name, stamps=[("use_devices", "a")]),
]


def test_a_sound_ledger_breaks_nothing_and_times_the_recovery():
    findings = tally(SOUND, [TRIP])
    assert [finding.figure for finding in findings] == ["1 of 1", "0", "0", "0", "1 of 1", "1 of 2", "4.5"]
    assert all(finding.held for finding in findings)


@pytest.mark.parametrize(
    ("subject", "entries"),
    [
        ("Jobs completed", SOUND[:-1]),
        ("Jobs completed", SOUND[2:]),
        ("Steps committed twice", [*SOUND, Entry("step", TRIP.name, stamps=[("use_devices", "b")])]),
        ("Side effects repeated", [*SOUND, *call(TRIP.name, "SongTool")]),
        ("Side effects repeated", [*SOUND, *call(TRIP.name, "NavTool")]),
        ("Side effects repeated", [Entry("began", "x", "SongTool", 1), *SOUND, *call("x", "SongTool")]),
        ("Calls without approval", [*SOUND, *call(RENTAL.name, "MovieTool"), Entry("approved", RENTAL.name)]),
        ("Calls without approval", [*SOUND, Entry("rejected", RENTAL.name), *call(RENTAL.name, "MovieTool")]),
        ("Peak use of MonitorBox", [*SOUND, Entry("began", "x", "MovieTool"), *call("y", "NavTool")]),
        ("Peak use of SongTool", [*SOUND, *(Entry("began", job, "SongTool") for job in "xyz")]),
        ("Seconds to recover", [entry for entry in SOUND if entry.what != "step"]),
    ],
)
def test_each_kind_of_fault_in_the_ledger_breaks_its_own_guarantee(subject, entries):
    assert [finding.subject for finding in tally(entries, [TRIP]) if not finding.held] == [subject]
