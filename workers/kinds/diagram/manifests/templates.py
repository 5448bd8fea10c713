"""The three templates. One gives its structure to a bare list of names, and never changes what an author connected."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

from workyard.workers.kinds.diagram.manifests.manifest import Edge, Manifest, Message, Node
from workyard.workers.kinds.diagram.readers.plain.sketch import is_plain_name, names_in, usual_shape, word_count
from workyard.workers.kinds.diagram.readers.reading import Reading

_LONGEST_LIST = 400
_LONGEST_NAME = 40
_DIAGRAM = r"(?: ?(?:diagram|chart|図|チャート|다이어그램|차트|도))?"
_LISTS = (
    re.compile(r"(?P<heading>[^:：\n]+)[:：](?P<names>[^:：\n]+)"),
    re.compile(r"(?i)(?:(?:draw|make|create) )?(?:an? )?(?:simple )?(?P<heading>[a-z ]+?) (?:of|with) (?P<names>.+)"),
    re.compile(r"(?P<names>.+)(?:の|의 )(?P<heading>[^の、,]+?)(?:を(?:作|描|お願).*|[을를]? ?(?:그려|만들).*)?"),
)


def _is_tree(manifest: Manifest) -> bool:
    parents = {edge.target: edge.source for edge in manifest.edges}
    reached = {node.id for node in manifest.nodes} - parents.keys()
    if manifest.type != "graph" or len(reached) != 1 or len(parents) != len(manifest.edges):
        return False
    for _ in parents:
        reached |= {child for child, parent in parents.items() if parent in reached}
    return len(reached) == len(manifest.nodes)


def _is_line(manifest: Manifest) -> bool:
    return _is_tree(manifest) and len({edge.source for edge in manifest.edges}) == len(manifest.edges)


def _line(nodes: list[Node]) -> Manifest:
    return Manifest(nodes=nodes, edges=[Edge(source=a.id, target=b.id) for a, b in pairwise(nodes)])


def _hierarchy(nodes: list[Node]) -> Manifest:
    return Manifest(nodes=nodes, edges=[Edge(source=nodes[0].id, target=node.id) for node in nodes[1:]])


def _sequence(nodes: list[Node]) -> Manifest:
    edges = _line(nodes).edges
    return Manifest(type="sequence", nodes=nodes, edges=edges, steps=[Message(edge=n) for n in range(len(edges))])


@dataclass(frozen=True)
class Template:
    name: str
    english: str
    japanese_and_korean: str
    most_nodes: int
    fits: Callable[[Manifest], bool]
    build: Callable[[list[Node]], Manifest]

    @property
    def keyword(self) -> str:
        return rf"(?i:(?<![a-z])(?:{self.english})(?:diagram|chart)?(?![a-z])|{self.japanese_and_korean})"


TEMPLATES = (
    Template(
        "simple-flowchart",
        "(?:work)?flow|procedure|steps?|process",
        "フロー|手順|ステップ|プロセス|플로우|흐름|절차|단계|프로세스|순서도",
        5,
        _is_line,
        _line,
    ),
    Template(
        "basic-architecture",
        "architecture|(?:structure|configuration) diagram|system (?:structure|configuration)",
        "アーキテクチャー?|構成図|システム構成|아키텍처|구성도|시스템 ?구성",
        5,
        _is_tree,
        _hierarchy,
    ),
    Template(
        "simple-sequence",
        "sequence|ordering|order of events|timeline",
        "シーケンス|順序|タイムライン|시퀀스|순서|타임라인",
        4,
        lambda manifest: manifest.type == "sequence",
        _sequence,
    ),
)


def template_for(text: str, manifest: Manifest) -> Template | None:
    """The template that the text names and that the manifest has the structure of."""
    small = (template for template in TEMPLATES if 0 < len(manifest.nodes) <= template.most_nodes)
    return next((each for each in small if each.fits(manifest) and re.search(each.keyword, text)), None)


def fill(text: str, reading: Reading) -> Reading:
    """`Release process: build, test, ship` as a line of three boxes. Any other text keeps its `reading`."""
    text = text.strip().rstrip(".。")
    if reading.manifest.edges or reading.format not in ("list", "prose") or len(text) > _LONGEST_LIST:
        return reading
    for found in filter(None, (form.fullmatch(text) for form in _LISTS)):
        heading, names = found["heading"].strip(), names_in(found["names"])
        if len(names) > 1 and " and " in names[-1] and not re.search(", *and ", text):
            names[-1:] = names[-1].rsplit(" and ", 1)
        if len(set(names)) < max(2, len(names)) or not all(map(_is_name, names)):
            continue
        for template in TEMPLATES:
            # A step may be a phrase, but a part that could be a sentence may say how the parts are connected.
            named = template.build is _line or all(is_plain_name(name, text) for name in names)
            if named and len(names) <= template.most_nodes and re.search(f"{template.keyword}{_DIAGRAM}$", heading):
                manifest = template.build([Node(id=name, label=name, shape=usual_shape(name)) for name in names])
                manifest.title = "" if re.fullmatch(template.keyword + _DIAGRAM, heading) else heading
                return Reading(manifest, "list", [f"The names are connected as in the template {template.name}."])
    return reading


def _is_name(text: str) -> bool:
    return len(text) <= _LONGEST_NAME and word_count(text) <= 4 and not re.search(r"[.!?] |。", text)
