import base64
import io
import zlib
from urllib.parse import quote
from xml.sax.saxutils import quoteattr

import pytest
from PIL import Image, PngImagePlugin

from tests.workers.kinds.diagram.readers.summaries import homes, labels, links, refusal, understood
from workyard.workers.kinds.diagram.readers import decode, read


def shape(name, label="", style="", parent="1", box=(0, 0, 80, 40)):
    geometry = '<mxGeometry x="{}" y="{}" width="{}" height="{}"/>'.format(*box)
    return (
        f'<mxCell id="{name}" value={quoteattr(label)} style="{style}" vertex="1" parent="{parent}">{geometry}</mxCell>'
    )


def arrow(name, ends, label="", inside=""):
    return f'<mxCell id="{name}" value="{label}" edge="1" parent="1" {ends}><mxGeometry>{inside}</mxGeometry></mxCell>'


def model(*cells):
    return f'<mxGraphModel><root><mxCell id="0"/><mxCell id="1" parent="0"/>{"".join(cells)}</root></mxGraphModel>'


def deflated(data):
    return base64.b64encode(zlib.compress(data, wbits=-15)).decode()


def page(content):
    return f'<mxfile><diagram name="One">{content}</diagram></mxfile>'


def png(text=None, *, compressed=False):
    info, file = PngImagePlugin.PngInfo(), io.BytesIO()
    if text:
        info.add_text("mxfile", quote(text), zip=compressed)
    Image.new("RGB", (1, 1)).save(file, "PNG", pnginfo=info)
    return file.getvalue()


MODEL = model(
    shape("g", "Zone", "swimlane", box=(0, 0, 400, 200)),
    shape("a", "<b>受付</b><br>List&lt;T&gt;", "html=1;fillColor=#DAE8FC", "g"),
    shape("b", "DB", "shape=cylinder3", "g", (200, 0, 80, 40)),
    arrow("e", 'source="a" target="b"'),
    shape("l", "SQL", "edgeLabel", "e"),
)


@pytest.mark.parametrize(
    "data",
    [
        MODEL.encode(),
        f'<?xml version="1.0" encoding="UTF-16"?>{page(MODEL)}'.encode("utf-16"),
        page(deflated(quote(MODEL).encode())).encode(),
        f'<svg xmlns="http://www.w3.org/2000/svg" content={quoteattr(page(MODEL))}/>'.encode(),
        png(page(MODEL)),
        png(page(MODEL), compressed=True),
    ],
    ids=["model", "utf-16", "compressed", "svg", "png", "compressed png"],
)
def test_every_way_of_storing_a_page_gives_the_same_diagram(data):
    manifest = understood(decode(data, source="x"))
    assert links(manifest) == ["受付\nList<T> > DB: SQL"]
    assert homes(manifest) == {"受付\nList<T>": "Zone", "DB": "Zone"}
    assert (manifest.nodes[0].style.fill, manifest.nodes[1].shape, manifest.direction) == ("#dae8fc", "database", "LR")


def pages(**models):
    return "<mxfile>" + "".join(f'<diagram name="{name}">{xml}</diagram>' for name, xml in models.items()) + "</mxfile>"


def test_every_page_that_shows_anything_is_read():
    reading = read(pages(Cover="", One=MODEL, Blank=model(), Two=deflated(model(shape("a", "A")).encode())))
    assert (len(reading.manifest.nodes), {name: labels(page) for name, page in reading.pages.items()}) == (
        2,
        {"Two": ["A"]},
    )
    assert (reading.notes[1], reading.unread) == ('There is nothing to draw on page "Blank".', [])


def test_a_damaged_page_is_reported_and_the_others_are_read():
    reading = read(pages(One=MODEL, Bad="not deflated", Two=MODEL))
    assert (list(reading.pages), reading.unread) == (["Two"], ['page "Bad" (The compressed draw.io page is damaged.)'])


def with_data(attributes):
    return (
        '<mxGraphModel><root><object id="0" site="Oslo" rack="none"><mxCell/></object><mxCell id="1" parent="0"/>'
        '<object id="g" label="Rack" rack="R7"><mxCell vertex="1" parent="1"/></object>'
        f'<object id="a" {attributes}><mxCell vertex="1" parent="g"><mxGeometry width="80" height="40" as="geometry"/>'
        "</mxCell></object></root></mxGraphModel>"
    )


PLACEHOLDERS = [
    ('placeholders="1" label="%rack% in %site%"', "R7 in Oslo"),
    ('placeholders="1" label="%rack% %名前%" rack="own" 名前="一"', "own 一"),
    ('placeholders="1" label="%id% %width%x%height%"', "a 80x40"),
    ('placeholders="1" label="%%rack% %other% %label%"', "%rack% %other% %label%"),
    ('placeholders="1" label="ignored" placeholder="site"', "Oslo"),
    ('placeholders="1" label="%page% %pagenumber + 1%/%pagecount%"', "One 2/1"),
    ('label="%rack%"', "%rack%"),
]


@pytest.mark.parametrize(("attributes", "shown"), PLACEHOLDERS)
def test_placeholders_are_filled_from_the_shape_its_containers_and_the_page(attributes, shown):
    assert labels(understood(page(with_data(attributes)))) == [shown]


def test_the_label_of_an_arrow_is_filled_from_the_arrow_and_from_the_files_variables():
    edge = '<object id="e" port="eth0"><mxCell edge="1" parent="1" source="a" target="a"/></object>'
    label = '<object id="l" label="%port% %env%" placeholders="1"><mxCell vertex="1" parent="e"/></object>'
    file = page(model(shape("a", "A"), edge, label)).replace("<mxfile>", """<mxfile vars='{"env": "prod"}'>""")
    assert links(understood(file)) == ["A > A: eth0 prod"]


