"""What flowcharts and state, class and ER diagrams share: blocks, styles, directions, notes and labels."""

import re
from collections import defaultdict

from lark import Token

from workyard.workers.kinds.diagram.manifests.manifest import Direction, Edge, Group, Node, Shape
from workyard.workers.kinds.diagram.readers import labels, styles
from workyard.workers.kinds.diagram.readers.mermaid import grammars, syntax
from workyard.workers.kinds.diagram.readers.mermaid.syntax import Statement, tokens
from workyard.workers.kinds.diagram.readers.origin import excerpt
from workyard.workers.kinds.diagram.readers.reading import Draft, Reading

_DIRECTIONS: dict[str, Direction] = {"BT": "BT", "^": "BT", "LR": "LR", ">": "LR", "RL": "RL", "<": "RL"}
_HEADER = re.compile(r"\s*[\w-]+[^\S\n]*+(\w\w\b|[<>^])?")
_QUOTED_START = re.compile(r'"(.*)"|"([^"]*+)"(.*)', re.S)
_TITLED_SUBGRAPH = re.compile(rf'("[^"]*+"|[^\["]*+)\s*+({grammars.SQUARE})')
# A keyword, the names that it applies to, and the rest.
_ASSIGNMENT = re.compile(r"\w+\s++([^\s,]++(?:\s*+,\s*+[^\s,]++)*+)\s*+(.*)")


class Chart:
    """Has a method for each statement of its grammar. `shape` is that of a new node.

    With `markdown`, every label is Markdown, and not only one in backticks.
    """

    grammar: str
    shape: Shape
    markdown = True

    def __init__(self, text: str, draft: Draft) -> None:
        self.text, self.draft = text, draft
        self.autocorrected = labels.has_autocorrected_quotes(text)
        self.open: list[tuple[Token, Group, list[str]]] = []
        self.closed: list[tuple[Group, list[str]]] = []
        self.class_css: defaultdict[str, dict[str, str]] = defaultdict(dict)
        self.classes_of: defaultdict[str, list[str]] = defaultdict(list)
        self.node_css: defaultdict[str, dict[str, str]] = defaultdict(dict)

    def read(self) -> Reading:
        if syntax.ICON.search(self.text):
            self.draft.note("Font Awesome icons are left out; their labels keep their words.")
        if self.text.count("$$") > 1:
            self.draft.note("Formulas between $$ marks are shown as they are written.")
        header = _HEADER.match(self.text)
        self.draft.direction = _DIRECTIONS.get(((header and header[1]) or "").upper(), "TB")
        for statement in syntax.parse(self.grammar, self.text, self.draft.origin):
            getattr(self, statement.data)(statement)
        return self.finish()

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
        self._enter(token, group)

    def end(self, statement: Statement) -> None:
        (token,) = tokens(statement)
        if not self.open:
            opener = "subgraph" if token == "end" else "{"
            raise self.draft.origin.syntax_error(token.line, f'"{token}" has no "{opener}" to close.')
        _, group, members = self.open.pop()
        self.closed.append((group, members))

    close = end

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
            self.node_css[name] |= declared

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
            closer = "end" if token.type == "SUBGRAPH" else "}"
            raise draft.origin.syntax_error(token.line, f'`{excerpt(token)}` has no "{closer}".')
        # As in Mermaid, what several subgraphs mention belongs to the one that ends first.
        for group, members in self.closed:
            for member in members:
                draft.place(member, group.id)
        for node in draft.nodes.values():
            default = {} if node.shape in ("start", "end") else self.class_css["default"]
            if css := default | self._class_css(node.id) | self.node_css[node.id]:
                node.style = styles.from_css(css)
        for group in draft.groups.values():
            group.style = styles.from_css(self._class_css(group.id) | self.node_css[group.id])
        return draft.finish("mermaid")

    def _label(self, text: str) -> str:
        text = text.strip()
        if text.startswith("“") and text.endswith("”") and not self.autocorrected:
            self.draft.note('Curly quotes around a label are shown as part of it. Use " to quote a label.')
            return self._shown(text)
        if quoted := _QUOTED_START.fullmatch(text):
            return self._shown(quoted[1].replace('\\"', '"') if quoted[1] is not None else quoted[2] + quoted[3])
        return self._shown(labels.unquote(text))

    def _shown(self, text: str, *, markdown: bool = False) -> str:
        """Mermaid puts a label into the page as HTML."""
        markup = syntax.markup(text, markdown=markdown or self.markdown)
        for tag in labels.stray_tags(markup)[:3]:
            self.draft.note(f'"{excerpt(tag)}" is hidden, as Mermaid takes it for HTML. Write "#lt;" to show a "<".')
        return labels.from_html(markup)

    def _enter(self, token: Token, group: Group) -> None:
        self.open.append((token, group, []))
        self.draft.check_depth(len(self.open))

    def _add_note(self, text: str, about: str | None, *, before: bool) -> str:
        note = self.draft.add_node(Node(id=self._own_id("note"), label=self._shown(text), shape="note")).id
        if about:
            source, target = (note, about) if before else (about, note)
            self.draft.add_edge(Edge(source=source, target=target, line="anchor", head="none"))
        return note

    def _add_classes(self, name: str, statement: Statement) -> None:
        self.classes_of[name] += syntax.part(statement, "STYLE_CLASSES")[3:].replace(",", " ").split()[:20]

    def _assignment(self, statement: Statement) -> tuple[list[str], str]:
        (token,) = tokens(statement)
        found = _ASSIGNMENT.match(token)
        if not found:
            raise self.draft.origin.syntax_error(token.line, f"a name is missing in `{excerpt(token)}`.")
        return [name.strip(' "') for name in found[1].split(",")], found[2].partition("%%")[0]

    def _class_css(self, name: str) -> dict[str, str]:
        return {key: value for each in self.classes_of[name] for key, value in self.class_css[each].items()}

    def _declare(self, name: str) -> Node:
        """The node of that name. For a subgraph's name, a stand-in that takes a shape and a label to no effect."""
        if name in self.draft.nodes:
            return self.draft.nodes[name]
        node = Node(id=name, label=labels.tidy(name), shape=self.shape)
        return node if name in self.draft.groups else self.draft.add_node(node)

    def _note_shadowed(self, group: Group, label: str) -> None:
        if label != group.label:
            self.draft.note(f'"{excerpt(label)}" is left out, as its id "{excerpt(group.id)}" belongs to a subgraph.')

    def _own_id(self, kind: str) -> str:
        """An id for a part that the author did not name."""
        return f"{kind}:{len(self.draft.nodes) + len(self.draft.edges) + len(self.draft.groups)}"

    def _mention(self, name: str) -> None:
        if self.open:
            self.open[-1][2].append(name)
