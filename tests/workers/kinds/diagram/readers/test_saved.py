import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.workers.kinds.diagram.readers.summaries import refusal, understood
from workyard.workers.kinds.diagram.manifests.manifest import (
    Activation,
    Edge,
    Frame,
    Group,
    Lifetime,
    Manifest,
    Message,
    Node,
    Note,
    Section,
    Style,
)
from workyard.workers.kinds.diagram.readers import to_markdown

TEXT = st.text(
    st.sampled_from('ab |\\`*<>&#;:,"-\n\r\t\xa0\u2028語') | st.characters(codec="utf-8"), max_size=6
) | st.sampled_from(["<br>", "&amp;", '""', "---"])
COLORS = st.sampled_from([None, "none", "#12abef"])
STYLES = st.builds(Style, fill=COLORS, text=COLORS, stroke_width=st.none() | st.floats(0, 20), bold=st.booleans())
SHOP = "graph LR\nsubgraph z[Zone]\nA[Web] -->|SQL| B[(Orders)]\nend\nstyle A fill:#fee"


@st.composite
def manifests(draw):
    ids = draw(st.lists(TEXT, min_size=1, max_size=6, unique=True))
    count = draw(st.integers(0, len(ids) - 1))
    groups = [
        draw(
            st.builds(
                Group,
                id=st.just(name),
                label=TEXT,
                parent=st.sampled_from([None, *ids[at + 1 : count]]),
                direction=...,
                style=STYLES,
            )
        )
        for at, name in enumerate(ids[:count])
    ]
    group, end, node = (st.sampled_from(names) for names in ([None, *ids[:count]], ids, ids[count:]))
    nodes = [
        draw(st.builds(Node, id=st.just(name), label=TEXT, shape=..., group=group, style=STYLES))
        for name in ids[count:]
    ]
    edge = st.builds(
        Edge, source=end, target=end, label=TEXT, line=..., head=..., tail=..., style=STYLES, target_border=group
    )
    edges = draw(st.lists(edge, min_size=1, max_size=3))
    step = (
        st.builds(Message, edge=st.integers(0, len(edges) - 1))
        | st.builds(Note, text=TEXT, participants=st.lists(node, max_size=2))
        | st.builds(Activation, participant=node)
        | st.builds(Lifetime, participant=node)
    )
    for _ in range(2):
        section = st.builds(Section, label=TEXT, steps=st.lists(step, max_size=2))
        step |= st.builds(Frame, sections=st.lists(section, max_size=2), style=STYLES)
    parts = {"nodes": st.just(nodes), "groups": st.just(groups), "edges": st.just(edges)}
    return draw(st.builds(Manifest, type=..., title=TEXT, direction=..., steps=st.lists(step, max_size=3), **parts))


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(manifests())
@pytest.mark.slow
def test_any_manifest_reads_back_from_its_markdown(manifest):
    assert understood(to_markdown(manifest)) == manifest


def test_the_markdown_is_plain_tables_without_the_defaults():
    assert to_markdown(understood(SHOP)).partition("## Nodes\n\n")[2].splitlines() == [
        "| Id | Label | Shape | Group | Style |",
        "| --- | --- | --- | --- | --- |",
        "| A | Web |  | z | fill=#ffeeee |",
        "| B | Orders | database | z |  |",
        "",
        "## Edges",
        "",
        "| Source | Target | Label |",
        "| --- | --- | --- |",
        "| A | B | SQL |",
    ]


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("| A | B |", "| A | X |", 'line 23: there is no node or group with the id "X".'),
        ("| B | Orders", "| A | Orders", 'line 17: the id "A" is used twice.'),
        ("database", "blob", "line 17: shape: Input should be"),
    ],
)
def test_a_bad_edit_is_refused_with_its_line(old, new, problem):
    assert refusal(to_markdown(understood(SHOP)).replace(old, new)).startswith(problem)


def test_a_row_of_dashes_is_a_node_unless_it_rules_off_the_header():
    manifest = Manifest(nodes=[Node(id="---", label="-")])
    assert understood(to_markdown(manifest)) == manifest
