import pytest

from tests.workers.kinds.diagram.forge.samples import cell, drawn
from workyard.workers.kinds.diagram.forge import best_drawing
from workyard.workers.kinds.diagram.readers import read

DOT = """digraph { compound=true
  subgraph cluster_x { label=X; a -> b }
  subgraph cluster_y { label=Y; c -> d }
  s -> b [lhead=cluster_x, label=in]
  a -> d [ltail=cluster_x, lhead=cluster_y, label=across]
}"""


def on_border(point, box):
    gaps = (point[0] - box.x, box.right - point[0], point[1] - box.y, box.y + box.height - point[1])
    return min(gaps) == pytest.approx(0, abs=0.5)


@pytest.mark.parametrize("attempt", [0, 4, 9])
def test_lhead_and_ltail_end_at_the_cluster_and_stay_attached_to_the_node(attempt):
    artifact = drawn(read(DOT).manifest, attempt)
    into, across = cell(artifact, "in"), cell(artifact, "across")
    assert on_border(into.route[-1], cell(artifact, "X").box)
    assert on_border(across.route[0], cell(artifact, "X").box)
    assert on_border(across.route[-1], cell(artifact, "Y").box)
    assert [artifact.cells[end].label for end in across.ends] == ["a", "d"]


def test_an_edge_that_stops_at_a_cluster_is_no_fault():
    assert best_drawing(read(DOT).manifest, tries=1, threshold=95)[1].issues == []
