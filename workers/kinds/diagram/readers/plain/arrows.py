"""Read lines such as `A -> B, C: label`, in any language."""

import re
from dataclasses import dataclass, field
from itertools import product

from workyard.workers.kinds.diagram.manifests.manifest import Edge, Line
from workyard.workers.kinds.diagram.readers import labels
from workyard.workers.kinds.diagram.readers.origin import excerpt
from workyard.workers.kinds.diagram.readers.plain.sketch import PROTECTED, cut, is_plain_name, names_in, word_count
from workyard.workers.kinds.diagram.readers.reading import Draft

_SHAFT = "[-=–—－＝─−]"
_RIGHT, _LEFT, _BOTH = "→⇒⟶⟹➡➔➜➝➞⇨⮕⇢↓⇩⬇", "←⇐⟵⟸⬅⇦", "↔⇔⟷⟺⇄⇆⇌"
# The lookbehinds keep a long rule of dashes from being scanned once for each dash.
_ARROW = (
    rf"(?<!{_SHAFT})(?:"
    rf"<?-{{1,2}}+ ?[\[(](?P<bracketed>[^\[\]()]{{1,80}}+)[\])] ?-*+[>→]"
    rf"|<?--(?![->])(?P<between>(?:(?!--|->)[^<>→]){{1,80}}+)-++[>→]"
    rf"|(?<= )-(?P<tight>\w(?:(?!->)[^<>→-]){{0,80}}+)-++>"
    rf"|[<＜]?(?:-?(?<!\.)\.++-?|ー(?=＞)|{_SHAFT}++)[>＞]>?"
    rf"|[<＜](?:-\.+-|[-–—－─]++|==++)"
    rf"|{_SHAFT}*+[{_RIGHT}{_LEFT}{_BOTH}]++\ufe0f?"
    rf")(?: ?\|(?P<piped>[^|]*+)\|)?"
)
_ARROWS = re.compile(rf'"[^"]*+"|“[^“”]*+”|(?P<cut>{_ARROW})')
_PLAIN_LINE = re.compile(r'"[^"]*+"|(?P<cut> ---? )(?P<bracketed>)(?P<between>)(?P<tight>)(?P<piped>)')
_STATEMENTS = re.compile(rf"{PROTECTED}|(?P<cut>[;；])")
# A colon inside "host:5432", "https://" or "std::map" starts no label.
_COLON = re.compile(rf"{PROTECTED}|::++|:(?=\d|//)|(?P<cut>[:：])")
_PROSE = re.compile(r"[a-z]{3}[.!?] +[A-Z]|。.")
_LONGEST_NAME = 14


@dataclass
class Chain:
    """`caption` is what stands before a colon at the start: `Checkout: Cart -> Pay`."""

    caption: str = ""
    names: list[str] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)


def has_arrow(text: str) -> bool:
    return bool(_find(text))


def starts_with_arrow(text: str) -> bool:
    found = _ARROWS.match(text)
    return bool(found and found["cut"])


def ends_with_arrow(text: str) -> bool:
    arrows = _find(text)
    return bool(arrows) and arrows[-1].end() == len(text)


def split_at_colon(text: str) -> tuple[str, str]:
    found = next((found for found in _COLON.finditer(text) if found["cut"]), None)
    return (text[: found.start()].strip(), text[found.end() :].strip()) if found else (text.strip(), "")


def read_chain(text: str, line: int, draft: Draft) -> Chain | None:
    """None if the arrows are only part of a sentence."""
    chain = Chain()
    statements = list(filter(None, cut(text, _STATEMENTS)))
    for statement in statements if all(map(has_arrow, statements)) else [text]:
        if not _read_statement(statement, chain, line, draft):
            return None
    return chain


def _find(text: str) -> list[re.Match[str]]:
    if arrows := [found for found in _ARROWS.finditer(text) if found["cut"]]:
        return arrows
    # "A -- B" is a line with no head, but in a longer text the dashes are punctuation.
    lines = [found for found in _PLAIN_LINE.finditer(text) if found["cut"]]
    return lines if lines and len(split_at_colon(text)[0].split()) <= 3 * len(lines) + 2 else []


