import pytest

from tests.workers.kinds.diagram.forge.samples import checkout, drawn, graph, shop, tangle
from workyard.schemas.errors import RecoverableError
from workyard.workers.kinds.diagram.forge import best_drawing, draw
from workyard.workers.kinds.diagram.forge.layout.graphviz_process import GRAPHVIZ
from workyard.workers.kinds.diagram.manifests.manifest import Edge, Group, Node
from workyard.workers.kinds.diagram.review import review_svg


@pytest.fixture
def crashes(monkeypatch):
    """Makes Graphviz die on as many layouts as the list has entries."""
    remaining, run = [], GRAPHVIZ.run
    monkeypatch.setattr(GRAPHVIZ, "run", lambda dot: run(remaining.pop() if remaining else dot))
    return remaining


@pytest.mark.parametrize("manifest", [shop(), checkout()], ids=["graph", "sequence"])
def test_each_of_fifteen_attempts_is_another_sound_layout_and_then_they_repeat(manifest):
    drawings = [draw(manifest, attempt=attempt) for attempt in range(16)]
    places = {tuple(cell.box for cell in drawn(manifest, attempt).vertices) for attempt in range(15)}
    assert len(places) == len({drawing.layout for drawing in drawings}) == 15
    assert drawings[15].svg == drawings[0].svg
    assert min(review_svg(drawing.svg, manifest).score for drawing in drawings) >= 95


def test_the_same_arguments_give_the_same_bytes_whatever_graphviz_did_before():
    manifests = [shop(), tangle(30, 45, groups=4), tangle(20, 30, groups=3, seed=2)]
    first = [draw(manifest, attempt=2).svg for manifest in manifests]
    GRAPHVIZ.close()
    assert [draw(manifest, attempt=2).svg for manifest in reversed(manifests)] == first[::-1]


def test_drawing_leaves_the_manifest_as_it_was():
    manifest = shop()
    draw(manifest, attempt=3)
    assert manifest == shop()


def test_best_drawing_stops_at_the_first_that_is_good_enough():
    drawing, review = best_drawing(shop(), first_attempt=5, tries=4, threshold=95)
    assert drawing.attempt == 5
    assert review.score >= 95


def test_best_drawing_returns_the_best_when_none_is_good_enough():
    manifest = tangle(14, 26, groups=3)
    scores = [review_svg(draw(manifest, attempt=attempt).svg, manifest).score for attempt in range(9, 12)]
    drawing, review = best_drawing(manifest, first_attempt=9, tries=3, threshold=101)
    assert len(set(scores)) > 1
    assert (drawing.attempt, review.score) == (9 + scores.index(max(scores)), max(scores))


def test_best_drawing_survives_a_graphviz_crash(crashes):
    crashes.append("not a graph")
    drawing, review = best_drawing(graph("a>b"), first_attempt=0, tries=3, threshold=95)
    assert (drawing.attempt, review.score) == (1, 100)


def test_best_drawing_fails_recoverably_when_every_try_crashes(crashes):
    crashes += ["not a graph"] * 2
    with pytest.raises(RecoverableError) as raised:
        best_drawing(graph("a>b"), first_attempt=0, tries=2, threshold=95)
    assert raised.value.code == "SVG_GENERATION_FAILURE"


@pytest.mark.parametrize("kind", ["graph", "sequence"])
def test_a_faulty_manifest_is_drawn_as_far_as_it_goes_and_blamed(kind):
    manifest = graph("a>b", type=kind)
    manifest.edges.append(Edge(source="a", target="nowhere"))
    manifest.nodes += [Node(id="a", label="twin", group="unknown"), Node(id="c", label="c", group="x")]
    manifest.groups += [Group(id="x", label="x", parent="y"), Group(id="y", label="y", parent="x")]
    drawing, review = best_drawing(manifest, first_attempt=0, tries=3, threshold=85)
    assert (drawing.cells, drawing.attempt) == (7, 0)
    assert review.revision_target in ("manifest_gateway", "user")
    assert any('"nowhere"' in issue for issue in review.issues)
