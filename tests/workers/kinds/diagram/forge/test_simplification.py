from tests.workers.kinds.diagram.forge.samples import checkout, graph, tangle
from workyard.workers.kinds.diagram.forge import draw, simplify
from workyard.workers.kinds.diagram.review import review_manifest, review_svg


def test_wrapping_labels_leaves_nothing_out():
    manifest = graph("a>b")
    manifest.nodes[0].label = "a label that is far too long for one narrow line"
    plain, left_out = simplify(manifest)
    assert "\n" in plain.nodes[0].label
    assert plain.nodes[0].label.split() == manifest.nodes[0].label.split()
    assert left_out == []


def test_parallel_edges_are_merged_with_all_their_labels_and_that_is_listed():
    manifest = graph("a>b:read a>b:write b>a:reply")
    plain, left_out = simplify(manifest)
    assert [edge.label for edge in plain.edges] == ["read\nwrite", "reply"]
    assert left_out == ['The 2 edges from "a" to "b" are drawn as one.']
    assert len(manifest.edges) == 3


def test_a_folded_group_keeps_its_outside_edges_and_names_every_node_it_hides():
    manifest = tangle(24, 40, groups=4)
    plain, left_out = simplify(manifest)
    (folded,) = {group.id for group in manifest.groups} - {group.id for group in plain.groups}
    hidden = [node for node in manifest.nodes if node.group == folded]
    assert {node.id for node in plain.nodes} == {node.id for node in manifest.nodes if node not in hidden} | {folded}
    assert all(f'"{node.label}"' in left_out[0] for node in hidden)
    assert any(folded in (edge.source, edge.target) for edge in plain.edges)
    assert review_manifest(plain, None).score >= 95
    assert review_svg(draw(plain).svg, plain).score >= 95


def test_a_sequence_keeps_every_message():
    plain, left_out = simplify(checkout())
    assert (len(plain.edges), plain.steps, left_out) == (8, checkout().steps, [])
