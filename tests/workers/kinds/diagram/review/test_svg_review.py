import pytest

from tests.workers.kinds.diagram.forge.samples import checkout, graph, shop
from tests.workers.kinds.diagram.review.damage import BY_ACTION, damaged, drop_edges, modelled, pictured
from workyard.workers.kinds.diagram.forge import draw
from workyard.workers.kinds.diagram.manifests.manifest import Edge, Message
from workyard.workers.kinds.diagram.review import review_svg


@pytest.fixture(scope="module")
def svg():
    return draw(shop()).svg


def set_in_model(label, name, value):
    return lambda picture, model: modelled(model, label).set(name, value)


def set_on_text(label, name, value):
    return lambda picture, model: pictured(picture, modelled(model, label)).find("{*}text").set(name, value)


def erase_text(picture, model):
    group = pictured(picture, modelled(model, "Orders"))
    group.remove(group.find("{*}text"))


def move(label, onto, *, in_picture=True):
    def change(picture, model):
        moved, other = modelled(model, label), modelled(model, onto)
        moved[0].attrib.update({axis: other[0].get(axis) for axis in "xy"})
        if in_picture:
            pictured(picture, moved).set("transform", pictured(picture, other).get("transform"))

    return change


def detour_through_mailer(picture, model):
    box = modelled(model, "Mailer")[0]
    geometry = modelled(model, "HTTPS")[0]
    points = geometry.makeelement("Array", {"as": "points"})
    points.append(points.makeelement("mxPoint", {axis: str(float(box.get(axis)) + 20) for axis in "xy"}))
    geometry.insert(0, points)


def link_outside(picture, model):
    picture.append(picture.makeelement("{http://www.w3.org/2000/svg}image", {"href": "logo.png"}))


def test_a_sound_drawing_has_full_marks_and_nothing_to_revise(svg):
    review = review_svg(svg, shop())
    assert (review.score, review.issues, review.action, review.revision_target) == (100, [], "proceed", None)


@pytest.mark.parametrize("action", BY_ACTION)
def test_a_damaged_drawing_reaches_every_band(svg, action):
    review = review_svg(damaged(svg, *BY_ACTION[action]), shop())
    assert review.action == action
    assert review.score == sum(review.categories.model_dump().values())
    assert review.revision_target == {"proceed": None, "escalate": "user"}.get(action, "svg_forge")


@pytest.mark.parametrize(
    ("change", "category", "issue"),
    [
        (drop_edges(1), "completeness", 'Missing from the drawing: the edge from "Browser" to "Gateway"'),
        (erase_text, "completeness", 'Labels are not in the picture: "Orders"'),
        (set_in_model("Orders", "parent", "1"), "completeness", '"Orders" in "Services"'),
        (move("Catalog", "Orders"), "legibility", 'Boxes overlap: "Catalog" and "Orders"'),
        (move("Catalog", "Mailer"), "legibility", 'Boxes stick out of their group: "Catalog"'),
        (detour_through_mailer, "legibility", '"Mailer"'),
        (set_on_text("Orders", "font-size", "40"), "legibility", 'Text does not fit its box: "Orders"'),
        (set_on_text("SQL", "font-size", "90"), "legibility", "Labels are covered"),
        (set_on_text("Orders", "fill", "#eeeeee"), "layout", 'too faint on its background: "Orders"'),
        (set_on_text("Orders", "font-size", "5"), "layout", 'Text is too small: "Orders"'),
        (set_in_model("HTTPS", "id", "map"), "compatibility", 'stops draw.io loading: "map"'),
        (set_in_model("HTTPS", "id", "1"), "compatibility", 'stops draw.io loading: "1"'),
        (set_in_model("Mailer", "parent", "gone"), "compatibility", 'unknown parent: "Mailer"'),
        (set_in_model("SQL", "target", "gone"), "compatibility", 'not attached at both ends: "SQL"'),
        (move("Monitor", "Mailer", in_picture=False), "compatibility", 'disagree on: "Monitor"'),
        (link_outside, "compatibility", "logo.png"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_fault_is_named_and_costs_its_category(svg, change, category, issue):
    review = review_svg(damaged(svg, change), shop())
    assert getattr(review.categories, category) < 25
    assert any(issue in found for found in review.issues), review.issues


@pytest.mark.parametrize(
    "spoil",
    [
        lambda svg: b"",
        lambda svg: svg[: len(svg) // 2],
        lambda svg: svg.replace(b'content="', b'content=" '),
        lambda svg: svg.replace(b"&lt;/mxfile&gt;", b""),
        lambda svg: svg.replace(b" x=&quot;", b" x=&quot;nan", 1),
    ],
    ids=["empty", "truncated", "space before the model", "broken model", "no number"],
)
def test_a_file_that_cannot_be_opened_scores_nothing(svg, spoil):
    review = review_svg(spoil(svg), shop())
    assert (review.score, review.action) == (0, "escalate")
    assert review.issues[0].startswith("The file cannot be opened")


def test_one_missing_edge_among_hundreds_still_fails_every_threshold():
    manifest = graph(">".join(f"n{index}" for index in range(200)))
    assert review_svg(damaged(draw(manifest).svg, drop_edges(1)), manifest).score < 85


def test_a_fault_in_the_manifest_is_sent_back_to_the_gateway():
    manifest = shop()
    manifest.edges.append(Edge(source="Orders", target="Warehouse"))
    review = review_svg(draw(manifest).svg, manifest)
    assert (review.action, review.revision_target) == ("fix_and_retry", "manifest_gateway")


def test_messages_out_of_order_are_a_fault():
    swapped = checkout()
    swapped.steps[0], swapped.steps[2] = Message(edge=1), Message(edge=0)
    assert "out of order" in review_svg(draw(swapped).svg, checkout()).issues[0]


def test_a_review_of_structure_only_passes_over_routing_but_not_over_loss(svg):
    assert review_svg(damaged(svg, detour_through_mailer), shop(), structure_only=True).score == 100
    assert review_svg(damaged(svg, drop_edges(1)), shop(), structure_only=True).action == "fix_and_retry"


def test_crossings_that_no_layout_could_avoid_do_not_fail_a_dense_graph():
    manifest = graph(" ".join(f"a{one}>b{other}" for one in range(8) for other in range(8)))
    assert review_svg(draw(manifest).svg, manifest).score >= 95
