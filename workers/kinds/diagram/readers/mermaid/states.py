"""Read a Mermaid state diagram."""

import re
from collections import Counter

from workyard.workers.kinds.diagram.manifests.manifest import Edge, Group, Row, Shape
from workyard.workers.kinds.diagram.readers import labels
from workyard.workers.kinds.diagram.readers.mermaid import grammars
from workyard.workers.kinds.diagram.readers.mermaid.chart import Chart
from workyard.workers.kinds.diagram.readers.mermaid.syntax import Statement, branches, part, tokens
from workyard.workers.kinds.diagram.readers.origin import excerpt
from workyard.workers.kinds.diagram.readers.reading import Draft, Reading

_ANOTHER_WORD = re.compile(r"\s+\w")


class StateChart(Chart):
    """A place is a composite state and the number of one of its concurrent regions."""

    grammar, shape = grammars.STATES, "rounded"

    def __init__(self, text: str, draft: Draft) -> None:
        super().__init__(text, draft)
        self.lines = text.split("\n")
        self.dividers: Counter[str] = Counter()
        self.places: dict[str, tuple[str, int]] = {}
        self.descriptions: list[tuple[str, str]] = []
        self.notes: dict[str, str] = {}

    def transition(self, statement: Statement) -> None:
        first, second = branches(statement)
        source, target = self._state(first), self._state(second, "end")
        self.draft.add_edge(Edge(source=source, target=target, label=self._shown(self._text(statement))))

    def state(self, statement: Statement) -> None:
        name = self._state(branches(statement)[0])
        word = tokens(branches(statement)[0])[0]
        if not tokens(statement) and _ANOTHER_WORD.match(self.lines[(word.line or 1) - 1], (word.end_column or 1) - 1):
            self.draft.note(f'A space ends the name "{excerpt(name)}". For a longer one, write `state "A b" as ab`.')
        words = (labels.unquote(part(statement, "STRING")), self._text(statement))
        self.descriptions += [(name, self._shown(each)) for each in words if each]
        if mark := part(statement, "MARK").lower():
            node = self._declare(name)
            node.shape, node.label = "decision" if "choice" in mark else "bar", ""
        if part(statement, "OPEN"):
            self.draft.nodes.pop(name, None)
            group = self.draft.groups.get(name) or self.draft.add_group(Group(id=name, label=self._shown(name)))
            self._enter(tokens(branches(statement)[0])[0], group)

    def note(self, statement: Statement) -> None:
        about = self._state(statement)
        if floating := part(statement, "STRING"):
            self._declare(about).shape = "note"
            self.descriptions.append((about, self._shown(labels.unquote(floating))))
            return
        text = self._text(statement) or part(statement, "NOTE_LINES")[: -len("end note")]
        self.notes[self._add_note(text, about, before="left" in part(statement, "NOTE").lower())] = about

    def region(self, statement: Statement) -> None:
        if not self.open:
            raise self.draft.origin.syntax_error(tokens(statement)[0].line, '"--" belongs inside a composite state.')
        self.dividers[self.open[-1][1].id] += 1

    def finish(self) -> Reading:
        draft, described = self.draft, set()
        for name, words in self.descriptions:
            if name not in described:
                (draft.nodes.get(name) or draft.groups[name]).label = words
            elif name in draft.nodes:
                draft.add_row(draft.nodes[name], Row(text=words))
            else:
                draft.groups[name].label += f"\n{words}"
            described.add(name)
        for name, (composite, region) in self.places.items():
            draft.place(name, self._home(composite, region))
        for note, about in self.notes.items():
            draft.nodes[note].group = draft.nodes[about].group if about in draft.nodes else draft.groups[about].parent
        return super().finish()

    def _home(self, composite: str, region: int) -> str:
        if not self.dividers[composite]:
            return composite
        if (name := f"region:{composite}:{region + 1}") not in self.draft.groups:
            self.draft.add_group(Group(id=name, label="", parent=composite, kind="region"))
        return name

    def _text(self, statement: Statement) -> str:
        text = part(statement, "TEXT")[1:].strip()
        return text if "#" in text or "&" in text else text.rstrip(";")

    def _state(self, tree: Statement, mark: Shape = "start") -> str:
        """`[*]` is the start or the end of the region that it is written in."""
        name, composite = part(tree, "NAME"), self.open[-1][1].id if self.open else ""
        if name == "[*]":
            name = f"{mark}:{composite}:{self.dividers[composite] + 1}"
            node = self._declare(name)
            node.shape, node.label = mark, ""
        elif name not in self.draft.nodes:
            self._declare(name).label = self._shown(name)
        self._add_classes(name, tree)
        if composite and all(name != group.id for _, group, _ in self.open):
            self.places[name] = composite, self.dividers[composite]  # as in Mermaid, the last mention counts
        return name
