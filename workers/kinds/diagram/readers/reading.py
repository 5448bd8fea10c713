"""What a reader returns, and the draft that it fills in on the way."""

from dataclasses import dataclass, field
from typing import Literal

from workyard.workers.kinds.diagram.manifests.manifest import Direction, Edge, Group, Manifest, Node, Row, Step
from workyard.workers.kinds.diagram.readers.origin import Origin

Format = Literal["mermaid", "dot", "drawio", "arrows", "steps", "list", "prose", "manifest", "image"]
ROWS_PER_NODE = 20
HOW_TO_WRITE = (
    'Write each connection on a line of its own, as "Web -> API: calls", and put a name of several words in quotes.'
)


@dataclass(frozen=True)
class Limits:
    """`nodes` also bounds groups and rows, `edges` the notes and frames of a sequence, and `depth` how frames nest."""

    nodes: int = 1000
    edges: int = 3000
    depth: int = 20


@dataclass
class Reading:
    """`notes` only inform. `unread` quotes what was not understood, so the diagram is incomplete if it has any.

    With `wants_model` the text is free prose, and `manifest` holds what the rules found in it, possibly nothing.
    `left_out` lists what a simplification has taken away since. `pages` are a draw.io file's further pages, by name.
    """

    manifest: Manifest
    format: Format
    notes: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    wants_model: bool = False
    left_out: list[str] = field(default_factory=list)
    pages: dict[str, Manifest] = field(default_factory=dict)


@dataclass
class Draft:
    """A manifest in the making. It refuses as it grows, since a short text can describe millions of edges."""

    origin: Origin
    limits: Limits
    type: Literal["graph", "sequence"] = "graph"
    title: str = ""
    direction: Direction = "TB"
    nodes: dict[str, Node] = field(default_factory=dict)
    groups: dict[str, Group] = field(default_factory=dict)
    edges: list[Edge] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    rows: int = 0

    def add_node(self, node: Node) -> Node:
        self.nodes[node.id] = node
        self.check_count(len(self.nodes), self.limits.nodes, "nodes")
        return node

    def add_group(self, group: Group) -> Group:
        self.groups[group.id] = group
        self.check_count(len(self.groups), self.limits.nodes, "groups")
        return group

    def add_row(self, node: Node, row: Row) -> None:
        node.rows.append(row)
        self.rows += 1
        self.check_count(self.rows, ROWS_PER_NODE * self.limits.nodes, "rows")

    def add_edge(self, edge: Edge) -> Edge:
        self.edges.append(edge)
        self.check_count(len(self.edges), self.limits.edges, "edges")
        return edge

    def place(self, member: str, group: str) -> bool:
        """Put a node or a group into `group`, unless it already is in one or would then contain itself."""
        if member in self.groups:
            if self.groups[member].parent is not None or member in self.ancestry(group):
                return False
            self.groups[member].parent = group
        elif self.nodes[member].group is None:
            self.nodes[member].group = group
        else:
            return False
        return True

    def ancestry(self, group: str | None) -> list[str]:
        """`group` and the groups around it, innermost first."""
        chain = []
        while group is not None:
            chain.append(group)
            self.check_depth(len(chain))
            group = self.groups[group].parent
        return chain

    def skip(self, line: int, text: str) -> None:
        self.unread.append(self.origin.quote(line, text))

    def note(self, text: str) -> None:
        if text not in self.notes[-20:]:
            self.notes.append(text)

    def check_count(self, count: int, limit: int, what: str) -> None:
        if count > limit:
            setting = (
                f"WORKYARD_DIAGRAM_MAX_{'NODES' if what in ('nodes', 'groups', 'rows', 'shapes', 'cells') else 'EDGES'}"
            )
            raise self.origin.too_large(f"the diagram has more than the limit of {limit:,} {what} ({setting}).")

    def check_depth(self, depth: int) -> None:
        if depth > self.limits.depth:
            limit = f"{self.limits.depth} levels (WORKYARD_DIAGRAM_MAX_DEPTH)"
            raise self.origin.too_large(f"the diagram is nested deeper than the limit of {limit}.")

    def finish(self, format: Format, *, wants_model: bool = False) -> Reading:
        for group in self.groups:
            self.ancestry(group)
        manifest = Manifest(
            type=self.type,
            title=self.title,
            direction=self.direction,
            nodes=list(self.nodes.values()),
            edges=self.edges,
            groups=list(self.groups.values()),
            steps=self.steps,
        )
        return Reading(manifest, format, self.notes, self.unread, wants_model)
