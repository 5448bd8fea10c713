"""The saved manifest: Markdown tables that a person can read and edit, and that read back to the same manifest."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from pydantic import ValidationError

from workyard.workers.kinds.diagram.manifests.manifest import (
    Activation,
    Edge,
    Frame,
    Group,
    Lifetime,
    Manifest,
    Message,
    Node,
    Note,
    Part,
    Row,
    Section,
    Step,
    Style,
)
from workyard.workers.kinds.diagram.readers.origin import excerpt
from workyard.workers.kinds.diagram.readers.reading import Draft, Reading

_MARK = "<!-- workyard diagram manifest, version 1 -->"
_EMPTY = '""'
# What Markdown would act on, and the white space that an editor or the input's hash would not keep.
_SPECIAL = re.compile(r'[|\\`*<]|&(?=\S)|^["#]|^ | $|(?<= ) |[^ \n!-~]')
_ESCAPE = re.compile(r"<br>|&(amp|lt|#\d{1,7});")
_NAMED = {"&": "amp", "<": "lt"}
_SETTING = re.compile(r"[-*] +(type|direction): *(\w+)", re.I)
_STEP = re.compile(r"[-*] +(\w+):? *(.*)")

_P = TypeVar("_P", bound=Part)


class _Owned(Part):
    node: str


class _NodeRow(Row, _Owned):
    """A row, after the id of its node."""


_TABLES: dict[str, type[Part]] = {"groups": Group, "nodes": Node, "rows": _NodeRow, "edges": Edge}


def is_saved_manifest(text: str) -> bool:
    return any(" ".join(line.split()) == _MARK for line in text.lstrip().split("\n", 8)[:8])


def to_markdown(manifest: Manifest) -> str:
    lines = [f"# {_escape(manifest.title)}", ""] if manifest.title else []
    lines += [_MARK, "", f"- Type: {manifest.type}", f"- Direction: {manifest.direction}"]
    rows = [_NodeRow(node=node.id, **row.columns, kind=row.kind) for node in manifest.nodes for row in node.rows]
    for name, model in _TABLES.items():
        if parts := rows if name == "rows" else getattr(manifest, name):
            lines += ["", f"## {name.title()}", "", *_table(model, parts)]
    if manifest.steps:
        lines += ["", "## Timeline", "", *_timeline(manifest.steps, manifest.edges, "")]
    return "\n".join(lines) + "\n"


def read_saved(text: str, draft: Draft) -> Reading:
    reader = _Reader(draft)
    for line, source in enumerate(text.split("\n"), 1):
        reader.read(line, source.expandtabs(2))
    reader.check_references()
    return draft.finish("manifest")


def _escape(text: str, also: str = "") -> str:
    def entity(found: re.Match[str]) -> str:
        char = found[0]
        return char if not char.isascii() and char.isprintable() else f"&{_NAMED.get(char, f'#{ord(char)}')};"

    escaped = _SPECIAL.sub(entity, text).replace("\n", "<br>")
    return escaped.translate({ord(char): f"&#{ord(char)};" for char in also})


def _unescape(text: str) -> str:
    def character(found: re.Match[str]) -> str:
        named = {"amp": "&", "lt": "<", None: "\n"}
        return named.get(found[1]) or chr(min(int(found[1][1:]), 0x10FFFF))

    return "" if text.strip() == _EMPTY else _ESCAPE.sub(character, text.strip())


def _style_words(style: Style) -> str:
    asked = style.model_dump(exclude_defaults=True)
    return " ".join(name if value is True else f"{name}={value}" for name, value in asked.items())


def _style_fields(words: str) -> dict[str, str]:
    return {name: value or "true" for name, _, value in (word.partition("=") for word in words.split())}


def _table(model: type[Part], parts: Sequence[Part]) -> Iterator[str]:
    """An empty cell is the default, and a column of nothing but those is left out."""

    def cell(part: Part, name: str) -> str:
        value = getattr(part, name)
        if value == defaults[name]:
            return ""
        return _style_words(value) if isinstance(value, Style) else _escape(value) or _EMPTY

    defaults = {name: field.default for name, field in model.model_fields.items() if name != "rows"}
    columns = {name: cells for name in defaults if any(cells := [cell(part, name) for part in parts])}
    header = [name.replace("_", " ").capitalize() for name in columns]
    for row in (header, ["---"] * len(columns), *zip(*columns.values(), strict=True)):
        yield f"| {' | '.join(row)} |"


def _timeline(steps: list[Step], edges: list[Edge], indent: str) -> Iterator[str]:
    for step in steps:
        match step:
            case Message():
                ends = [_escape(end) for edge in edges[step.edge : step.edge + 1] for end in (edge.source, edge.target)]
                yield f"{indent}- message {step.edge + 1} ({' → '.join(ends)})"
            case Note():
                names = ", ".join(_escape(name, ",:") or _EMPTY for name in step.participants)
                yield f"{indent}- note {step.side} {names}: {_escape(step.text)}".rstrip()
            case Frame():
                yield f"{indent}- {step.operator} {_style_words(step.style)}".rstrip()
                for section in step.sections:
                    yield f"{indent}  - section: {_escape(section.label)}".rstrip()
                    yield from _timeline(section.steps, edges, f"{indent}    ")
            case _:
                yield f"{indent}- {step.type} {_escape(step.participant) or _EMPTY}"


class _Reader:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.line = 0
        self.part = ""
        self.columns: list[str] = []
        self.under_header = False
        self.open: list[tuple[int, Frame | Section]] = []
        self.references: list[tuple[int, str, str]] = []
        self.parents: list[tuple[int, str, str]] = []
        self.messages: list[tuple[int, int]] = []
        self.rows: list[_NodeRow] = []

    def read(self, line: int, source: str) -> None:
        self.line, text = line, source.strip()
        if not text or " ".join(text.split()) == _MARK:
            return
        under_header, self.under_header = self.under_header, False
        if under_header and re.fullmatch(r"[-|: ]+", text):
            return
        if text.startswith("## ") and (part := text[3:].strip().lower()) in (*_TABLES, "timeline"):
            self.part, self.columns = part, []
        elif not self.part and text.startswith("# "):
            self.draft.title = _unescape(text[2:])
        elif not self.part and (setting := _SETTING.fullmatch(text)):
            name = setting[1].lower()
            setattr(self.draft, name, getattr(self._build(Manifest, {name: setting[2]}), name))
        elif self.part in _TABLES and text.startswith("|"):
            self._read_row([cell.strip() for cell in text[1:].removesuffix("|").split("|")])
        elif self.part == "timeline" and (step := _STEP.fullmatch(text)):
            self._read_step(len(source) - len(source.lstrip()), step[1], step[2])
        else:
            self.draft.skip(self.line, text)

    def check_references(self) -> None:
        draft = self.draft
        known = {"node": draft.nodes.keys(), "group": draft.groups.keys(), "node or group": draft.nodes | draft.groups}
        for line, kind, name in self.references:
            if name not in known[kind]:
                raise draft.origin.syntax_error(line, f'there is no {kind} with the id "{excerpt(name)}".')
        for row in self.rows:
            draft.add_row(draft.nodes[row.node], Row(**row.columns, kind=row.kind))
        for line, group, parent in self.parents:
            if not draft.place(group, parent):
                raise draft.origin.syntax_error(line, f'the group "{excerpt(group)}" is inside itself.')
        for line, edge in self.messages:
            if not 0 <= edge < len(draft.edges):
                raise draft.origin.syntax_error(line, f"there is no edge {edge + 1} in the table of edges.")

    def _read_row(self, cells: list[str]) -> None:
        if not self.columns:
            self.columns = ["_".join(cell.lower().split()) for cell in cells]
            self.under_header = True
            return
        self._require(len(cells) == len(self.columns), f"the row has {len(cells)} cells, not {len(self.columns)}.")
        row = zip(self.columns, cells, strict=True)
        fields = {name: _style_fields(cell) if name == "style" else _unescape(cell) for name, cell in row if cell}
        part = self._build(_TABLES[self.part], fields)
        if isinstance(part, Edge):
            self._refer("node or group", part.source, part.target)
            self._refer("group", part.source_border, part.target_border)
            self.draft.add_edge(part)
            return
        if isinstance(part, _NodeRow):
            self._refer("node", part.node)
            self.rows.append(part)
            return
        assert isinstance(part, Node | Group)
        taken = part.id in self.draft.nodes or part.id in self.draft.groups
        self._require(not taken, f'the id "{excerpt(part.id)}" is used twice.')
        if isinstance(part, Node):
            self._refer("group", part.group)
            self.draft.add_node(part)
        else:
            self._refer("group", part.parent)
            self.parents += [] if part.parent is None else [(self.line, part.id, part.parent)]
            self.draft.add_group(part.model_copy(update={"parent": None}))

    def _read_step(self, indent: int, word: str, rest: str) -> None:
        while self.open and self.open[-1][0] >= indent:
            self.open.pop()
        holder = self.open[-1][1] if self.open else None
        self._require(isinstance(holder, Frame) == (word == "section"), "a frame holds sections, and they hold steps.")
        if isinstance(holder, Frame):
            holder.sections.append(Section(label=_unescape(rest)))
            self.open.append((indent, holder.sections[-1]))
            return
        step = self._step(word, rest)
        (holder.steps if holder else self.draft.steps).append(step)
        if isinstance(step, Frame):
            self.open.append((indent, step))
            self.draft.check_depth((len(self.open) + 1) // 2)

    def _step(self, word: str, rest: str) -> Step:
        if word == "message":
            message = self._build(Message, {"edge": rest.partition(" ")[0]})
            message.edge -= 1
            self.messages.append((self.line, message.edge))
            return message
        if word == "note":
            heading, _, text = rest.partition(":")
            side, _, names = heading.partition(" ")
            participants = [_unescape(name) for name in names.split(",") if name.strip()]
            self._refer("node", *participants)
            return self._build(Note, {"side": side, "participants": participants, "text": _unescape(text)})
        if word in ("activate", "deactivate", "create", "destroy"):
            self._refer("node", _unescape(rest))
            fields = {"type": word, "participant": _unescape(rest)}
            return self._build(Activation, fields) if word.endswith("activate") else self._build(Lifetime, fields)
        return self._build(Frame, {"operator": word, "sections": [], "style": _style_fields(rest)})

    def _build(self, model: type[_P], fields: dict[str, Any]) -> _P:
        try:
            return model.model_validate(fields)
        except ValidationError as error:
            fault = error.errors()[0]
            problem = excerpt(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}", 400)
            raise self.draft.origin.syntax_error(self.line, f"{problem}.") from None

    def _refer(self, kind: str, *names: str | None) -> None:
        self.references += [(self.line, kind, name) for name in names if name is not None]

    def _require(self, condition: bool, problem: str) -> None:
        if not condition:
            raise self.draft.origin.syntax_error(self.line, problem)
