"""State, class and ER diagrams as they are drawn, and as they come back."""

import re
from collections import Counter
from typing import get_args

import pytest

from tests.workers.kinds.diagram.forge.samples import example
from workyard.workers.kinds.diagram.forge import draw
from workyard.workers.kinds.diagram.manifests.manifest import Arrow, Edge, Manifest, Node
from workyard.workers.kinds.diagram.readers import read, to_markdown
from workyard.workers.kinds.diagram.review import review_svg
from workyard.workers.kinds.diagram.review.artifact import read_artifact

EXAMPLES = ["order-states", "payments", "library"]
NESTED = "stateDiagram\nstate A {\na\n--\nstate B {\nx --> y\n--\nz\n}\n}\nQ --> a\nB --> R\nnote left of B: n"


def meaning(manifest):
    """All but ids and colors. A region is known by what it holds."""
    names = {part.id: part.label for part in manifest.nodes + manifest.groups}
    for region in (group for group in manifest.groups if group.kind == "region"):
        names[region.id] = str(sorted(node.label for node in manifest.nodes if node.group == region.id))
    parts = [(n.label, n.shape, names.get(n.group), repr(n.rows)) for n in manifest.nodes]
    parts += [(names[g.id], g.kind, names.get(g.parent)) for g in manifest.groups]
    parts += [
        (names[e.source], names[e.target], e.label, e.line, e.head, e.tail, e.source_label, e.target_label)
        for e in manifest.edges
    ]
    return manifest.title, Counter(parts)


@pytest.mark.parametrize("attempt", [0, 4, 9], ids=["standard", "turned", "grid"])
@pytest.mark.parametrize("name", [*EXAMPLES, "nested"])
def test_a_drawing_passes_its_review_and_reads_back_with_nothing_lost(name, attempt):
    manifest = read(NESTED).manifest if name == "nested" else example(name)
    svg = draw(manifest, attempt=attempt).svg
    back = read(svg.decode())
    assert review_svg(svg, manifest).score >= 90
    assert (meaning(back.manifest), back.notes, back.unread) == (meaning(manifest), [], [])


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_saved_manifest_gives_the_same_diagram(name):
    assert read(to_markdown(example(name))).manifest == example(name)


def test_every_marker_reads_back_as_itself():
    edges = [Edge(source="a", target="b", head=arrow, tail=arrow) for arrow in get_args(Arrow)]
    manifest = Manifest(nodes=[Node(id=name, label=name, shape="table") for name in "ab"], edges=edges)
    assert meaning(read(draw(manifest).svg.decode()).manifest) == meaning(manifest)


def test_a_class_is_one_cell_whose_rows_are_its_children():
    artifact = read_artifact(draw(read("classDiagram\nclass A {\nint n\nList~T~ all\n}").manifest).svg)
    (table,) = artifact.vertices
    assert (table.label, [(row.parent, row.label) for row in artifact.rows]) == (
        "A",
        [(table.id, "int n"), (table.id, "List<T> all")],
    )


def test_concurrent_states_are_children_of_their_composite_with_a_line_between_them():
    artifact = read_artifact(draw(read("stateDiagram\nstate P {\na\n--\nb\n}").manifest).svg)
    composite, *inside = artifact.vertices
    assert [(cell.label, cell.parent) for cell in sorted(inside, key=lambda cell: cell.box.x)] == [
        (label, composite.id) for label in ("a", "", "b")
    ]


def test_a_row_that_was_retyped_in_drawio_reads_as_its_text():
    svg = draw(read("erDiagram\nA { int id PK }").manifest).svg.decode()
    edited = re.sub(r"value=&quot;&amp;lt;span.*?&quot;", "value=&quot;text name&quot;", svg)
    assert [row.text for row in read(edited).manifest.nodes[0].rows] == ["text name"]


def test_the_review_notices_a_row_that_is_missing():
    drawn, wanted = (read(f"erDiagram\nA {{ {rows} }}").manifest for rows in ("int a", "int a int b"))
    assert review_svg(draw(drawn).svg, wanted).issues == ['Missing from the drawing: "intb" in "A".']


def test_a_review_is_reused_only_for_the_same_drawing_and_manifest():
    drawn, wanted = (read(f"erDiagram\nA {{ {rows} }}").manifest for rows in ("int a", "int b"))
    svg = draw(drawn).svg
    assert review_svg(svg, drawn).score == review_svg(svg, drawn, again=True).score == 100
    assert review_svg(svg, wanted, again=True).score < 85
    assert review_svg(draw(wanted).svg, wanted, again=True).score == 100


def test_a_manifest_without_rows_or_regions_is_stored_without_their_fields():
    """A worker of an earlier version refuses fields that it does not know."""
    stored = read("graph TD\nsubgraph G\nA\nend").manifest.model_dump()
    assert ("rows" in stored["nodes"][0], "kind" in stored["groups"][0]) == (False, False)
