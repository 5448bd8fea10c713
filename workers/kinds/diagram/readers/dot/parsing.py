"""Have Graphviz parse DOT in a child process, and turn what it says into data or into our own error."""

import re
import signal
import subprocess
import sys
from pathlib import Path

from pydantic import BaseModel

from workyard.schemas.errors import InvalidInput
from workyard.workers.kinds.diagram.readers.origin import excerpt
from workyard.workers.kinds.diagram.readers.reading import Draft

_CHILD = Path(__file__).with_name("child.py")
_TIMEOUT_SECONDS = 20
_ERROR = re.compile(r"Error: .*?line (\d+)(?: near '(.*)')?")
_COMMENT = r"(?://|#)[^\n]*+|/\*(?:[^*]|\*(?!/))*+\*/"
_STRUCTURE = re.compile(rf'"(?:[^"\\]|\\.)*+"|{_COMMENT}|(?P<mark>[{{}}<"]|/\*)', re.S)
_ANGLE = re.compile("[<>]")
_FILLER = re.compile(rf"(?:[\s;]|{_COMMENT})*+")


class Element(BaseModel):
    """`html` names the attributes that were written between angle brackets."""

    name: str
    attributes: dict[str, str]
    html: list[str]

    def get(self, attribute: str) -> str:
        return self.attributes.get(attribute, "")


class Subgraph(Element):
    parent: int | None
    nodes: list[str]


class Link(Element):
    tail: str
    head: str


class Parsed(BaseModel):
    """`graphs` begins with the root, and each subgraph's `parent` is an index into it."""

    node_count: int
    edge_count: int
    directed: bool
    graphs: list[Subgraph] = []
    nodes: list[Element] = []
    edges: list[Link] = []


def parse(text: str, draft: Draft) -> Parsed:
    limits, text = draft.limits, _first_graph(text, draft)
    command = [sys.executable, "-P", str(_CHILD), str(limits.nodes), str(limits.edges)]
    too_large = draft.origin.too_large(f"the graph expands far past the limit of {limits.edges:,} edges.")
    try:
        run = subprocess.run(command, input=text.encode(), capture_output=True, timeout=_TIMEOUT_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        raise too_large from None
    complaints = run.stderr.decode(errors="replace")
    if "memory exhausted" in complaints:
        raise draft.origin.too_large(
            f"one statement is far past the limit of {limits.nodes:,} nodes or of {limits.depth} levels."
        )
    if "scanning a quoted string" in complaints:  # we know that every string is closed
        raise draft.origin.too_large("a quoted string is longer than Graphviz's limit of 16 KB.")
    if run.returncode == -signal.SIGXCPU or "out of memory" in complaints or "MemoryError" in complaints:
        raise too_large
    if error := _ERROR.search(complaints):
        raise _syntax_error(error, text, draft)
    if run.returncode or not run.stdout:
        cause = excerpt(complaints.strip().rpartition("\n")[2]) or f"it ended with status {run.returncode}"
        raise draft.origin.syntax_error(None, f"Graphviz could not read this graph: {cause}.")
    for line in re.findall(r"Warning: syntax ambiguity.*? in line (\d+)", complaints)[:20]:
        number, source = _line(text, int(line))
        draft.unread.append(f"{draft.origin.quote(number, source)} (a name that starts with a digit needs quotes)")
    parsed = Parsed.model_validate_json(run.stdout)
    draft.check_count(parsed.node_count, limits.nodes, "nodes")
    draft.check_count(parsed.edge_count, limits.edges, "edges")
    return parsed


def _first_graph(text: str, draft: Draft) -> str:
    """Graphviz ignores what follows the first graph, and blames the last line for a string that is never closed."""
    position = depth = 0
    while found := _STRUCTURE.search(text, position):
        position, mark = found.end(), found["mark"]
        if mark == "<" and (end := _end_of_html(text, position)):
            position = end
        elif mark in ("<", '"', "/*"):
            number, source = _line(text, text.count("\n", 0, position) + 1)
            opener = "a quotation mark" if mark == '"' else f'"{mark}"'
            raise draft.origin.syntax_error(number, f"{opener} is never closed in `{excerpt(source)}`.")
        elif mark and (depth := depth + (1 if mark == "{" else -1)) <= 0:
            rest = filler.end() if (filler := _FILLER.match(text, position)) else position
            if rest < len(text):
                quotation = draft.origin.quote(text.count("\n", 0, rest) + 1, text[rest:].partition("\n")[0])
                draft.unread.append(f"{quotation} (this and what follows is after the end of the first graph)")
            return text[:position]
    return text


def _end_of_html(text: str, position: int) -> int | None:
    depth = 1
    for angle in _ANGLE.finditer(text, position):
        depth += 1 if angle[0] == "<" else -1
        if not depth:
            return angle.end()
    return None


def _line(text: str, number: int) -> tuple[int, str]:
    lines = text.rstrip().split("\n")
    number = max(1, min(number, len(lines)))
    return number, lines[number - 1]


def _syntax_error(error: re.Match[str], text: str, draft: Draft) -> InvalidInput:
    number, source = _line(text, int(error[1]))
    problem = f'"{excerpt(error[2], 20)}" is not expected' if error[2] else 'the graph ends before its closing "}"'
    return draft.origin.syntax_error(number, f"{problem} in `{excerpt(source)}`.")
