"""A plainer form of a manifest, for when no layout of the whole is legible."""

from collections import Counter

from workyard.workers.kinds.diagram.forge.layout.hierarchy import Hierarchy
from workyard.workers.kinds.diagram.forge.scene import NODE_FONT
from workyard.workers.kinds.diagram.forge.text import typeset
from workyard.workers.kinds.diagram.manifests.manifest import Edge, Manifest, Node
from workyard.workers.kinds.diagram.review.verdict import quoted

_NARROW = 140
# In a graph this small, hiding nodes would lose more than it gains.
_FOLD_FROM = 16


def simplify(manifest: Manifest) -> tuple[Manifest, list[str]]:
    """Wrap labels, merge parallel edges and fold a group. Also returns a sentence for each thing left out."""
    plain = manifest.model_copy(deep=True)
    left_out: list[str] = []
    if plain.type == "graph":
        left_out += _fold_a_group(plain)
        left_out += _merge_parallel_edges(plain)
    labelled: list[Node | Edge] = [*plain.edges, *(node for node in plain.nodes if node.shape != "record")]
    for part in labelled:
        part.label = "\n".join(typeset(part.label, NODE_FONT, _NARROW).lines)
    return plain, left_out


def _between(manifest: Manifest, edges: list[Edge]) -> list[str]:
    names = {group.id: group.label for group in manifest.groups} | {node.id: node.label for node in manifest.nodes}
    return [f"from {quoted(names.get(e.source, e.source))} to {quoted(names.get(e.target, e.target))}" for e in edges]


def _fold_a_group(manifest: Manifest) -> list[str]:
    """Turn the busiest group with no group inside it into one box, unless it is most of the diagram."""
    tree = Hierarchy(manifest)
    busy = Counter(tree.parents[end] for tie in tree.ties for end in tie.ends)
    foldable = [
        key
        for key in tree.groups
        if 1 < len(tree.children[key]) <= len(tree.nodes) / 2
        and all(m in tree.nodes for m in tree.children[key])
        and tree.groups[key].kind != "region"
    ]
    if len(tree.nodes) < _FOLD_FROM or not foldable:
        return []
    key = max(foldable, key=lambda key: busy[key] + len(tree.children[key]))
    group, members = tree.groups[key], [tree.nodes[member] for member in tree.children[key]]
    hidden = {member.id for member in members}
    inner = [edge for edge in manifest.edges if {edge.source, edge.target} <= hidden | {group.id}]
    names = ", ".join(quoted(member.label) for member in members)
    left_out = [f"The group {quoted(group.label)} is drawn as one box, without {names}."]
    left_out += [f"The edge {ends} is inside that box." for ends in _between(manifest, inner)]
    manifest.edges = [edge for edge in manifest.edges if not {edge.source, edge.target} <= hidden | {group.id}]
    for edge in manifest.edges:
        edge.source, edge.target = (group.id if end in hidden else end for end in (edge.source, edge.target))
    box = Node(id=group.id, label=group.label, shape="subroutine", group=group.parent, style=group.style)
    manifest.nodes = [node for node in manifest.nodes if node.id not in hidden] + [box]
    manifest.groups = [other for other in manifest.groups if other is not group]
    return left_out


def _merge_parallel_edges(manifest: Manifest) -> list[str]:
    parallel: dict[tuple[str, ...], list[Edge]] = {}
    for edge in manifest.edges:
        parallel.setdefault(
            (edge.source, edge.target, edge.line, edge.head, edge.tail, edge.source_label, edge.target_label), []
        ).append(edge)
    merged = [edges for edges in parallel.values() if len(edges) > 1]
    for edges in merged:
        edges[0].label = "\n".join(dict.fromkeys(edge.label for edge in edges if edge.label))
    manifest.edges = [edges[0] for edges in parallel.values()]
    places = _between(manifest, [edges[0] for edges in merged])
    return [f"The {len(edges)} edges {ends} are drawn as one." for edges, ends in zip(merged, places, strict=True)]
