"""The grammar of a flowchart. Repetitions are possessive, so that no input makes the lexer backtrack."""

from functools import cache

from lark import Lark

_STRING = r'"[^"]*+"|“[^“”"]*+”'


def _bracketed(opener: str, closer: str, depth: int = 4) -> str:
    inner = f"|{_bracketed(opener, closer, depth - 1)}" if depth > 1 else ""
    return rf'\{opener}(?:{_STRING}|[^"\{opener}\{closer}]{inner})*+\{closer}'


SPACE = r"[^\S\n]"
SQUARE = _bracketed("[", "]")
ID = r"""(?:[\w!#$&'*+`?\\\/,]|[^\x00-\x7f\s“”]|%(?!%)|\.(?!\.{0,20}-[->\s])|:(?!::)|-(?![-.>])|=(?!=))++"""
_REST = rf"(?:{_STRING}|%(?!%)|[^\n;%])*+"
_SOLID, _THICK, _DOTTED = r"-{2,}+[>xo]|-{3,}+", r"={2,}+[>xo]|={3,}+", r"-?\.++-[>xo]?"
# The words of a link, between an opening half and a closing half.
WORDED_LINK = (
    rf"([<xo]?)(?:--((?:{_STRING}|[^-]|-(?!-))++)({_SOLID})"
    rf"|==((?:{_STRING}|[^=]|=(?!=))++)({_THICK})"
    rf"|-\.((?:{_STRING}|\.++(?!-)|-(?!\.+-)|[^-.])++)({_DOTTED}))"
)

# Subgraphs are flat here, an opening and an `end`: the reader can then name the one that is left open.
_GRAMMAR = rf"""
start: _NEWLINE? _HEADER (_NEWLINE | end | _statement _NEWLINE)*
_statement: chain | subgraph | direction | class_def | classes | style | link_style | click | description | title

chain: nodes (link nodes)*
nodes: node (_AND node)*
node: ID (SHAPE | CLASS_SUFFIX | DATA)*
link: LINK_ID? (LINK PIPED? | WORDED_LINK)
subgraph: SUBGRAPH
end: END
direction: DIRECTION
class_def: CLASS_DEF
classes: CLASS
style: STYLE
link_style: LINK_STYLE
click: CLICK
description: DESCRIPTION
title: TITLE

_HEADER: /(?i:flowchart-elk|flowchart-v2|flowchart|graph)(?:{SPACE}++(?:(?i:TB|TD|BT|LR|RL|BR)\b|v\b|[<>^]))?/
_NEWLINE: /[\n;][\s;]*+/
_AND.3: /&/
ID: /{ID}/
SHAPE: /{SQUARE}|{_bracketed("(", ")")}|{_bracketed("{", "}")}|>(?:{_STRING}|[^"\[\]])*+\]/
CLASS_SUFFIX.2: /:::{SPACE}*+{ID}/
DATA: /@{_bracketed("{", "}")}/
LINK_ID.2: /\w(?:\w|-(?!-))*+@(?=[-=~<xo.])/
LINK.4: /(?:[<xo]?(?:{_SOLID}|{_THICK}|{_DOTTED})|~{{3,}}+)\s*+/
WORDED_LINK.3: /{WORDED_LINK}\s*+/
PIPED: /\|(?:{_STRING}|[^|"\n]|\n(?![^|\n]*(?:--|==)))*+\|/
SUBGRAPH.5: /subgraph(?=[\s;"\[])(?:{SQUARE}|{_STRING}|%(?!%)|[^\n;%])*+/
END.5: /end(?={SPACE}*+(?:[\n;]|%%)|{SPACE}++\w)/
DIRECTION.5: /direction{SPACE}++(?:TB|TD|BT|LR|RL)\b/
CLASS_DEF.5: /classDef{SPACE}++(?:;(?={SPACE}*+[\w-]++:(?!:))|[^\n;])*+/
CLASS.5: /class{SPACE}++(?=[\w.#$]){_REST}/
STYLE.5: /style{SPACE}++(?=\w)(?:;(?={SPACE}*+[\w-]++:(?!:))|[^\n;])*+/
LINK_STYLE.5: /linkStyle{SPACE}++(?:;(?={SPACE}*+[\w-]++:(?!:))|[^\n;])*+/
CLICK.5: /click{SPACE}++(?=\w){_REST}/
DESCRIPTION.5: /accDescr\s*+\{{[^}}]*+\}}|acc(?:Title|Descr){SPACE}*+:[^\n]*+/
TITLE.5: /title:?{SPACE}++(?=[\w"])(?![^\n]*(?:--|==|-\.))[^\n]*+/

CONTINUATION.6: /\n\s*+(?=<?(?:--|==|-\.)|~~~)/
%ignore CONTINUATION
%ignore /{SPACE}++|%%[^\n]*+/
"""


@cache
def parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr")
