from itertools import combinations, pairwise

import pytest
from lxml import etree

from tests.workers.kinds.diagram.forge.samples import cell, drawn, every_shape, graph, photo, shop, tangle
from workyard.workers.kinds.diagram.forge import draw
from workyard.workers.kinds.diagram.manifests.manifest import Edge, Group, Manifest, Node, Style
from workyard.workers.kinds.diagram.review import review_svg
from workyard.workers.kinds.diagram.review.geometry import Box
from workyard.workers.kinds.diagram.review.lettering import contrast

DIRECTIONS = ["TB", "BT", "LR", "RL"]


def issues(manifest, attempt=0):
    return review_svg(draw(manifest, attempt=attempt).svg, manifest).issues


def crosses(edge, box):
    return any(box.cut(start, end) for start, end in pairwise(edge.route))


def on_border(point, box):
    return box.grown(0.5).holds(point) and not box.grown(-0.5).holds(point)


@pytest.mark.parametrize(("direction", "axis", "sign"), [("TB", 1, 1), ("BT", 1, -1), ("LR", 0, 1), ("RL", 0, -1)])
def test_the_flow_runs_in_the_authors_direction_even_round_a_cycle(direction, axis, sign):
    picture = drawn(graph("a>b>c>a", direction=direction))
    a, b, c = (sign * cell(picture, name).box.center[axis] for name in "abc")
    assert a < b < c


def test_a_group_that_no_edge_crosses_keeps_its_own_direction():
    manifest = graph("start>G a>b", {"G": "a b"})
    manifest.groups[0].direction = "LR"
    picture = drawn(manifest)
    assert cell(picture, "a").box.right < cell(picture, "b").box.x
    assert cell(picture, "start").box.bottom < cell(picture, "G").box.y


def test_three_by_three_links_are_nine_edges_on_nine_routes():
    picture = drawn(graph(" ".join(f"{source}>{target}" for source in "ABC" for target in "DEF")))
    assert len({edge.ends for edge in picture.edges}) == len({tuple(edge.route) for edge in picture.edges}) == 9


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize(
    "title", ["Payments\nand refunds\n(PCI scope)", "Everything that runs inside the restricted production zone 1"]
)
def test_a_long_group_title_is_neither_covered_nor_clipped(title, direction):
    manifest = graph("x>a y>a a>z a>w", {"G": "a"}, direction=direction)
    manifest.groups[0].label = title
    picture = drawn(manifest)
    group = cell(picture, title)
    assert group.box.encloses(group.shown.text_box)
    assert not group.shown.text_box.overlaps(cell(picture, "a").box)
    assert not any(crosses(edge, group.shown.text_box) for edge in picture.edges)


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_nested_titles_do_not_collide(direction):
    picture = drawn(graph("x>a>y", {"Region": "Network", "Network": "Subnet", "Subnet": "a"}, direction=direction))
    titles = [cell(picture, name).shown.text_box for name in ("Region", "Network", "Subnet")]
    assert not any(one.overlaps(other) for one, other in combinations(titles, 2))
    assert not any(crosses(edge, title) for edge in picture.edges for title in titles)


def test_groups_are_containers_and_an_edge_belongs_to_the_lowest_one_round_it():
    picture = drawn(shop())
    cloud, services = cell(picture, "Cloud"), cell(picture, "Services")
    assert (cell(picture, "Orders").parent, services.parent) == (services.id, cloud.id)
    assert cloud.style["container"] == "1"
    assert cell(picture, "SQL").parent == cloud.id


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("others", ["", "x>a"], ids=["closed", "crossed by another edge"])
def test_an_edge_to_a_group_ends_at_its_border(direction, others):
    picture = drawn(graph(f"x>G:in G>y:out a>b {others}", {"G": "a b"}, direction=direction))
    group = cell(picture, "G")
    assert cell(picture, "in").ends[1] == cell(picture, "out").ends[0] == group.id
    assert on_border(cell(picture, "in").route[-1], group.box)
    assert on_border(cell(picture, "out").route[0], group.box)


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize(
    "links", ["a>a:one a>a:two a>a:three a>b", "a>b:one a>b:two b>a:three a>b", "G>G:again x>a G>b:down a>G:up"]
)
def test_loops_and_parallel_edges_each_have_a_route_and_a_clear_label(links, direction):
    manifest = graph(links, {"G": "a b"}, direction=direction)
    assert len({tuple(edge.route) for edge in drawn(manifest).edges}) == 4
    assert issues(manifest) == []


def test_an_edge_reaches_the_outline_of_a_shape_and_not_only_its_box():
    manifest = graph("a>c:x b>c")
    manifest.nodes[1].shape, manifest.edges[0].line = "decision", "dashed"
    picture = drawn(manifest)
    box = cell(picture, "c").box
    for x, y in (edge.route[-1] for edge in picture.edges):
        assert abs(x - box.center[0]) / box.width + abs(y - box.center[1]) / box.height == pytest.approx(0.5, abs=0.01)


def test_an_invisible_link_steers_the_layout_but_connects_nothing():
    manifest = graph("a>b")
    manifest.edges[0].line = "invisible"
    picture = drawn(manifest)
    assert cell(picture, "a").box.bottom < cell(picture, "b").box.y
    assert [edge.is_spacer for edge in picture.edges] == [True]


@pytest.mark.parametrize(
    "manifest",
    [
        graph(" ".join(f"service{n}" for n in range(40))),
        graph("x>service0", {"G": " ".join(f"service{n}" for n in range(40))}),
        graph(" ".join(f"hub>service{n}" for n in range(30))),
        graph(">".join(f"service{n}" for n in range(30)), direction="LR"),
    ],
    ids=["unconnected", "unconnected in a group", "fan", "chain"],
)
def test_many_nodes_do_not_make_one_long_row(manifest):
    page = drawn(manifest).page
    assert page.width < min(2000, 6 * page.height)
    assert issues(manifest) == []


