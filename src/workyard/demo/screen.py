"""The demo's output: a live board at a terminal, and plain lines anywhere else."""

import math
import os
import select
import sys
import termios
import time
import tty
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from workyard.demo import board
from workyard.demo.errands import ERRANDS
from workyard.demo.stage import Scene
from workyard.demo.tally import Finding

MAX_WIDTH = 100


class Screen:
    def __init__(self) -> None:
        if reconfigure := getattr(sys.stdout, "reconfigure", None):
            reconfigure(errors="replace")  # a mark that the encoding lacks must not end the show
        self._console = Console(markup=False, emoji=False, highlight=False)
        self._live = Live(console=self._console, auto_refresh=False, transient=True, vertical_overflow="crop")
        self._animated = self._console.is_interactive
        self._began = time.monotonic()
        self._act = ""
        self._lines: list[Text] = []
        self._prompt: Text | None = None
        self.attended = self._animated and _has_keyboard()

    @contextmanager
    def showing(self) -> Iterator[None]:
        title = Text.assemble(("Workyard demo", "bold"), f": {len(ERRANDS)} jobs share simulated devices.")
        if not self._animated:
            self._print(title)
            yield
            return
        with self._live:
            yield
        self._print(title, *self._lines)

    def begin(self, act: str) -> None:
        self._act = act

    def tell(self, text: str, style: str = "") -> None:
        self._lines.append(Text.assemble((f"{self._elapsed:4.1f} s  ", "dim"), (text, style)))
        self._prompt = None
        if not self._animated:
            self._print(self._lines[-1])

    def ask(self, question: str, seconds_left: float) -> None:
        keys = " y approves, n rejects." if self.attended else ""
        countdown = f" Approving in {math.ceil(seconds_left)} s."
        self._prompt = Text.assemble((f" {question} ", "bold black on yellow"), (keys, "bold"), (countdown, "dim"))

    def show(self, scene: Scene) -> None:
        if self._animated:
            panels = board.panels(scene, self._act, self._elapsed, min(self._console.width, MAX_WIDTH))
            room = max(1, self._console.height - board.HEIGHT - 1)
            lines = [*self._lines, *([self._prompt] if self._prompt else [])][-room:]
            self._live.update(Group(*panels, board.one_line_each(lines)), refresh=True)

    def conclude(self, findings: list[Finding], held: bool) -> None:
        self._print(Text(), Text("Counted from the devices' own ledger:", "bold"))
        for finding in findings:
            mark, color = ("ok", "green") if finding.held else ("BROKEN", "bold red")
            mark = "✓" if finding.held and self._animated else mark
            line = Text.assemble((f"  {mark} ", color), f"{finding.subject:<23}", (f"{finding.figure:>8}", "bold"))
            self._print(line.append(f"  {finding.remark}".rstrip(), "dim"))
        verdict = ("Every guarantee held.", "bold green") if held else ("A guarantee was broken.", "bold red")
        self._print(Text(), Text(*verdict))

    @contextmanager
    def keys(self) -> Iterator[Callable[[], str]]:
        """Gives a function that returns the key just pressed, if any, without waiting."""
        if not self.attended:
            yield lambda: ""
            return
        before = termios.tcgetattr(0)
        try:
            tty.setcbreak(0)  # also drops what was typed before the question
            yield lambda: os.read(0, 1).decode("latin-1").lower() if select.select([0], [], [], 0)[0] else ""
        finally:
            termios.tcsetattr(0, termios.TCSAFLUSH, before)

    @property
    def _elapsed(self) -> float:
        return time.monotonic() - self._began

    def _print(self, *lines: Text) -> None:
        for line in lines:
            self._console.print(line, soft_wrap=True)


def _has_keyboard() -> bool:
    """A background job would be stopped if it touched the terminal's input."""
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False
