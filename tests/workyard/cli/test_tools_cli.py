"""`workyard tools`, `workyard answer`, and the prompts of `workyard run` at a terminal."""

import json
import os
import pty
import select
import subprocess
from contextlib import closing, contextmanager, suppress

import pytest

from tests.harness.fleet import WORKYARD, Fleet
from tests.harness.ledger import until


@pytest.fixture(scope="module")
def yard(tmp_path_factory):
    with closing(Fleet(tmp_path_factory.mktemp("fleet"), "tests.apps.tools:app")) as fleet:
        fleet.worker()
        yield fleet


def park(yard, status, tool, **args):
    return yard.wait_for_status(yard.manager.start("tool", {"tool": tool, "args": args}).id, status)


class Terminal:
    def __init__(self, descriptor, process):
        self.descriptor, self.process, self.unread = descriptor, process, b""

    def read(self):
        with suppress(OSError):  # the command has exited
            while select.select([self.descriptor], [], [], 0)[0] and (more := os.read(self.descriptor, 65536)):
                self.unread += more
                print(more.decode(errors="replace"), end="")  # shown if the test fails
        return self.unread

    def expect(self, text):
        until(lambda: text.encode() in self.read(), repr(text))
        self.unread = self.unread.partition(text.encode())[2]

    def type(self, keys):
        os.write(self.descriptor, keys)


@contextmanager
def run_at_a_terminal(yard, errand):
    ours, theirs = pty.openpty()
    command = [*WORKYARD, "run", "errand", "--input", json.dumps(errand), "--json"]
    options = {"env": yard.env | {"NO_COLOR": "1", "TERM": "xterm"}, "cwd": yard.folder, "start_new_session": True}
    with subprocess.Popen(command, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE, **options) as process:
        os.close(theirs)
        try:
            yield Terminal(ours, process)
        finally:
            process.kill()
            os.close(ours)


def result_of(terminal):
    """The terminal is read meanwhile, or its buffer would fill and block the command."""
    until(lambda: terminal.read() is not None and terminal.process.poll() is not None, "the command to exit")
    return json.loads(terminal.process.stdout.read())


@pytest.mark.slow
def test_tools_shows_who_holds_and_who_waits_and_answer_moves_them_on(yard):
    holder, waiter = park(yard, "waiting_confirm", "film", risky=True), park(yard, "waiting_lock", "map")
    rows = [line.split() for line in yard.cli("tools").stdout.splitlines()]
    assert ["screen", "(group)", "1/1", holder.id[:8], "confirming", waiter.id[:8]] in [row[:6] for row in rows]

    wrong = yard.cli("answer", holder.id[:8], "maybe")
    assert (wrong.returncode, wrong.stderr.strip()) == (2, "'maybe' is not a choice here. Answer approve or reject.")
    answer = ["answer", holder.id[:8], holder.question.id, "approve", "--args", '{"customer": "ada"}', "--by", "bob"]
    assert yard.cli(*answer).returncode == 0
    assert yard.manager.result(waiter.id).status == "completed"
    assert yard.ledger.wait_for("began", job=holder.id)["customer"] == "ada"
    assert yard.events(holder.id, "question.closed")[0].data["by"] == "bob"

    again = yard.cli(*answer)
    assert again.returncode != 0
    assert "has no open question" in again.stderr


def test_run_wipes_its_spinner_before_it_prints_a_line(yard):
    with run_at_a_terminal(yard, {"ask": "Ready?"}) as terminal:
        terminal.expect("Type a reply")
        busy = yard.manager.start("tool", {"tool": "map", "args": {"gate": "spinner"}})
        yard.ledger.wait_for("began", job=busy.id)  # so that the answered job has to wait for the one process
        terminal.type(b"yes\n")
        terminal.expect(" run")
        yard.ledger.open_gate("spinner")
        result_of(terminal)
        assert terminal.read().partition("✓".encode())[0].endswith(b"\x1b[2K")


def test_run_puts_each_question_to_the_person_at_the_terminal(yard):
    holder = park(yard, "waiting_confirm", "film", risky=True)
    calls = [("film", {"risky": True, "customer": name}) for name in ("first", "second", "third")]
    with run_at_a_terminal(yard, {"calls": calls}) as terminal:
        terminal.type(b"cancel\n")  # typed before any question was shown
        terminal.expect(f"job {holder.id[:8]} has it")
        terminal.expect("wait, cancel, stop_other:")
        terminal.type(b"stop\n")
        terminal.expect('"customer": "first"')
        terminal.type(b"\xff\n")
        terminal.expect("is not a choice here")
        terminal.type(b'approve {"customer": 1}\n')
        terminal.expect("is wrong at 'customer'")
        terminal.type(b'approve {"customer": "edited"}\n')
        terminal.expect('"customer": "second"')
        terminal.type(b"y\n")
        terminal.expect('"customer": "third"')
        terminal.type(b"reject Not today\n")
        result = result_of(terminal)
    assert yard.manager.status(holder.id).status == "canceled"
    assert [entry["customer"] for entry in yard.ledger.read("began", job=result["id"])] == ["edited", "second"]
    assert (terminal.process.returncode, result["status"]) == (1, "canceled")
    assert result["error"]["message"].endswith(": Not today")


def test_a_typed_reply_reaches_the_phase_as_it_is(yard):
    with run_at_a_terminal(yard, {"ask": "Who is it for?"}) as terminal:
        terminal.expect("Type a reply")
        terminal.type("cancel  the 東京 order\n".encode())
        assert result_of(terminal)["output"] == "cancel  the 東京 order"


@pytest.mark.slow
def test_with_nobody_at_a_terminal_run_says_how_to_answer_and_waits(yard):
    process = yard.spawn([*WORKYARD, "run", "errand", "--input", '{"ask": "Who?"}'])
    advice = until(lambda: process.log.read_text().partition("Answer with: workyard ")[2].partition(" reply|")[0])
    assert yard.cli(*advice.split(), "reply", "--text", "Ada").returncode == 0
    assert process.popen.wait(60) == 0
    assert "Ada" in process.log.read_text()
