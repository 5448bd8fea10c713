"""Lines of plain text as a tree, nested by indentation, headings and list markers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Literal

from workyard.workers.kinds.diagram.readers import labels
from workyard.workers.kinds.diagram.readers.plain import arrows, branches
from workyard.workers.kinds.diagram.readers.reading import Draft

Kind = Literal["heading", "text", "step", "bullet", "branch"]

_MARKERS: list[tuple[Kind, re.Pattern[str]]] = [
    ("heading", re.compile(r"#{1,6} +")),
    ("bullet", re.compile(r"(?:[-*+–—] +|[•・●○◦▪■·‣]|[├└]─* *|\d{1,3}(?:[a-z][.):]|\.\d{1,2}\.) +)(?:\[[ x]\] +)?")),
    (
        "step",
        re.compile(
            rf"(?:[-*] +)?(?:(?:{branches.STEP_WORD}) ?(\d{{1,4}})(?!\d) ?[-.):：．–]?|[(（](\d{{1,4}})[)）]"
            r"|(\d{1,4})(?:[.．:：、](?!\d)|[)）]|단계[.:]?| [-–] )|([①-⑳]))\s*",
            re.I,
        ),
    ),
    ("bullet", re.compile(r"[a-z][.)] +")),
]
_RANKS: dict[Kind, int] = {"text": 0, "step": 1, "bullet": 2, "branch": 3}
_RULE_OR_COMMENT = re.compile(r"[-=_*~─|│ ]*|(?:// |%%).*")
_NEXT_NUMBER = re.compile(r"(?<=[\s。])\(?(\d{1,3})[.)] +|([②-⑳])(?!へ|に|から|番|으?로|번)")
_WRAPPED_WIDTH = 50


@dataclass
class Item:
    line: int
    text: str
    kind: Kind = "text"
    indent: int = 0
    number: int = 0
    children: list["Item"] = field(default_factory=list)

    def descendants(self) -> Iterator["Item"]:
        for child in self.children:
            yield child
            yield from child.descendants()


def parse_items(text: str, draft: Draft) -> list[Item]:
    roots: list[Item] = []
    stack: list[Item] = []
    for item in chain.from_iterable(map(_split_numbered, _joined(_lines(text)))):
        if item.kind == "text" and branches.starts_with_answer(item.text) and any(i.kind == "step" for i in stack):
            item.kind = "branch"
        while stack and _rank(stack[-1]) >= _rank(item):
            stack.pop()
        (stack[-1].children if stack else roots).append(item)
        draft.check_depth(len(stack))
        stack.append(item)
    return roots


def _rank(item: Item) -> tuple[int, int]:
    return (-1, item.number) if item.kind == "heading" else (item.indent, _RANKS[item.kind])


def _lines(text: str) -> Iterator[Item]:
    for number, line in enumerate(text.split("\n"), 1):
        line = line.replace("\u3000", "  ").expandtabs(4)
        content = labels.tidy(line.lstrip(" │"))
        if _RULE_OR_COMMENT.fullmatch(content):
            continue
        item = Item(number, content, indent=len(line) - len(line.lstrip(" │")))
        markers = [(kind, found) for kind, marker in _MARKERS if (found := marker.match(content))]
        # The longest wins, so that "- Step 1:" is a step and "3.1." is not.
        if markers:
            kind, found = max(markers, key=lambda marker: marker[1].end())
            rest = content[found.end() :].strip()
            # In "Step 1 -> Step 2" the number is part of a name.
            if rest and not (kind == "step" and arrows.starts_with_arrow(content[found.end() - 1 :].lstrip())):
                item.kind, item.text = kind, rest
                item.number = branches.step_number(found[found.lastindex]) if found.lastindex else found[0].count("#")
        yield item


def _joined(items: Iterator[Item]) -> Iterator[Item]:
    """A chain of arrows or a sentence that runs over several lines, as one item."""
    runs: list[list[Item]] = []
    for item in items:
        if runs and item.kind == "text" and _continues(runs[-1][-1], item):
            runs[-1].append(item)
        elif not (runs and runs[-1][0].kind == "step" and item.text in ("↓", "⬇", "⇩")):
            runs.append([item])
    for run in runs:
        run[0].text = " ".join(item.text for item in run)
        yield run[0]


def _continues(previous: Item, item: Item) -> bool:
    if previous.kind != "step" and (arrows.starts_with_arrow(item.text) or arrows.ends_with_arrow(previous.text)):
        # Two whole chains are not one, even if the first is cut short.
        return arrows.starts_with_arrow(item.text) or not arrows.has_arrow(item.text) or item.indent > previous.indent
    return (
        item.line == previous.line + 1
        and len(previous.text) >= _WRAPPED_WIDTH
        and (item.text[0].islower() or bool(re.search(r"(?:,| (?:the|an?|and|to|from|in|of))$", previous.text)))
        and not previous.text.endswith((".", ":", "?"))
        and not (arrows.has_arrow(previous.text) or arrows.has_arrow(item.text))
    )


def _split_numbered(item: Item) -> Iterator[Item]:
    """`1. Mix 2. Bake` on one line, perhaps after a caption."""
    caption, rest = arrows.split_at_colon(item.text)
    if item.kind == "text" and (first := re.match(r"\(?1[.)] +|①", rest)):
        yield Item(item.line, f"{caption}:", indent=item.indent)
        item = Item(item.line, rest[first.end() :], "step", item.indent, 1)
    start, number = 0, item.number
    for found in _NEXT_NUMBER.finditer(item.text) if item.kind == "step" else ():
        before = item.text[max(start, found.start() - 12) : found.start()]
        if branches.step_number(found[1] or found[2]) == number + 1 and not branches.points_at_a_number(before):
            yield Item(item.line, item.text[start : found.start()].strip(" ,;→"), "step", item.indent, number)
            start, number = found.end(), number + 1
    yield Item(item.line, item.text[start:], item.kind, item.indent, number)
