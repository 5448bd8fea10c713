"""Read a Mermaid sequence diagram."""

import re
from collections import Counter
from decimal import Decimal
from typing import Literal, cast

from lark import Token

from workyard.schemas.errors import InvalidInput
from workyard.workers.kinds.diagram.manifests.manifest import (
    Activation,
    Arrow,
    Edge,
    Frame,
    Group,
    Lifetime,
    Message,
    Node,
    Note,
    Section,
    Shape,
    Step,
    Style,
)
from workyard.workers.kinds.diagram.readers import labels, styles
from workyard.workers.kinds.diagram.readers.mermaid import syntax
from workyard.workers.kinds.diagram.readers.mermaid.syntax import Statement, part, tokens
from workyard.workers.kinds.diagram.readers.origin import excerpt
from workyard.workers.kinds.diagram.readers.reading import Draft, Reading

_SPACE = r"[^\S\n]"
_HALF_HEAD = r"\|[\\\/]|\\\\|\/\/"
# In "api-xray->>B" the "-x" is part of a name.
_ARROW = rf"<<--?>>|--?(?:>>|>|\)|[xX](?![\w -]{{0,60}}->)|{_HALF_HEAD})|(?:[\\\/]\||\\\\|\/\/)--?"
# A keyword followed by an arrow is the name of a participant.
_WORD_END = rf"(?![\w-])(?!{_SPACE}*+(?:{_ARROW}))"
# Mermaid ends a statement at any ";". Here it does only before another statement, so that prose may contain one.
_STATEMENT_AHEAD = (
    rf"{_SPACE}*+(?:[\n;]|%%|[^\n;:<>-]*+(?:{_ARROW})[^\n;:]*+:|(?:end|else|and|option|loop|alt|opt|par|critical"
    r"|break|rect|box|[Nn]ote|participant|actor|activate|deactivate|create|destroy|autonumber)\b)"
)
_TEXT = rf"(?:[#&]#?\w++;|[^\n;]|;(?!{_STATEMENT_AHEAD}))"

_GRAMMAR = rf"""
start: _NEWLINE? _HEADER (_NEWLINE | _statement _NEWLINE)*
_statement: participant | message | note | activation | destroy | autonumber | box | frame | section | end
          | title | omitted

participant: CREATE? KIND NAME DATA? (_AS TEXT?)?
message: ACTOR CENTRAL? ARROW CENTRAL? SIGN? RECEIVER _COLON TEXT?
note: _NOTE SIDE ACTOR ("," ACTOR)* _COLON TEXT?
activation: ACTIVATE ACTOR
destroy: _DESTROY ACTOR
autonumber: AUTONUMBER
box: BOX TEXT?
frame: FRAME TEXT?
section: SECTION TEXT?
end: END
title: _TITLE TEXT
omitted: OMITTED

_HEADER: /sequenceDiagram/i
_NEWLINE: /[\n;][\s;]*+/
_COLON: /[:：]/
_AS.2: /as(?=\s)/i
_NOTE.3: /note(?={_SPACE}++(?:left|right|over)\b)/i
_DESTROY.3: /destroy{_WORD_END}/i
_TITLE.3: /title{_WORD_END}:?/i
CREATE.3: /create{_WORD_END}/i
KIND.3: /(?:participant|actor){_WORD_END}/i
ACTIVATE.3: /(?:de)?activate{_WORD_END}/i
AUTONUMBER.3: /autonumber(?:{_SPACE}++(?:off|\d{{1,9}}(?:\.\d{{1,9}})?|\.\d{{1,9}}))*+{_WORD_END}/i
BOX.3: /box{_WORD_END}/i
FRAME.3: /(?:loop|alt|opt|par_over|par|critical|break|rect){_WORD_END}/i
SECTION.3: /(?:else|and|option){_WORD_END}/i
END.3: /end(?={_SPACE}*+(?:[\n;#]|%%))/i
OMITTED.3: /accDescr\s*+\{{[^}}]*+\}}|(?:acc(?:Title|Descr)|links?|properties|details){_WORD_END}[^\n]*+/
SIDE: /(?:left|right){_SPACE}++of|over/i
NAME: /"[^"\s]*+{_SPACE}[^\n;]*+|(?:[^\s:;@%]|%(?!%)|@(?!\{{)|{_SPACE}++(?!(?i:as)\s))++/
DATA: /@\{{[^}}]*+\}}/
ACTOR: /(?![+#-])(?:(?!{_ARROW}|\(\)|%%|--)[^\n:：,;<>+])++/
RECEIVER: /(?![+#-])[^\n:：,;<>]++/
ARROW.2: /{_ARROW}/
CENTRAL.2: /\(\)/
SIGN.2: /[+-]/
TEXT.1: /(?!\s){_TEXT}++/

BLANK.4: /{_SPACE}++|%%[^\n]*+/
%ignore BLANK
%ignore /#[^\n]*+/
"""

