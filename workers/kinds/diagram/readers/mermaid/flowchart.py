"""Read a Mermaid flowchart."""

import re
import textwrap
from collections import Counter, defaultdict
from itertools import product

from lark import Token

from workyard.workers.kinds.diagram.manifests.manifest import Arrow, Edge, Line, Node
from workyard.workers.kinds.diagram.readers import styles
from workyard.workers.kinds.diagram.readers.mermaid import grammars, shapes, syntax
from workyard.workers.kinds.diagram.readers.mermaid.chart import Chart
from workyard.workers.kinds.diagram.readers.mermaid.syntax import Statement, branches, tokens
from workyard.workers.kinds.diagram.readers.origin import excerpt
from workyard.workers.kinds.diagram.readers.reading import Draft, Reading

_ARROWS: dict[str, Arrow] = {">": "arrow", "<": "arrow", "o": "circle", "x": "cross"}
_LINES: dict[str, Line] = {"~": "invisible", "=": "thick", ".": "dotted"}
_WORDED_LINK = re.compile(grammars.WORDED_LINK)


class Flowchart(Chart):
    grammar, shape, markdown = grammars.FLOWCHART, "box", False

    def __init__(self, text: str, draft: Draft) -> None:
        super().__init__(text, draft)
        self.edge_ids: dict[str, int] = {}
        self.parallel: Counter[tuple[str, str]] = Counter()
        self.edge_css: defaultdict[str, dict[str, str]] = defaultdict(dict)

    def chain(self, statement: Statement) -> None:
        parts = branches(statement)
        ends = [[name for node in branches(nodes) if (name := self._node(node))] for nodes in parts[::2]]
        for link, sources, targets in zip(parts[1::2], ends, ends[1:], strict=False):
            self._link(link, sources, targets)

    def style(self, statement: Statement) -> None:
        super().style(statement)
        for name in self._assignment(statement)[0]:
            self._declare(name)

    def link_style(self, statement: Statement) -> None:
        positions, css = self._assignment(statement)
        declared = styles.declarations(css)
        for position in positions:
            self.edge_css[position] |= declared

    def finish(self) -> Reading:
        by_class = {index: self._class_css(name) for name, index in self.edge_ids.items() if name in self.classes_of}
        for index, edge in enumerate(self.draft.edges):
            if css := self.edge_css["default"] | by_class.get(index, {}) | self.edge_css[str(index)]:
                edge.style = styles.from_css(css)
        return super().finish()

    def _node(self, tree: Statement) -> str | None:
        first, *details = tokens(tree)
        name = str(first)
        if name in self.edge_ids and [detail.type for detail in details] == ["DATA"]:
            return None  # an edge's animation or curve
        node = self._declare(name)
        self._mention(name)
        for detail in details:
            if detail.type == "SHAPE":
                node.shape, inside = shapes.from_brackets(detail)
                node.label = self._label(inside)
            elif detail.type == "DATA":
                self._apply_data(node, detail)
            else:
                self.classes_of[name] += detail[3:].strip().split(",")
        if name in self.draft.groups and node.label != name:
            self._note_shadowed(self.draft.groups[name], node.label)
        return name

    def _apply_data(self, node: Node, token: Token) -> None:
        body = token[2:-1] if '"' in token else re.sub("[“”]", '"', token[2:-1])
        body = re.sub(r'"[^"]*"', lambda string: re.sub(r"\n\s*", "<br>", string[0]), body)
        body = re.sub(r"\b(shape|label):(?=\S)", r"\1: ", body).expandtabs()
        block = "\n" in body and not re.search(r",\s*\n", body)
        data = syntax.settings(textwrap.dedent(body) if block else f"{{{body}}}")
        if data is None:
            raise self.draft.origin.syntax_error(token.line, f"`{excerpt(token)}` is not a list of `name: value`.")
        if "label" in data:
            node.label = self._shown(data["label"], markdown=data.get("labelType", "markdown") == "markdown")
        if "shape" in data:
            node.shape = shapes.NAMED.get(data["shape"], "box")
            if data["shape"] not in shapes.NAMED:
                self.draft.note(f'The shape "{excerpt(data["shape"])}" is drawn as a box.')
        if "icon" in data or "img" in data:
            self.draft.note("Icons and images are drawn as boxes with their labels.")

    def _link(self, tree: Statement, sources: list[str], targets: list[str]) -> None:
        parts = {token.type: token.strip() for token in tokens(tree)}
        if worded := _WORDED_LINK.match(parts.get("WORDED_LINK", "")):
            words, closing = (part for part in worded.groups()[1:] if part)
            stroke = worded[1] + closing
        else:
            words, stroke = parts.get("PIPED", "")[1:-1], parts["LINK"]
        line = next((line for mark, line in _LINES.items() if mark in stroke), "solid")
        head, tail, label = _ARROWS.get(stroke[-1], "none"), _ARROWS.get(stroke[0], "none"), self._label(words)
        for source, target in product(sources, targets):
            count = self.parallel[source, target]
            self.parallel[source, target] += 1
            own_id = parts.get("LINK_ID", "")[:-1] or f"L_{source}_{target}_{count + 1 if count else 0}"
            self.edge_ids[own_id] = len(self.draft.edges)
            self.draft.add_edge(Edge(source=source, target=target, label=label, line=line, head=head, tail=tail))
