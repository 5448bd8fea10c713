import pytest

from tests.workers.kinds.diagram.forge.samples import cell, checkout, drawn, graph
from workyard.workers.kinds.diagram.forge import draw
from workyard.workers.kinds.diagram.manifests.manifest import Frame, Message, Note, Section
from workyard.workers.kinds.diagram.review import review_svg


@pytest.fixture(scope="module")
def picture():
    return drawn(checkout())


def height_of(picture, label):
    return cell(picture, label).route[0][1]


def test_participants_are_lifelines_from_left_to_right(picture):
    lines = [cell(picture, node.label) for node in checkout().nodes]
    assert {(line.style["shape"], line.style["perimeter"]) for line in lines} == {("umlLifeline", "lifelinePerimeter")}
    assert sorted(lines, key=lambda line: line.box.x) == lines


def test_messages_go_down_in_order_with_one_waypoint_each(picture):
    messages = sorted(picture.edges, key=lambda edge: edge.route[0][1])
    assert [message.label for message in messages] == [edge.label for edge in checkout().edges]
    assert [len(message.route) - 2 for message in messages if message.label != "Check the stock"] == [1] * 7


def test_an_activation_bar_spans_its_messages_and_they_are_tied_to_it(picture):
    bar = picture.cells[cell(picture, "Pay for the basket").ends[1]]
    assert bar.parent == cell(picture, "Shop").id
    assert cell(picture, "Sorry").ends[0] == bar.id
    assert bar.box.y <= height_of(picture, "Pay for the basket") < height_of(picture, "Sorry") <= bar.box.bottom


def test_a_created_lifeline_starts_at_its_first_message_and_ends_after_its_last(picture):
    job = cell(picture, "Payment job").box
    assert cell(picture, "Start").route[-1][0] == pytest.approx(job.x)
    assert height_of(picture, "Check the stock") < job.y < height_of(picture, "Start")
    assert height_of(picture, "Paid") < job.bottom < height_of(picture, "Receipt")


def test_a_frame_holds_its_sections_and_nothing_else(picture):
    frame = cell(picture, "alt").box
    assert [edge.label for edge in picture.edges if frame.holds(edge.route[1])] == ["Receipt", "Sorry"]
    assert height_of(picture, "Receipt") < cell(picture, "[refused]").box.y < height_of(picture, "Sorry")


def test_a_box_contains_its_participants_and_no_others(picture):
    box = cell(picture, "Back end")
    lines = [cell(picture, node.label) for node in checkout().nodes]
    assert [line.label for line in lines if line.box.overlaps(box.box)] == ["Shop", "Payment job"]
    assert [line.label for line in lines if line.parent == box.id] == ["Shop", "Payment job"]


@pytest.mark.parametrize("side", ["left", "right", "over"])
def test_a_note_after_three_self_messages_overlaps_nothing(side):
    steps = [*(Message(edge=n) for n in range(3)), Note(text="A note\nof two lines", side=side, participants=["a"])]
    manifest = graph("a>a:first a>a:second a>a:third a>b:last", type="sequence", steps=[*steps, Message(edge=3)])
    picture = drawn(manifest)
    note = cell(picture, "A note\nof two lines").box
    assert max(y for _, y in cell(picture, "third").route) < note.y
    assert note.bottom < cell(picture, "last").shown.text_box.y
    assert note.right < cell(picture, "b").box.center[0]
    assert review_svg(draw(manifest).svg, manifest).issues == []


def test_a_nested_frame_lies_inside_its_parent():
    inner = Frame(
        operator="opt", sections=[Section(label="a condition much wider than the message", steps=[Message(edge=0)])]
    )
    picture = drawn(graph("a>b", type="sequence", steps=[Frame(operator="loop", sections=[Section(steps=[inner])])]))
    assert cell(picture, "loop").box.grown(-4).encloses(cell(picture, "opt").box)


def test_edges_with_no_place_in_the_timeline_are_drawn_at_its_end():
    picture = drawn(graph("a>b:unplaced b>a:placed", type="sequence", steps=[Message(edge=1)]))
    assert height_of(picture, "placed") < height_of(picture, "unplaced")
