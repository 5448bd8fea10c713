"""How each diagram language begins, which is how we tell them apart."""

import re
from dataclasses import dataclass
from typing import Literal

Language = Literal["flowchart", "sequence", "state", "class", "er", "dot", "xml", "other"]

_OTHER_MERMAID = (
    "journey|gantt|pie|quadrantChart|requirementDiagram|gitGraph|mindmap|timeline"
    "|zenuml|sankey|xychart|block|packet|kanban|architecture|radar|treemap|C4[A-Z][a-z]+|[a-z][A-Za-z]+(?=-beta)"
)
_DOT_GAP = r"(?:\s|//[^\n]*+|/\*(?:[^*]|\*(?!/))*+\*/)*+"
_SIGNATURES: dict[Language, re.Pattern[str]] = {
    "dot": re.compile(
        rf'(?:strict\s+)?(?:di)?graph\b{_DOT_GAP}(?:(?:[\w.-]++|["“][^"”]*+["”]){_DOT_GAP})?\{{|digraph\b(?! *[-=<→])',
        re.I,
    ),
    "flowchart": re.compile(
        r"(?:flowchart(?:-elk|-v2)?|graph)(?:[^\S\n]*+(?:;|%%|$)|[^\S\n]++(?:[A-Z]{2}|[<>^v])[^\S\n]*+(?:;|%%|$))"
        r"|(?i:(?:flowchart(?:-elk)?|graph)[^\S\n]++(?:TB|TD|BT|LR|RL)\b)",
        re.M,
    ),
    "sequence": re.compile(r"(?i:sequenceDiagram)\b"),
    "state": re.compile(r"(?i:stateDiagram)\b"),
    "class": re.compile(r"classDiagram\b"),
    "er": re.compile(r"(?i:erDiagram)\b"),
    "xml": re.compile(r"<(?:\?xml|!DOCTYPE|!--|mxfile|mxGraphModel|svg|html)"),
    "other": re.compile(
        rf"(?P<mermaid>{_OTHER_MERMAID})(?:-beta|-v2)?(?: +(?:title .*|showData.*|horizontal|[A-Z]{{2}}))?:?[ \t;]*$"
        r"|@start(?:uml|mindmap|gantt|wbs)",
        re.M,
    ),
}
_FRONT_MATTER = re.compile(r"\s*+---[^\S\n]*+\n(.*?)^[^\S\n]*+---[^\S\n]*+$", re.S | re.M)
_COMMENTS = re.compile(r"(?:\s|%%\{(?:(?!\}%%|%%\{).)*+\}%%|(?:%%|//)[^\n]*+|/\*(?:[^*]|\*(?!/))*+\*/)*+", re.S)
_MOST_LINES_ABOVE = 40
_MOST_CAPTIONS = 3


@dataclass(frozen=True)
class Header:
    """The diagram starts at offset `start`. `captions` are the lines of text above it, by line number."""

    language: Language
    name: str
    start: int
    front_matter: str
    captions: dict[int, str]


def find_header(text: str) -> Header | None:
    position, front_matter = 0, ""
    captions: dict[int, str] = {}
    for _ in range(_MOST_LINES_ABOVE):
        if not front_matter and (front := _FRONT_MATTER.match(text, position)):
            position, front_matter = front.end(), front[1]
        position = comments.end() if (comments := _COMMENTS.match(text, position)) else position
        for language, signature in _SIGNATURES.items():
            found = signature.match(text, position)
            # Below other text, a lone "timeline" or "graph" is more likely an item of a list.
            if found and not (captions and re.fullmatch(r"(?!flowchart)[a-z]+:?\s*", found[0])):
                mermaid = found.groupdict().get("mermaid")
                return Header(
                    language, f"Mermaid {mermaid}" if mermaid else "PlantUML", position, front_matter, captions
                )
        end = text.find("\n", position)
        if end < 0 or sum(not caption.startswith("#") for caption in captions.values()) == _MOST_CAPTIONS:
            break
        captions[text.count("\n", 0, position) + 1] = text[position:end].strip()
        position = end
    return None
