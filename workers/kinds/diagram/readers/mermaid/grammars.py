"""The grammars of flowcharts and of state, class and ER diagrams.

Repetitions are possessive, so that no input makes the lexer backtrack. Blocks are flat, an opening and an end, so that
the reader can name the one that is left open.
"""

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

_END_MARK = r"<\||\|>|[<>*]|\(\)"
CLASS_RELATION = rf"({_END_MARK}|o)?{SPACE}*+(--|\.\.)(?:{SPACE}*+({_END_MARK}|o\b))?"
_CARDINALITY = (
    r"[|}][|o]|[|o][|{]|[01]\+|many\([01]\)|u(?=[-.])"
    r"|(?:(?:one|zero) or (?:more|many)|one or zero|zero or one|only one|one|many|1)\b"
)
ENTITY_RELATION = rf"(?i:({_CARDINALITY}){SPACE}*+([-.]{{2}}|(?:optionally )?to\b){SPACE}*+({_CARDINALITY}))"

# A keyword is one only where what follows fits it, so that a node may be called "class" or "note".
_SHARED = rf"""
_shared: direction | class_def | classes | style | click | description | title
subgraph: SUBGRAPH
end: END
direction: DIRECTION
class_def: CLASS_DEF
style: STYLE
click: CLICK
description: DESCRIPTION
title: TITLE

_NEWLINE: /[\n;][\s;]*+/
STRING: /{_STRING}/
STYLE_CLASSES.2: /:::{SPACE}*+\w(?:\w|-(?![->])|,{SPACE}*+)*+/
TEXT: /:(?:%(?!%)|[^\n%])*+/
OPEN.2: /\s*+\{{/
CLOSE: /\}}/
SUBGRAPH.5: /subgraph(?=[\s;"\[])(?:{SQUARE}|{_STRING}|%(?!%)|[^\n;%])*+/
END.5: /end(?={SPACE}*+(?:[\n;]|%%)|{SPACE}++\w)/
DIRECTION.5: /direction{SPACE}++(?:TB|TD|BT|LR|RL)\b/
CLASS_DEF.5: /classDef{SPACE}++(?:;(?={SPACE}*+[\w-]++:(?!:))|[^\n;])*+/
CLASS.5: /class{SPACE}++(?=[\w.#$]){_REST}/
STYLE.5: /style{SPACE}++(?=\w)(?:;(?={SPACE}*+[\w-]++:(?!:))|[^\n;])*+/
CLICK.5: /click{SPACE}++(?=\w){_REST}/
DESCRIPTION.5: /accDescr\s*+\{{[^}}]*+\}}|acc(?:Title|Descr){SPACE}*+:[^\n]*+/
TITLE.5: /title:?{SPACE}++(?=[\w"])(?![^\n]*(?:--|==|-\.))[^\n]*+/

%ignore /{SPACE}++|%%[^\n]*+/
"""

FLOWCHART = rf"""{_SHARED}
start: _NEWLINE? _HEADER (_NEWLINE | end | (chain | subgraph | link_style | _shared) _NEWLINE)*
chain: nodes (link nodes)*
nodes: node (_AND node)*
node: ID (SHAPE | CLASS_SUFFIX | DATA)*
link: LINK_ID? (LINK PIPED? | WORDED_LINK)
classes: CLASS
link_style: LINK_STYLE

_HEADER: /(?i:flowchart-elk|flowchart-v2|flowchart|graph)(?:{SPACE}++(?:(?i:TB|TD|BT|LR|RL|BR)\b|v\b|[<>^]))?/
_AND.3: /&/
ID: /{ID}/
SHAPE: /{SQUARE}|{_bracketed("(", ")")}|{_bracketed("{", "}")}|>(?:{_STRING}|[^"\[\]])*+\]/
CLASS_SUFFIX.2: /:::{SPACE}*+{ID}/
DATA: /@{_bracketed("{", "}")}/
LINK_ID.2: /\w(?:\w|-(?!-))*+@(?=[-=~<xo.])/
LINK.4: /(?:[<xo]?(?:{_SOLID}|{_THICK}|{_DOTTED})|~{{3,}}+)\s*+/
WORDED_LINK.3: /{WORDED_LINK}\s*+/
PIPED: /\|(?:{_STRING}|[^|"\n]|\n(?![^|\n]*(?:--|==)))*+\|/
LINK_STYLE.5: /linkStyle{SPACE}++(?:;(?={SPACE}*+[\w-]++:(?!:))|[^\n;])*+/

CONTINUATION.6: /\n\s*+(?=<?(?:--|==|-\.)|~~~)/
%ignore CONTINUATION
"""