def test_placeholders_cannot_blow_a_label_up():
    text = with_data(f'placeholders="1" x="{"x" * 1000}" label="{"%x% " * 30}"')
    assert "more than 20,000 characters" in refusal(text, "LIMIT_EXCEEDED")


def test_a_placeholder_that_changes_with_the_day_is_pointed_out():
    assert (
        '"%date{yyyy}%" is shown as it is written' in read(with_data('placeholders="1" label="%date{yyyy}%"')).notes[0]
    )


@pytest.mark.parametrize("style", ["noLabel=1", "textOpacity=0", "fontColor=none"])
def test_a_label_that_drawio_hides_is_not_shown(style):
    assert labels(understood(model(shape("a", "A", style), arrow("e", 'source="a" target="a"')))) == [""]


def test_a_list_is_a_class_unless_its_rows_have_arrows():
    cells = shape("c", "C", "swimlane;childLayout=stackLayout;horizontalStack=0"), shape("r", "+ n", "text", "c")
    (node,) = understood(model(*cells)).nodes
    assert (node.shape, [row.text for row in node.rows]) == ("table", ["+ n"])
    assert homes(understood(model(*cells, arrow("e", 'source="r" target="r"')))) == {"+ n": "C"}


def test_a_rectangle_drawn_around_shapes_groups_them():
    frame, inside, outside = (0, 0, 300, 300), (20, 20, 80, 40), (500, 0, 80, 40)
    manifest = understood(
        model(shape("f", "VPC", box=frame), shape("a", "A", box=inside), shape("b", "B", box=outside))
    )
    assert homes(manifest) == {"A": "VPC"}


def test_a_label_on_a_wrapping_object_is_read_with_its_placeholders():
    cell = '<object id="a" label="Host %n%" n="7" placeholders="1"><mxCell vertex="1" parent="1"/></object>'
    assert labels(understood(model(cell))) == ["Host 7"]


@pytest.mark.parametrize(("x", "joined"), [(198, True), (150, False)])
def test_a_loose_arrow_is_attached_if_it_touches_a_shape_and_reported_if_not(x, joined):
    loose = arrow("e", 'source="a"', "go", f'<mxPoint x="{x}" y="20" as="targetPoint"/>')
    reading = read(model(shape("a", "A"), shape("b", "B", box=(200, 0, 80, 40)), loose))
    assert (links(reading.manifest), len(reading.unread)) == ((["A > B: go"], 0) if joined else ([], 1))


def test_lifelines_make_a_sequence_in_order_of_height():
    def message(label, ends, y):
        return arrow(label, ends, label, f'<Array as="points"><mxPoint x="0" y="{y}"/></Array>')

    manifest = understood(
        model(
            shape("b", "B", "shape=umlLifeline", box=(200, 0, 80, 300)),
            shape("a", "A", "shape=umlLifeline", box=(0, 0, 80, 300)),
            shape("bar", parent="b", box=(35, 100, 10, 50)),
            message("reply", 'source="bar" target="a"', 150),
            message("ask", 'source="a" target="bar"', 100),
        )
    )
    assert (labels(manifest), links(manifest)) == (["A", "B"], ["A > B: ask", "B > A: reply"])
    assert [step.type for step in manifest.steps] == ["message", "activate", "message", "deactivate"]


def test_a_frame_on_lifelines_is_divided_by_its_lines_and_labelled_by_its_guards():
    manifest = understood(
        model(
            shape("a", "A", "shape=umlLifeline;participant=umlActor", box=(0, 0, 80, 300)),
            shape("f", "alt", "shape=umlFrame", box=(0, 100, 200, 150)),
            shape("up", "[up]", "text", box=(50, 105, 40, 20)),
            shape("rule", style="line", box=(0, 160, 200, 8)),
            shape("down", "[down]", "text", box=(50, 170, 40, 20)),
            arrow("e", 'source="a" target="a"', "wait", '<Array as="points"><mxPoint x="0" y="200"/></Array>'),
        )
    )
    assert manifest.nodes[0].shape == "person"
    assert [(section.label, len(section.steps)) for section in manifest.steps[0].sections] == [("up", 0), ("down", 1)]


def test_a_page_that_inflates_without_bound_is_refused():
    assert "25 MB" in refusal(page(deflated(b" " * 26_000_000)), "LIMIT_EXCEEDED")


def test_entities_are_refused_and_never_resolved(tmp_path):
    (secret := tmp_path / "secret").write_text("hidden")
    text = f'<!DOCTYPE mxfile [<!ENTITY x SYSTEM "{secret.as_uri()}">]>{page("&x;")}'
    assert "entities" in refusal(text, "UNSUPPORTED_INPUT_TYPE")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("<mxfile>\n<diagram>\n</mxfile>", "line 3"),
        (page("not base64!"), "damaged"),
        (model(shape("a", "A"), shape("a", "B")), "Two cells"),
        (model(shape("a", "A", parent="b"), shape("b", "B", parent="a")), "inside itself"),
        (page(""), "no nodes"),
    ],
)
def test_a_damaged_file_is_refused_by_cause(text, cause):
    assert cause in refusal(text)


def test_a_png_with_no_diagram_is_refused_by_name():
    with pytest.raises(ValueError, match=r"x\.png: this is a PNG image with no draw\.io diagram"):
        decode(png(), source="x.png")
