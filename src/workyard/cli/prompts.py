"""Puts jobs' questions to the person at the terminal, without ever blocking: a question may close by itself."""

import getpass
import os
import select
import sys
import termios
from contextlib import suppress

from workyard.cli.inputs import parse_object
from workyard.cli.output import complain, describe_question, how_to_answer, say
from workyard.managers import GeneralManager
from workyard.schemas.errors import Conflict, InvalidInput
from workyard.schemas.jobs import Question

_HINTS = {"confirm": 'approve, approve {"edited": "arguments"}, or reject', "input": "Type a reply, or /cancel"}
_YES_OR_NO = {"yes": "approve", "no": "reject"}


def user_name() -> str | None:
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return None


def _at_a_terminal() -> bool:
    if sys.stdin is None or not sys.stdin.isatty():
        return False
    with suppress(OSError):  # the shell would stop a background job that touched its terminal
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    return True


def _read_answer(question: Question, line: str) -> tuple[str, str]:
    """The choice, for which its first letters will do, and the rest of the line."""
    if question.type == "input":
        return ("cancel", "") if line == "/cancel" else ("reply", line)
    word, _, rest = line.partition(" ")
    words = {choice: choice for choice in question.choices} | (_YES_OR_NO if question.type == "confirm" else {})
    matches = [choice for spelling, choice in words.items() if word and spelling.startswith(word.lower())]
    return matches[0] if len(matches) == 1 else word, rest.strip()


class Prompts:
    def __init__(self, manager: GeneralManager) -> None:
        self._manager = manager
        self._attended = _at_a_terminal()
        self._open: dict[str, tuple[str, Question]] = {}
        self._shown: str | None = None

    @property
    def asking(self) -> bool:
        return self._shown in self._open

    def opened(self, job_id: str, question: Question) -> None:
        if question.id not in self._open:
            self._open[question.id] = job_id, question
            if not self._attended:
                self._show_unattended(job_id, question)

    def closed(self, question_id: str) -> None:
        self._open.pop(question_id, None)

    def poll(self) -> None:
        if not (self._attended and self._open):
            return
        # A lock question needs no answer, so it must not stand in the way of one that does.
        job_id, question = min(self._open.values(), key=lambda item: item[1].type == "lock")
        if question.id != self._shown:
            termios.tcflush(sys.stdin, termios.TCIFLUSH)  # what was typed before it was shown is no answer to it
            say(f"? {job_id[:8]}: {describe_question(question)}", "yellow")
            say(f"  {_HINTS.get(question.type) or ', '.join(question.choices)}:", "bold yellow")
            self._shown = question.id
        elif select.select([sys.stdin], [], [], 0)[0]:
            if line := sys.stdin.buffer.readline().decode(sys.stdin.encoding, "replace"):
                self._answer(job_id, question, line.strip())
            else:
                self._attended, self._shown = False, None
                self._show_unattended(job_id, question)

    def _show_unattended(self, job_id: str, question: Question) -> None:
        advice = "It is in line." if question.type == "lock" else f"Answer with: {how_to_answer(job_id, question)}"
        say(f"? {describe_question(question)}\n  {advice}", "yellow")

    def _answer(self, job_id: str, question: Question, line: str) -> None:
        choice, rest = _read_answer(question, line)
        try:
            args = parse_object(rest, "The edit") if choice == "approve" and rest else None
            self._manager.answer(
                job_id, question.id, choice, text=rest if rest and args is None else None, args=args, by=user_name()
            )
        except InvalidInput as error:
            complain(error.message)
            return
        except Conflict as error:
            complain(error.message)
        self.closed(question.id)
