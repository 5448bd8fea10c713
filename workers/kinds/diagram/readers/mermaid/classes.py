"""Read a Mermaid class diagram."""

import re

from workyard.workers.kinds.diagram.manifests.manifest import Arrow, Edge, Group, Line, Node, Row, RowKind
from workyard.workers.kinds.diagram.readers.mermaid import grammars
from workyard.workers.kinds.diagram.readers.mermaid.chart import Chart
from workyard.workers.kinds.diagram.readers.mermaid.syntax import Statement, branches, code, part, tokens
from workyard.workers.kinds.diagram.readers.reading import Draft, Reading

_RELATION = re.compile(grammars.CLASS_RELATION)
_ARROWS: dict[str | None, Arrow] = {
    None: "none",
    "<|": "triangle",
    "|>": "triangle",
    "<": "open",
    ">": "open",
    "*": "diamond",
    "o": "hollow_diamond",
    "()": "ring",
}
_CLASSIFIERS: dict[str, RowKind] = {"*": "abstract", "$": "static"}


class ClassChart(Chart):
    grammar, shape = grammars.CLASSES, "table"

    def __init__(self, text: str, draft: Draft) -> None:
        super().__init__(text, draft)
        self.generics: dict[str, str] = {}

    def relation(self, statement: Statement) -> None:
        (arrow,) = (token for token in tokens(statement) if token.type == "RELATION")
        found = _RELATION.fullmatch(arrow)
        assert found is not None
        tail, head = _ARROWS[found[1]], _ARROWS[found[3]]
        source, target = (
            self._interface(name) if (own, other) == ("ring", "none") else self._class(name).id
            for name, own, other in zip(branches(statement), (tail, head), (head, tail), strict=True)
        )
        line: Line = "dashed" if found[2] == ".." else "solid"
        edge = Edge(source=source, target=target, line=line, head=head, tail=tail)
        edge.label = self._shown(part(statement, "TEXT")[1:].strip())
        for position, token in enumerate(tokens(statement)):
            if token.type == "STRING":
                setattr(edge, "target_label" if position else "source_label", code(token[1:-1]))
        self.draft.add_edge(edge)

    def declaration(self, statement: Statement) -> None:
        node = self._class(branches(statement)[0])
        self._mention(node.id)
        self._add_classes(node.id, statement)
        if label := part(statement, "LABEL"):
            node.label = self._label(label[1:-1])
        annotations = [str(token) for token in tokens(statement) if token.type == "ANNOTATION"]
        for member in annotations + part(statement, "BODY")[1:-1].split("\n"):
            self._add_member(node, member)

    def member(self, statement: Statement) -> None:
        self._add_member(self._class(branches(statement)[0]), part(statement, "TEXT")[1:])

    def annotation(self, statement: Statement) -> None:
        self._add_member(self._class(branches(statement)[0]), part(statement, "ANNOTATION"))

    def note(self, statement: Statement) -> None:
        about = next((self._class(name).id for name in branches(statement)), None)
        self._mention(self._add_note(part(statement, "STRING")[1:-1], about, before=True))

    def namespace(self, statement: Statement) -> None:
        """`A.B` is the namespace B inside A."""
        group = self.open[-1][1] if self.open else None
        for name in part(statement, "NAME").strip("`").split("."):
            parent = group.id if group else None
            key = f"{parent}.{name}" if parent else f"namespace:{name}"
            group = self.draft.groups.get(key) or self.draft.add_group(Group(id=key, label=name, parent=parent))
            self.draft.ancestry(key)
        assert group is not None
        group.label = self._label(part(statement, "LABEL")[1:-1]) or group.label
        self._enter(tokens(statement)[0], group)

    def finish(self) -> Reading:
        for node in self.draft.nodes.values():
            node.label += self.generics.get(node.id, "")
            annotations = [row for row in node.rows if row.kind == "annotation"]
            members = [row for row in node.rows if row.kind != "annotation"]
            attributes, methods = ([row for row in members if (")" in row.text) == wanted] for wanted in (False, True))
            node.rows = annotations + attributes + [Row(kind="divider")] * bool(attributes and methods) + methods
        return super().finish()

    def _class(self, tree: Statement) -> Node:
        node = self._declare(part(tree, "NAME").strip("`"))
        if generic := part(tree, "GENERIC"):
            self.generics.setdefault(node.id, code(f" {generic}"))
        return node

    def _interface(self, tree: Statement) -> str:
        """Each lollipop has an interface of its own, even if another has the same name."""
        label = code(part(tree, "NAME").strip("`") + part(tree, "GENERIC"))
        return self.draft.add_node(Node(id=self._own_id("interface"), label=label, shape="text")).id

    def _add_member(self, node: Node, text: str) -> None:
        text = text.strip()
        if text.startswith("<<") and text.endswith(">>"):
            self.draft.add_row(node, Row(text=f"«{code(text[2:-2])}»", kind="annotation"))
        elif text:
            signature, bracket, result = text.rpartition(")")
            result, kind = result.strip(), _CLASSIFIERS.get(text[-1])
            if bracket and result[:1] in _CLASSIFIERS:
                result, kind = result[1:].strip(), _CLASSIFIERS[result[0]]
            elif kind:
                result = result[:-1]
            result = f" : {result.removeprefix(':')}" if bracket and result.strip(";") else result
            self.draft.add_row(node, Row(text=code(signature + bracket + result), kind=kind or "plain"))
