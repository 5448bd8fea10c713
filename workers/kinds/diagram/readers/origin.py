"""Where a text came from, and the errors and quotations that point into it."""

from dataclasses import dataclass

from workyard.schemas.errors import InvalidInput, LimitExceeded


def excerpt(text: str, width: int = 80) -> str:
    """`text` on one line, fit for a terminal."""
    line = " ".join(text.split())
    line = line if len(line) <= width else f"{line[: width - 1]}…"
    return "".join(char if char.isprintable() else "\ufffd" for char in line)


@dataclass(frozen=True)
class Origin:
    """Readers count lines from 1. `first_line` is where that line is in the file."""

    source: str = ""
    first_line: int = 1

    def syntax_error(self, line: int | None, problem: str) -> InvalidInput:
        return InvalidInput(self._locate(problem, line), code="SYNTAX_ERROR")

    def unsupported(self, problem: str) -> InvalidInput:
        """Of several diagrams in a file, the line tells which."""
        return InvalidInput(self._locate(problem, 1 if self.first_line > 1 else None), code="UNSUPPORTED_INPUT_TYPE")

    def too_large(self, problem: str) -> LimitExceeded:
        return LimitExceeded(self._locate(problem))

    def quote(self, line: int, text: str) -> str:
        return f'line {self.line_in_file(line)}: "{excerpt(text, 300)}"'

    def line_in_file(self, line: int) -> int:
        return self.first_line + line - 1

    def _locate(self, problem: str, line: int | None = None) -> str:
        place = ", ".join(filter(None, [self.source, f"line {self.line_in_file(line)}" if line else ""]))
        return f"{place}: {problem}" if place else problem[0].upper() + problem[1:]
