"""A draw.io file of several pages, as a job."""

from tests.workers.kinds.diagram.readers.test_drawio import model, pages, shape
from workyard.workers.kinds.diagram import readers
from workyard.workers.kinds.diagram.forge import drawing
from workyard.workers.kinds.diagram.forge.layout.graphviz_process import LayoutFailure

FILE = pages(
    **{name: model(shape("a", label)) for name, label in (("Main", "A"), ("Back end", "B"), ("back/end", "C"))}
)


def pictures(yard, result):
    files = [artifact.name for artifact in result.artifacts if artifact.name.endswith(".svg")]
    return {
        name: readers.read(yard.manager.artifact(result.id, name).decode()).manifest.nodes[0].label for name in files
    }


def test_every_page_becomes_a_file_and_the_first_page_comes_first(studio):
    yard = studio()
    result = yard.draw(FILE, name="shop")
    assert (result.status, result.notes) == ("completed", [])
    assert next(iter(drawn := pictures(yard, result))) == result.output["svg"]
    assert drawn == {"shop.drawio.svg": "A", "shop_back-end.drawio.svg": "B", "shop_back-end-3.drawio.svg": "C"}
    assert [(page["page"], page["score"]) for page in result.output["pages"]] == [("Back end", 100), ("back/end", 100)]


def test_a_timeout_delivers_the_pages_so_far_and_the_manifests_of_the_rest(studio):
    yard = studio()
    yard.slow_down(drawing, "draw", 15 * 60 + 1, on_call=3)
    result = yard.draw(FILE, name="shop")
    assert (result.status, list(pictures(yard, result).values())) == ("partial_success", ["A", "B"])
    assert result.notes[-1] == 'There is no picture of the page "back/end".'
    assert result.output["pages"][1]["manifest"] == "image_manifest/shop_back-end-3.md"


def test_a_page_that_cannot_be_laid_out_costs_only_that_page(studio, monkeypatch):
    def draw(manifest, *, attempt, real=drawing.draw):
        if manifest.nodes[0].label == "B":
            raise LayoutFailure("Graphviz crashed.")
        return real(manifest, attempt=attempt)

    monkeypatch.setattr(drawing, "draw", draw)
    yard = studio()
    result = yard.draw(FILE)
    assert (result.status, list(pictures(yard, result).values())) == ("partial_success", ["A", "C"])
