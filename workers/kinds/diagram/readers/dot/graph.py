"""Read a DOT graph: clusters become groups, and what Graphviz would not show is left out."""

import re
from collections import defaultdict
from typing import get_args

from workyard.workers.kinds.diagram.manifests.manifest import Direction, Edge, Group, Node, Style
from workyard.workers.kinds.diagram.readers import labels
from workyard.workers.kinds.diagram.readers.dot import appearance
from workyard.workers.kinds.diagram.readers.dot.parsing import Element, Link, Parsed, Subgraph, parse
from workyard.workers.kinds.diagram.readers.origin import excerpt
from workyard.workers.kinds.diagram.readers.reading import Draft, Reading
from workyard.workers.kinds.diagram.review.lettering import contrast

_FAINT = 1.5


def read_dot(text: str, draft: Draft) -> Reading:
    parsed = parse(text if '"' in text else re.sub("[“”]", '"', text), draft)
    root = parsed.graphs[0]
    draft.title = _graph_label(root) or draft.title
    draft.direction = next((each for each in get_args(Direction) if each == root.get("rankdir").upper()), "TB")
    homes = _add_clusters(parsed, draft)
    joined = {end for edge in parsed.edges if not appearance.is_invisible(edge) for end in (edge.tail, edge.head)}
    for node in parsed.nodes:
        # An edge may name a cluster as its end, which the parser takes for a node.
        if node.name not in draft.groups and (node.name in joined or not appearance.is_invisible(node)):
            draft.add_node(_node(node, root, homes.get(node.name), draft))
        elif node.name not in draft.groups:
            draft.note("Invisible nodes, which only steer Graphviz's layout, are left out.")
    for edge in parsed.edges:
        if all(end in draft.nodes or end in draft.groups for end in (edge.tail, edge.head)):
            draft.add_edge(_edge(edge, parsed, draft))
    return draft.finish("dot")


def _is_anonymous(name: str) -> bool:
    return not name or bool(re.fullmatch(r"%\d+", name))


def _is_true(value: str) -> bool:
    return value.lower() in ("true", "yes", "1")


def _graph_label(graph: Element) -> str:
    return appearance.text(graph, "label", {"G": "" if _is_anonymous(graph.name) else graph.name})


def _add_clusters(parsed: Parsed, draft: Draft) -> dict[str, str]:
    """Gives the innermost cluster of each node. As in Graphviz, of two that claim a node the first keeps it."""
    around: list[str | None] = [None]
    homes: dict[str, str] = {}
    for graph in parsed.graphs[1:]:
        parent = around[graph.parent or 0]
        is_cluster = graph.name.lower().startswith("cluster") or _is_true(graph.get("cluster"))
        if is_cluster and not graph.nodes and (label := _graph_label(graph)):
            draft.note(f'The cluster "{excerpt(label)}" has no nodes, so it is left out, as in Graphviz.')
        if not (is_cluster and graph.nodes):
            around.append(parent)
            continue
        name = f"cluster {len(around)}" if _is_anonymous(graph.name) or graph.name in draft.groups else graph.name
        while name in draft.groups:
            name += "'"
        draft.add_group(_group(graph, name, parent))
        draft.ancestry(name)
        around.append(name)
        homes |= {node: name for node in graph.nodes if homes.get(node) == parent}
    return homes


def _group(graph: Subgraph, name: str, parent: str | None) -> Group:
    if appearance.is_invisible(graph):
        return Group(id=name, label="", parent=parent, style=Style(fill="none", stroke="none"))
    style = appearance.style(graph, encloses=True)
    style.fill = style.fill or appearance.color(graph.get("bgcolor"))
    style.stroke = "none" if graph.get("peripheries") == "0" else style.stroke
    return Group(id=name, label=_graph_label(graph), parent=parent, style=style)


def _node(node: Element, root: Subgraph, group: str | None, draft: Draft) -> Node:
    names = {"N": node.name, "G": root.name}
    shape = "point" if appearance.is_invisible(node) else appearance.shape(node)
    has_fields = "record" in node.get("shape").lower()
    label = "" if shape == "point" else appearance.text(node, "label", names, record=has_fields)
    if not appearance.is_invisible(node):
        label = labels.tidy(f"{label}\n{appearance.text(node, 'xlabel', names)}")
    if node.get("image"):
        draft.note("Images are left out; their nodes keep their labels.")
    return Node(id=node.name, label=label, shape=shape, group=group, style=appearance.style(node, encloses=True))


def _edge(edge: Link, parsed: Parsed, draft: Draft) -> Edge:
    name = f"{edge.tail}{'->' if parsed.directed else '--'}{edge.head}"
    names = {"T": edge.tail, "H": edge.head, "E": name, "G": parsed.graphs[0].name}
    direction = edge.get("dir") or ("forward" if parsed.directed else "none")
    shown = () if appearance.is_invisible(edge) else ("label", "xlabel", "headlabel", "taillabel")
    words = defaultdict(str, {attribute: appearance.text(edge, attribute, names) for attribute in shown})
    style = appearance.style(edge, encloses=False)
    if (
        parsed.graphs[0].get("bgcolor")
        and style.stroke
        and style.stroke != "none"
        and contrast(style.stroke, "#ffffff") < _FAINT
    ):
        style.stroke = None  # chosen for a dark page, and ours is white
    compound = _is_true(parsed.graphs[0].get("compound"))
    return Edge(
        source=edge.tail,
        target=edge.head,
        label=labels.tidy(f"{words['label']}\n{words['xlabel']}"),
        source_label=words["taillabel"],
        target_label=words["headlabel"],
        line=appearance.line(edge),
        head=appearance.arrow(edge.get("arrowhead")) if direction in ("forward", "both") else "none",
        tail=appearance.arrow(edge.get("arrowtail")) if direction in ("back", "both") else "none",
        style=style,
        source_border=_border(edge.get("ltail"), edge.tail, edge.head, draft) if compound else None,
        target_border=_border(edge.get("lhead"), edge.head, edge.tail, draft) if compound else None,
    )


def _border(cluster: str, end: str, other: str, draft: Draft) -> str | None:
    """Graphviz stops an edge at a cluster only if the edge crosses its border."""

    def holds(name: str) -> bool:
        return cluster in draft.ancestry(draft.nodes[name].group if name in draft.nodes else name)

    return cluster if cluster and holds(end) and not holds(other) else None