_SHAPES: dict[str, Shape] = {
    "actor": "person",
    "database": "database",
    "queue": "queue",
    "boundary": "rounded",
    "control": "ellipse",
    "entity": "ellipse",
}
_HEADS: dict[str, Arrow] = {">>": "arrow", ">": "none", "x": "cross", "": "none"}
_FRAME_OF_SECTION = {"else": "alt", "and": "par", "option": "critical"}
# A "#" that starts no entity code, such as "#35;", starts a comment.
_COMMENT = re.compile(r"#(?!\w+;).*")
_BOX_COLOR = re.compile(r"((?:rgb|hsl)a?\s*\([^()]*\)|#?\w*)(.*)")


def read_sequence(text: str, draft: Draft) -> Reading:
    draft.type = "sequence"
    sequence = _Sequence(draft)
    for statement in syntax.parse(_GRAMMAR, text, draft.origin):
        getattr(sequence, statement.data)(statement)
    return sequence.finish()


class _Sequence:
    """Has a method for each statement of the grammar."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.open: list[tuple[Token, Frame | Group]] = []
        self.active: Counter[str] = Counter()
        self.number, self.increment, self.numbering = Decimal(1), Decimal(1), False
        self.extras = 0

    def participant(self, statement: Statement) -> None:
        first = tokens(statement)[0]
        data = syntax.settings(part(statement, "DATA")[1:].replace('":', '": '))
        if data is None:
            raise self._error(first, f"`{excerpt(part(statement, 'DATA'))}` is not a list of `name: value`.")
        node = self._actor(part(statement, "NAME"))
        node.label = self._words(part(statement, "TEXT") or data.get("alias", "")) or node.label
        node.shape = _SHAPES.get(data.get("type") or part(statement, "KIND").lower(), "box")
        if self.open and isinstance(box := self.open[-1][1], Group):
            self.draft.place(node.id, box.id)
        if first.type == "CREATE":
            self._add(Lifetime(type="create", participant=node.id))

    def message(self, statement: Statement) -> None:
        source, target = self._actors(statement)
        arrow, words = part(statement, "ARROW").lower(), self._words(part(statement, "TEXT"))
        if self.numbering:
            words = f"{self.number}. {words}".strip()
        self.number += self.increment
        start, _, end = arrow.replace("--", "-").partition("-")
        tail: Arrow = "arrow" if start == "<<" else "open" if start else "none"
        line: Literal["dashed", "solid"] = "dashed" if "--" in arrow else "solid"
        self._add(Message(edge=len(self.draft.edges)))
        self.draft.add_edge(
            Edge(source=source, target=target, label=words, line=line, head=_HEADS.get(end, "open"), tail=tail)
        )
        if sign := part(statement, "SIGN"):
            self._activate(target if sign == "+" else source, tokens(statement)[0], on=sign == "+")

    def note(self, statement: Statement) -> None:
        side = cast(Literal["left", "right", "over"], part(statement, "SIDE").split()[0].lower())
        participants = list(dict.fromkeys(self._actors(statement)))
        self._add(Note(text=self._words(part(statement, "TEXT")), side=side, participants=participants))

    def activation(self, statement: Statement) -> None:
        keyword = tokens(statement)[0]
        self._activate(self._actors(statement)[0], keyword, on=keyword.lower() == "activate")

    def destroy(self, statement: Statement) -> None:
        self._add(Lifetime(type="destroy", participant=self._actors(statement)[0]))

    def autonumber(self, statement: Statement) -> None:
        options = tokens(statement)[0].lower().split()[1:]
        self.numbering = "off" not in options
        if self.numbering and options:
            self.number, self.increment = (Decimal(option) for option in [*options, "1"][:2])

    def box(self, statement: Statement) -> None:
        heading = part(statement, "TEXT")
        parts = _BOX_COLOR.match(heading)
        fill = styles.color(parts[1].replace(" (", "(")) if parts else None
        title = self._words(parts[2].strip() if parts and fill else heading)
        # No participant's name has a colon in it.
        group = Group(id=f"box:{len(self.draft.groups) + 1}", label=title, style=Style(fill=fill))
        self._open(tokens(statement)[0], self.draft.add_group(group))

    def frame(self, statement: Statement) -> None:
        keyword, heading = tokens(statement)[0], part(statement, "TEXT")
        operator = keyword.lower().removesuffix("_over")
        tinted = operator == "rect"
        frame = Frame.model_validate(
            {
                "operator": operator,
                "sections": [Section(label="" if tinted else self._words(heading))],
                "style": Style(fill=styles.color(heading.partition("%%")[0]) if tinted else None),
            }
        )
        self._add(frame)
        self._open(keyword, frame)

    def section(self, statement: Statement) -> None:
        keyword = tokens(statement)[0]
        operator = _FRAME_OF_SECTION[keyword.lower()]
        frame = self.open[-1][1] if self.open else None
        if not isinstance(frame, Frame) or frame.operator != operator:
            raise self._error(keyword, f'"{keyword}" belongs directly inside "{operator}".')
        self._count_extra()
        frame.sections.append(Section(label=self._words(part(statement, "TEXT"))))

    def end(self, statement: Statement) -> None:
        if not self.open:
            raise self._error(tokens(statement)[0], '"end" has nothing to close.')
        self.open.pop()

    def title(self, statement: Statement) -> None:
        self.draft.title = self._words(part(statement, "TEXT"))

    def omitted(self, _: Statement) -> None:
        self.draft.note("Participants' menus and the accessible title and description are left out of the picture.")

    def finish(self) -> Reading:
        if self.open:
            keyword = self.open[-1][0]
            raise self._error(keyword, f'"{keyword}" has no "end".')
        return self.draft.finish("mermaid")

    def _words(self, text: str) -> str:
        if comment := _COMMENT.search(text):
            self.draft.note(f'"{excerpt(comment[0])}" is a comment, as in Mermaid. Write "#35;" to show a "#".')
            text = text[: comment.start()]
        # Mermaid has no HTML here, so a tag that is never closed is a placeholder: "?code=<code>".
        closed = {"br", *re.findall(r"</(\w+)>", text.lower())}
        text = re.sub(r"<(\w+)>", lambda tag: tag[0] if tag[1].lower() in closed else f"&lt;{tag[1]}>", text)
        return labels.from_mixed(syntax.markup(re.sub(r"^:?(?:no)?wrap:", "", text)))

    def _actors(self, statement: Statement) -> list[str]:
        return [self._actor(token).id for token in tokens(statement) if token.type in ("ACTOR", "RECEIVER")]

    def _actor(self, name: str) -> Node:
        name = " ".join(name.split())
        return self.draft.nodes.get(name) or self.draft.add_node(Node(id=name, label=labels.from_mixed(name)))

    def _activate(self, participant: str, token: Token, *, on: bool) -> None:
        if not on and not self.active[participant]:
            raise self._error(token, f'"{excerpt(participant)}" is deactivated, but is not active.')
        self.active[participant] += 1 if on else -1
        self._add(Activation(type="activate" if on else "deactivate", participant=participant))

    def _open(self, keyword: Token, block: Frame | Group) -> None:
        self.open.append((keyword, block))
        self.draft.check_depth(len(self.open))

    def _add(self, step: Step) -> None:
        if isinstance(step, Note | Frame) or step.type == "activate":
            self._count_extra()
        frames = [block for _, block in self.open if isinstance(block, Frame)]
        (frames[-1].sections[-1].steps if frames else self.draft.steps).append(step)

    def _count_extra(self) -> None:
        self.extras += 1
        self.draft.check_count(self.extras, self.draft.limits.edges, "notes, frames and activations")

    def _error(self, token: Token, problem: str) -> InvalidInput:
        return self.draft.origin.syntax_error(token.line, problem)
