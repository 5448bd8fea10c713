"""The lines of a list that a message names: "1 and 3", "2-4", "the first and the third"."""

import re
from collections.abc import Sequence

from workyard.orchestrator.chat.lexicon import ORDINALS, ROLES

_NUMBER = r"#?[1-9]\d?(?![0-9a-z:]|\.\d|-(?![1-9]\d?(?![0-9a-z:-])))(?:번째?|番目?)?"
_ORDINAL = "(?:" + "|".join(ROLES[f"nth_{place}"].pattern for place in ORDINALS) + ")"
_THROUGH = r"[-–~〜]|to|through|부터|から"
_JOINED = rf"(?:, and|,|and|&|or|이?랑|하고|이?나|[와과とか、]|{_THROUGH})"
_NUMBERS = re.compile(rf"(?<![0-9a-z.:-]){_NUMBER}(?: ?{_JOINED}? ?{_NUMBER})*(?:까지|まで)?")
_ORDINALS = re.compile(rf"{_ORDINAL}(?: ?{_JOINED} ?(?:the )?{_ORDINAL})*(?:까지|まで)?")
_PART = re.compile(rf"(?P<through>(?:{_THROUGH}) ?(?:the )?)?(?P<line>{_NUMBER}|{_ORDINAL})")
_LOOSE = re.compile(rf"{_THROUGH}|\bor\b|나|か")


def named_in(text: str) -> list[int]:
    return [line for run in _runs_of(text).findall(text) for line in _lines_of(run)]


def are_named_plainly(text: str) -> bool:
    """Not with a range, an "or" or other words between them."""
    return len(runs := _runs_of(text).findall(text)) == 1 and not _LOOSE.search(runs[0])


def as_ids(text: str, ids: Sequence[str]) -> str:
    return _runs_of(text).sub(lambda run: f" {' '.join(ids[line - 1] for line in _lines_of(run[0]))} ", text)


def _runs_of(text: str) -> re.Pattern[str]:
    """Beside a number, "first" is no line: "cancel 3 first", "the first 3"."""
    return _NUMBERS if _NUMBERS.search(text) else _ORDINALS


def _lines_of(run: str) -> list[int]:
    lines: list[int] = []
    for part in _PART.finditer(run):
        digits = re.search(r"\d+", part["line"])
        line = int(digits[0]) if digits else next(n for n in ORDINALS if ROLES[f"nth_{n}"].match(part["line"]))
        lines += [*range(lines[-1] + 1, line), line] if part["through"] and lines else [line]
    return lines
