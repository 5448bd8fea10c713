"""Read a Mermaid flowchart."""

import re
import textwrap
from collections import Counter, defaultdict
from itertools import product

from lark import Token, Tree

from workyard.workers.kinds.diagram.manifests.manifest import Arrow, Direction, Edge, Group, Line, Node
from workyard.workers.kinds.diagram.readers import labels, styles
from workyard.workers.kinds.diagram.readers.mermaid import flowchart_grammar, shapes, syntax
from workyard.workers.kinds.diagram.readers.mermaid.syntax import Statement, tokens
from workyard.workers.kinds.diagram.readers.origin import excerpt
from workyard.workers.kinds.diagram.readers.reading import Draft, Reading

_DIRECTIONS: dict[str, Direction] = {"BT": "BT", "^": "BT", "LR": "LR", ">": "LR", "RL": "RL", "<": "RL"}
_ARROWS: dict[str, Arrow] = {">": "arrow", "<": "arrow", "o": "circle", "x": "cross"}
_LINES: dict[str, Line] = {"~": "invisible", "=": "thick", ".": "dotted"}
_HEADER = re.compile(r"\s*[\w-]+[^\S\n]*+(\w\w\b|[<>^])?")
_OPEN_BREAK = re.compile(r'<br(?![A-Za-z])[^<>"]*+"?+(?:[\])}<]|$)')
_QUOTED_START = re.compile(r'"(.*)"|"([^"]*+)"(.*)', re.S)
_WORDED_LINK = re.compile(flowchart_grammar.WORDED_LINK)
_TITLED_SUBGRAPH = re.compile(rf'("[^"]*+"|[^\["]*+)\s*+({flowchart_grammar.SQUARE})')
# A keyword, the names that it applies to, and the rest.
_ASSIGNMENT = re.compile(r"\w+\s++([^\s,]++(?:\s*+,\s*+[^\s,]++)*+)\s*+(.*)")


def read_flowchart(text: str, draft: Draft) -> Reading:
    statements = syntax.parse(flowchart_grammar.parser(), text, draft.origin)
    for number, line in enumerate(text.split("\n"), 1):
        if _OPEN_BREAK.search(line) and not line.lstrip().startswith("%%"):
            # Mermaid hides the rest of such a label. We show it, but cannot know what was meant.
            draft.unread.append(f'{draft.origin.quote(number, line)} ("<br" lacks its ">")')
    if syntax.ICON.search(text):
        draft.note("Font Awesome icons are left out; their labels keep their words.")
    header = _HEADER.match(text)
    draft.direction = _DIRECTIONS.get(((header and header[1]) or "").upper(), "TB")
    chart = _Flowchart(draft, autocorrected=labels.has_autocorrected_quotes(text))
    for statement in statements:
        getattr(chart, statement.data)(statement)
    return chart.finish()


def _branches(statement: Statement) -> list[Statement]:
    return [child for child in statement.children if isinstance(child, Tree)]