def _is_sentence(stages: list[list[str]], text: str, *, full_stop: bool) -> bool:
    """In "The request goes from Web -> API -> DB." the words at either end are more than names."""
    inner = max((word_count(name, text) for stage in stages[1:-1] for name in stage), default=_LONGEST_NAME)
    ends = (name for name in (stages[0][0], stages[-1][-1]) if not is_plain_name(name, text))
    return any(full_stop or word_count(name, text) >= 4 * inner + 2 for name in ends)


def _read_statement(text: str, chain: Chain, line: int, draft: Draft) -> bool:
    text, stops = re.subn(r"(?<!\.)[.。]$", "", text)
    arrows = _find(text)
    if not arrows:
        return False
    starts, ends = [0, *(arrow.end() for arrow in arrows)], [*(arrow.start() for arrow in arrows), len(text)]
    first, *others = (split_at_colon(text[start:end]) for start, end in zip(starts, ends, strict=True))
    if first[1]:
        chain.caption = labels.title(first[0])
    segments = [(first[1] or first[0], ""), *others]
    stages = [names_in(names) for names, _ in segments]
    if any(word_count(name, text) > _LONGEST_NAME for stage in stages for name in stage):
        return False
    if any(_PROSE.search(names) and labels.unquote(names) == names for names, _ in segments):
        return False
    if not all(stages):
        raise draft.origin.syntax_error(line, f"an arrow needs a name at each end in `{excerpt(text)}`.")
    if _is_sentence(stages, text, full_stop=bool(stops) and not segments[-1][1]):
        return False
    sources, seen = stages[0], set[str]().union(*map(_spellings, stages[0]))
    chain.names += sources
    in_pairs = len(arrows) > 2 and [len(stage) for stage in stages] == [1, *[2] * (len(arrows) - 1), 1]
    for arrow, targets, (_, label) in zip(arrows, stages[1:], others, strict=True):
        following = targets
        # In `A -> B, A -> C` the comma starts a new chain, as the name after it has been used.
        seen.update(*map(_spellings, targets[:-1]))
        starts_anew = in_pairs or targets[-1].casefold() in seen
        if arrow is not arrows[-1] and len(targets) > 1 and starts_anew:
            targets, following = targets[:-1], targets[-1:]
        elif arrow is not arrows[-1] and len(parts := names_in(label)) > 1:
            label, following = ", ".join(parts[:-1]), parts[-1:]
        elif len(arrows) == 2 and arrow is arrows[0] and len(targets) == 2:
            draft.note(f'In "{excerpt(text)}" both arrows touch both middle names. A ";" separates two chains.')
        draft.check_count(len(chain.edges) + len(sources) * len(targets), draft.limits.edges, "edges")
        chain.edges += [_edge(arrow, source, target, label) for source, target in product(sources, targets)]
        chain.names += targets + following
        seen.update(*map(_spellings, targets))
        sources = following
    return True


def _spellings(name: str) -> set[str]:
    """ "API (Go)" may be called "API" later."""
    return {name.casefold(), name.casefold().partition(" (")[0]}


def _edge(arrow: re.Match[str], source: str, target: str, label: str) -> Edge:
    words = arrow["bracketed"] or arrow["between"] or arrow["tight"] or arrow["piped"] or ""
    stroke = (arrow[0].replace(words, "", 1) if words else arrow[0]).strip("|")
    leftwards = any(mark in stroke for mark in f"<＜{_LEFT}{_BOTH}")
    rightwards = any(mark in stroke for mark in f">＞{_RIGHT}{_BOTH}")
    if leftwards and not rightwards:
        source, target = target, source
    line: Line = "dotted" if "." in stroke or "⇢" in stroke else "solid"
    return Edge(
        source=source,
        target=target,
        label=labels.tidy(f"{labels.unquote(words)}\n{labels.unquote(label)}"),
        line=line,
        head="arrow" if leftwards or rightwards else "none",
        tail="arrow" if leftwards and rightwards else "none",
    )
