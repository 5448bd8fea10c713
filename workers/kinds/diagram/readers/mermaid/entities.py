"""Read a Mermaid entity relationship diagram."""

import re

from workyard.workers.kinds.diagram.manifests.manifest import Arrow, Edge, Row
from workyard.workers.kinds.diagram.readers import labels
from workyard.workers.kinds.diagram.readers.mermaid import grammars
from workyard.workers.kinds.diagram.readers.mermaid.chart import Chart
from workyard.workers.kinds.diagram.readers.mermaid.syntax import Statement, branches, code, part, tokens

_RELATION = re.compile(grammars.ENTITY_RELATION)
_SPELLINGS: dict[Arrow, str] = {
    "exactly_one": "||,1,one,only one",
    "zero_or_one": "|o,o|,zero or one,one or zero",
    "one_or_more": "}|,|{,1+,many(1),one or more,one or many",
    "zero_or_more": "}o,o{,0+,many,many(0),zero or more,zero or many",
    "diamond": "u",
}
_ARROWS = {spelling: arrow for arrow, spellings in _SPELLINGS.items() for spelling in spellings.split(",")}


class EntityChart(Chart):
    grammar, shape = grammars.ENTITIES, "table"

    def relationship(self, statement: Statement) -> None:
        source, target = map(self._entity, branches(statement))
        found = _RELATION.fullmatch(part(statement, "RELATION").lower())
        assert found is not None
        edge = Edge(source=source, target=target, tail=_ARROWS[found[1]], head=_ARROWS[found[3]])
        edge.line = "solid" if found[2] in ("--", "to") else "dashed"
        edge.label = self._label(part(statement, "STRING") or part(statement, "ROLE"))
        self.draft.add_edge(edge)

    def entity(self, statement: Statement) -> None:
        name, *attributes = branches(statement)
        node = self._declare(self._entity(name))
        for attribute in attributes:
            kind, text, *others = tokens(attribute)
            row = Row(type=code(kind.strip("`")), text=code(text.strip("`")))
            for token in others:
                if token.type == "KEYS":
                    row.key = ", ".join(re.findall(".K", token.upper()))
                else:
                    row.comment = self._shown(token[1:-1])
            self.draft.add_row(node, row)

    def _entity(self, tree: Statement) -> str:
        name = labels.unquote(part(tree, "NAME"))
        is_new, node = name not in self.draft.nodes, self._declare(name)
        if is_new or part(tree, "ALIAS"):
            node.label = self._label(part(tree, "ALIAS")[1:-1] or part(tree, "NAME"))
        self._mention(name)
        self._add_classes(name, tree)
        return name
