from collections import Counter
from typing import get_args

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from workyard.workers.kinds.diagram.forge import best_drawing, draw
from workyard.workers.kinds.diagram.manifests.manifest import (
    Activation,
    Arrow,
    Direction,
    Edge,
    Frame,
    Group,
    Lifetime,
    Line,
    Manifest,
    Message,
    Node,
    Note,
    Section,
    Shape,
)
from workyard.workers.kinds.diagram.readers import read
from workyard.workers.kinds.diagram.review import review_svg

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
words = st.sampled_from(
    ["a", "1", "map", "List<T>", "&amp;", '"q"', "50%", "x;y=z", "注文の保存", "결제", "long_" * 12, "é"]
)
labels = st.lists(st.lists(words, min_size=1, max_size=5).map(" ".join), min_size=1, max_size=2).map("\n".join)
shapes = st.sampled_from([shape for shape in get_args(Shape) if shape != "photo"])
arrows = st.sampled_from(get_args(Arrow))
directions = st.sampled_from(get_args(Direction))


@st.composite
def graphs(make, texts=labels):
    groups = []
    for index in range(make(st.integers(0, 4))):
        parent = make(st.sampled_from([None, *(group.id for group in groups)]))
        groups.append(Group(id=f"g{index}", label=make(texts), parent=parent, direction=make(st.none() | directions)))
    homes = [group.id for group in groups]
    homes += make(st.lists(st.sampled_from([None, *homes]), min_size=1, max_size=8))
    nodes = [Node(id=str(index), label=make(texts), shape=make(shapes), group=home) for index, home in enumerate(homes)]
    ends = st.sampled_from([part.id for part in (*nodes, *groups)])
    lines, maybe, short = st.sampled_from(get_args(Line)), st.just("") | texts, st.sampled_from(["", "0..*", "<T>"])
    looks = {"line": lines, "head": arrows, "tail": arrows, "source_label": short, "target_label": short}
    edge = st.builds(Edge, source=ends, target=ends, label=maybe, **looks)
    return Manifest(direction=make(directions), nodes=nodes, groups=groups, edges=make(st.lists(edge, max_size=14)))


@st.composite
def sequences(make):
    manifest = make(graphs())
    who, edges = st.sampled_from([node.id for node in manifest.nodes]), []

    def step(depth):
        kind = make(
            st.sampled_from(["message", "message", "note", "activate", "deactivate", "create", "destroy", "frame"])
        )
        if kind == "note":
            side = make(st.sampled_from(["left", "right", "over"]))
            return Note(text=make(labels), side=side, participants=make(st.lists(who, min_size=1, max_size=2)))
        if kind == "frame" and depth:
            sections = [Section(label=make(labels), steps=steps(depth - 1)) for _ in range(make(st.integers(1, 2)))]
            return Frame(operator=make(st.sampled_from(["alt", "critical", "rect"])), sections=sections)
        if kind in ("message", "frame"):
            edges.append(Edge(source=make(who), target=make(who), label=make(labels)))
            return Message(edge=len(edges) - 1)
        return (Activation if "activate" in kind else Lifetime)(type=kind, participant=make(who))

    def steps(depth):
        return [step(depth) for _ in range(make(st.integers(0, 3 + 3 * depth)))]

    return manifest.model_copy(update={"type": "sequence", "steps": steps(2), "edges": edges})


def contents(manifest):
    """Ids are the file's own business, so a part is known by its label and those of the groups round it."""
    homes = {node.id: (node.label, node.group) for node in manifest.nodes}
    homes |= {group.id: (group.label, group.parent) for group in manifest.groups}

    def path(part):
        return () if part is None else (*path(homes[part][1]), homes[part][0])

    return (
        Counter(path(node.id) for node in manifest.nodes),
        Counter(path(group.id) for group in manifest.groups),
        [(path(e.source), path(e.target), e.label, e.line, e.head, e.tail) for e in manifest.edges],
        [(edge.source_label, edge.target_label) for edge in manifest.edges],
    )


@seeded
@given(graphs(), st.integers(0, 14))
@pytest.mark.slow
def test_any_graph_survives_manifest_to_svg_to_manifest(manifest, attempt):
    assert contents(read(draw(manifest, attempt=attempt).svg.decode()).manifest) == contents(manifest)


@pytest.mark.slow
@seeded
@given(graphs(texts=labels | st.text(max_size=30)))
def test_any_graph_with_any_labels_passes_the_strictest_threshold(manifest):
    _, review = best_drawing(manifest, first_attempt=0, tries=5, threshold=95)
    assert review.score >= 95, review.issues


@pytest.mark.slow
@seeded
@given(sequences())
def test_any_timeline_is_drawn_without_a_fault(manifest):
    assert review_svg(draw(manifest).svg, manifest).issues == []