class _Flowchart:
    """Has a method for each statement of the grammar."""

    def __init__(self, draft: Draft, *, autocorrected: bool) -> None:
        self.draft = draft
        self.autocorrected = autocorrected
        self.open: list[tuple[Token, Group, list[str]]] = []
        self.closed: list[tuple[Group, list[str]]] = []
        self.edge_ids: dict[str, int] = {}
        self.parallel: Counter[tuple[str, str]] = Counter()
        self.class_css: defaultdict[str, dict[str, str]] = defaultdict(dict)
        self.classes_of: defaultdict[str, list[str]] = defaultdict(list)
        self.node_css: defaultdict[str, dict[str, str]] = defaultdict(dict)
        self.edge_css: defaultdict[str, dict[str, str]] = defaultdict(dict)

    def chain(self, statement: Statement) -> None:
        parts = _branches(statement)
        ends = [[name for node in _branches(nodes) if (name := self._node(node))] for nodes in parts[::2]]
        for link, sources, targets in zip(parts[1::2], ends, ends[1:], strict=False):
            self._link(link, sources, targets)

    def subgraph(self, statement: Statement) -> None:
        (token,) = tokens(statement)
        heading, _, classes = token.removeprefix("subgraph").strip().partition(":::")
        if titled := _TITLED_SUBGRAPH.fullmatch(heading.strip()):
            name, title = labels.unquote(titled[1]), self._label(titled[2][1:-1])
        elif heading.count("[") > heading.count("]") and '"' not in heading:
            raise self.draft.origin.syntax_error(token.line, f'"[" is never closed in `{excerpt(token)}`.')
        else:
            name, title = labels.unquote(heading), self._label(heading)
            # A title of several words is no id: two subgraphs may share it.
            name = name if len(name.split()) == 1 else ""
        name = name or f"subGraph{len(self.closed)} {len(self.open)}"
        group = self.draft.groups.get(name) or self.draft.add_group(Group(id=name, label=title))
        if (node := self.draft.nodes.pop(name, None)) and node.label != name:
            self._note_shadowed(group, node.label)
        self._note_shadowed(group, title)
        self.classes_of[name] += classes.split()
        self._mention(name)
        self.open.append((token, group, []))
        self.draft.check_depth(len(self.open))

    def end(self, statement: Statement) -> None:
        if not self.open:
            raise self.draft.origin.syntax_error(tokens(statement)[0].line, '"end" has no "subgraph" to close.')
        _, group, members = self.open.pop()
        self.closed.append((group, members))

    def direction(self, statement: Statement) -> None:
        direction = _DIRECTIONS.get(tokens(statement)[0][-2:], "TB")
        if self.open:
            self.open[-1][1].direction = direction
        elif self.draft.direction == "TB":
            self.draft.direction = direction

    def class_def(self, statement: Statement) -> None:
        names, css = self._assignment(statement)
        declared = styles.declarations(css)
        for name in names:
            self.class_css[name] |= declared

    def classes(self, statement: Statement) -> None:
        names, classes = self._assignment(statement)
        for name in names:
            self.classes_of[name] += classes.replace(",", " ").split()[:20]

    def style(self, statement: Statement) -> None:
        names, css = self._assignment(statement)
        declared = styles.declarations(css)
        for name in names:
            self._declare(name)
            self.node_css[name] |= declared

    def link_style(self, statement: Statement) -> None:
        positions, css = self._assignment(statement)
        declared = styles.declarations(css)
        for position in positions:
            self.edge_css[position] |= declared

    def click(self, _: Statement) -> None:
        self.draft.note('Links and callbacks set with "click" are left out of the picture.')

    def description(self, _: Statement) -> None:
        self.draft.note("The accessible title and description are left out of the picture.")

    def title(self, statement: Statement) -> None:
        self.draft.title = self._label(tokens(statement)[0].split(None, 1)[1])

    def finish(self) -> Reading:
        draft = self.draft
        if self.open:
            token = self.open[-1][0]
            raise draft.origin.syntax_error(token.line, f'`{excerpt(token)}` has no "end".')
        # As in Mermaid, what several subgraphs mention belongs to the one that ends first.
        for group, members in self.closed:
            for member in members:
                draft.place(member, group.id)
        for node in draft.nodes.values():
            if css := self.class_css["default"] | self._class_css(node.id) | self.node_css[node.id]:
                node.style = styles.from_css(css)
        for group in draft.groups.values():
            group.style = styles.from_css(self._class_css(group.id) | self.node_css[group.id])
        by_class = {index: self._class_css(name) for name, index in self.edge_ids.items() if name in self.classes_of}
        for index, edge in enumerate(draft.edges):
            if css := self.edge_css["default"] | by_class.get(index, {}) | self.edge_css[str(index)]:
                edge.style = styles.from_css(css)
        return draft.finish("mermaid")

    def _label(self, text: str) -> str:
        text = text.strip()
        if text.startswith("“") and text.endswith("”") and not self.autocorrected:
            self.draft.note('Curly quotes around a label are shown as part of it. Use " to quote a label.')
            return syntax.label(text)
        if quoted := _QUOTED_START.fullmatch(text):
            return syntax.label(quoted[1].replace('\\"', '"') if quoted[1] is not None else quoted[2] + quoted[3])
        return syntax.label(labels.unquote(text))

    def _assignment(self, statement: Statement) -> tuple[list[str], str]:
        (token,) = tokens(statement)
        found = _ASSIGNMENT.match(token)
        if not found:
            raise self.draft.origin.syntax_error(token.line, f"a name is missing in `{excerpt(token)}`.")
        return [name.strip() for name in found[1].split(",")], found[2].partition("%%")[0]

    def _class_css(self, name: str) -> dict[str, str]:
        return {key: value for each in self.classes_of[name] for key, value in self.class_css[each].items()}

    def _declare(self, name: str) -> Node:
        """The node of that name. For a subgraph's name, a stand-in that takes a shape and a label to no effect."""
        if name in self.draft.nodes:
            return self.draft.nodes[name]
        node = Node(id=name, label=labels.tidy(name))
        return node if name in self.draft.groups else self.draft.add_node(node)

    def _note_shadowed(self, group: Group, label: str) -> None:
        if label != group.label:
            self.draft.note(f'"{excerpt(label)}" is left out, as its id "{excerpt(group.id)}" belongs to a subgraph.')

    def _mention(self, name: str) -> None:
        if self.open:
            self.open[-1][2].append(name)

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
            node.label = syntax.label(data["label"], markdown=data.get("labelType", "markdown") == "markdown")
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