@pytest.mark.parametrize(
    "label",
    ["several ordinary words " * 6, "注文を受け付けて在庫を引き当てる。" * 4, "a/very/long/path/" * 8, "W" * 90],
)
def test_a_long_label_is_wrapped_to_fit_and_stays_one_paragraph_in_the_model(label):
    (box,) = drawn(Manifest(nodes=[Node(id="a", label=label)])).vertices
    assert box.box.width < 360
    assert box.box.encloses(box.shown.text_box)
    assert box.label == box.shown.words == label.strip()


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_every_shape_holds_its_label(direction):
    assert issues(every_shape(direction)) == []


def test_every_line_and_arrow_looks_different_in_both_picture_and_model():
    looks = [{"line": line} for line in ("solid", "dashed", "dotted", "thick", "invisible")]
    looks += [{end: arrow} for end in ("head", "tail") for arrow in ("open", "circle", "cross", "diamond")]
    looks += [{"head": "none"}, {"tail": "arrow"}]
    nodes = graph("a b").nodes
    roots = [
        etree.fromstring(draw(Manifest(nodes=nodes, edges=[Edge(source="a", target="b", **look)])).svg)
        for look in looks
    ]
    assert (
        len({root.get("content") for root in roots}) == len({etree.tostring(root[-1]) for root in roots}) == len(looks)
    )


def test_the_authors_colors_are_kept_and_text_stays_legible_on_them():
    styles = {
        "kept": Style(fill="#102040", text="#ffcc00"),
        "unset": Style(fill="#102040"),
        "lost": Style(fill="#ffffff", text="#fefefe"),
    }
    picture = drawn(Manifest(nodes=[Node(id=name, label=name, style=style) for name, style in styles.items()]))
    assert cell(picture, "kept").shown.ink == cell(picture, "kept").style["fontColor"] == "#ffcc00"
    for name, style in styles.items():
        box = cell(picture, name)
        assert box.shown.fill == box.style["fillColor"] == style.fill
        assert contrast(box.shown.ink, style.fill) > 7


def test_an_edge_that_leaves_a_dark_group_shows_on_both_it_and_the_page():
    manifest = graph("a>b a>x:out", {"G": "a b"})
    manifest.groups[0].style = Style(fill="#0b4f9e")
    line = cell(drawn(manifest), "out").style["strokeColor"]
    assert min(contrast(line, "#ffffff"), contrast(line, "#0b4f9e")) > 1.5


def test_the_picture_brings_its_own_background_so_it_is_legible_on_a_black_page():
    root = etree.fromstring(draw(shop()).svg)
    assert dict(root[0].attrib) == {"width": root.get("width"), "height": root.get("height"), "fill": "#ffffff"}


def test_markup_and_control_characters_in_labels_never_become_elements():
    label = "<script>alert(1)</script> & List<T>\x00\x1b\ufffe"
    manifest = Manifest(
        title=label,
        groups=[Group(id="g", label=label)],
        nodes=[Node(id="1", label=label, group="g")],
        edges=[Edge(source="1", target="1", label=label)],
    )
    picture = drawn(manifest)
    assert picture.foreign == []
    assert {(c.label, c.shown.words) for c in picture.cells.values()} == {(label[:-3], label[:-3])}


def test_a_photo_is_a_card_with_the_image_undistorted_above_its_caption():
    image = photo(40, 60)
    manifest = Manifest(nodes=[Node(id="p", label="Ada Lovelace", shape="photo", image=image)])
    shown = etree.fromstring(draw(manifest).svg).find(".//{*}image")
    (card,) = drawn(manifest).vertices
    place = Box(*(float(shown.get(name)) for name in Box._fields)).moved(*card.box[:2])
    assert shown.get("href") == image
    assert card.style["image"] == image.replace(";base64", "")
    assert place.width / place.height == pytest.approx(40 / 60, abs=0.01)
    assert place.bottom < card.shown.text_box.y < card.shown.text_box.bottom < card.box.bottom


@pytest.mark.slow
@pytest.mark.parametrize("manifest", [tangle(500, 750, reach=8, groups=20), tangle(1000, 3000)], ids=["layers", "grid"])
def test_a_large_dense_graph_is_drawn_whole_and_passes_the_strictest_threshold(manifest):
    drawing = draw(manifest)
    assert drawing.cells == len(manifest.nodes) + len(manifest.edges) + len(manifest.groups)
    assert review_svg(drawing.svg, manifest).score >= 95


def test_nodes_that_could_stand_in_any_order_stand_in_the_order_written():
    sources, targets = ["A", "Broader", "C"], ["D", "E", "Far_wider_than_these"]
    picture = drawn(graph(" ".join(f"{source}>{target}:to" for source in sources for target in targets)))
    for row in (sources, targets):
        assert sorted(row, key=lambda name: cell(picture, name).box.x) == row


def test_a_branch_that_goes_back_leaves_a_decision_by_its_corner():
    manifest = graph("Write_the_report>Have_it_reviewed>ok ok>Publish:yes ok>Write_the_report:no")
    manifest.nodes[2].shape = "decision"
    picture = drawn(manifest)
    assert cell(picture, "no").route[0][1] == pytest.approx(cell(picture, "ok").box.center[1])


def test_the_leaves_of_a_wide_tree_are_stacked_and_do_not_make_one_long_row():
    members = [f"Team{team}>Member-{team}-{number}" for team in range(8) for number in range(5)]
    page = drawn(graph(" ".join([f"Root>Team{team}" for team in range(8)] + members))).page
    assert page.width < 4 * page.height