# As in Mermaid, statements need nothing between them.
STATES = rf"""{_SHARED}
start: _NEWLINE? _HEADER (_NEWLINE | _IGNORED | transition | state | note | region | close | _shared)*
transition: name _ARROW name TEXT?
state: name TEXT? | _STATE (STRING _AS)? name MARK? TEXT? OPEN?
note: NOTE NAME (TEXT | NOTE_LINES) | _NOTE STRING _AS NAME
name: NAME STYLE_CLASSES?
region: DIVIDER
close: CLOSE
classes: CLASS

_HEADER: /(?i:stateDiagram(?:-v2)?)(?:{SPACE}++(?:TB|TD|BT|LR|RL)(?={SPACE}*+\n))?/
_IGNORED.5: /(?i:hide empty description|scale \d++ width)|#[^\n]*+/
_STATE.5: /(?i:state)(?={SPACE}++[^\s:-])/
_NOTE.5: /(?i:note)(?={SPACE}++["“])/
NOTE.5: /(?i:note{SPACE}++(?:left|right){SPACE}++of)\b/
NOTE_LINES: /(?![\s:]*+:)(?s:.)*?\n{SPACE}*+(?i:end note)\b/
_AS: /(?i:as)\b/
_ARROW.3: /-->/
DIVIDER.2: /--++(?!>)/
MARK.3: /(?i:<<(?:fork|join|choice)>>|\[\[(?:fork|join|choice)\]\])/
NAME: /\[\*\]|(?!["“])(?:[^\s:;{{}}%<\[-]|%(?!%)|<(?!<)|\[(?!\[)|-(?=\w))++/
"""

CLASSES = rf"""{_SHARED}
start: _NEWLINE? _HEADER (_NEWLINE | namespace | _statement? close | _statement _NEWLINE)*
_statement: relation | declaration | member | annotation | note | _shared
relation: name STRING? RELATION STRING? name TEXT?
declaration: _CLASS name (LABEL | STYLE_CLASSES | ANNOTATION)* BODY?
member: name TEXT?
annotation: ANNOTATION name
note: _NOTE (_FOR name)? STRING
namespace: _NAMESPACE NAME LABEL? OPEN
name: NAME GENERIC?
close: CLOSE
classes: CSS_CLASS
%extend click: LINK

_HEADER: /classDiagram(?:-v2)?(?:{SPACE}++(?:TB|TD|BT|LR|RL)\b)?/
_CLASS.5: /class(?={SPACE}++[^\s:"<*.-])/
_NAMESPACE.5: /namespace(?={SPACE}++[\w`])/
_NOTE.5: /note(?={SPACE}++(?:for\s|["“]))/
_FOR: /for\b/
CSS_CLASS.5: /cssClass{SPACE}++{_REST}/
LINK.5: /(?:link|callback){SPACE}++(?=[\w`]){_REST}/
RELATION.3: /{CLASS_RELATION}/
ANNOTATION.4: /<<[^<>\n]++>>/
LABEL: /\[{SPACE}*+(?:{_STRING}){SPACE}*+\]/
BODY.2: /\s*+\{{(?:[^{{}}]|\{{[^{{}}\n]*+\}})*+\}}/
GENERIC: /~(?:[^~\n]++~++(?=[\w,]))*+[^~\n]++~++/
NAME: /`[^`]++`|(?:[\w$]|[^\x00-\x7f\s“”]|-(?!-)|\.(?!\.))++/
"""

ENTITIES = rf"""{_SHARED}
start: _NEWLINE? _HEADER (_NEWLINE | end | entity | (relationship | subgraph | _shared) _NEWLINE)*
relationship: name RELATION name (_COLON (STRING | ROLE)?)?
entity: name (OPEN (attribute | _NEWLINE)* CLOSE)?
attribute: WORD WORD KEYS? STRING?
name: NAME ALIAS? STYLE_CLASSES?
classes: CLASS

_HEADER: /(?i:erDiagram)(?:{SPACE}++(?:TB|TD|BT|LR|RL)(?={SPACE}*+\n))?/
_COLON: /:/
RELATION.6: /{ENTITY_RELATION}/
ROLE: /(?![\s"“])(?:[^\n;|{{}}%]|%(?!%))++/
ALIAS: /{SQUARE}/
KEYS.3: /(?i:[PFU]K(?:{SPACE}*+,?{SPACE}*+[PFU]K)*+)(?![\w-])/
WORD: /`[^`]++`|(?:\([^()\n]*+\)|~[^~\n"]*+~|[^\s"“;{{}}%])++/
NAME: /{_STRING}|(?:[\w*]|[^\x00-\x7f\s“”]|[-.](?![-.]))++/
"""
