"""Our files, loaded by draw.io's own viewer in a real browser."""

import math
from importlib.metadata import files

import pytest

from tests.harness.browser import browser  # noqa: F401
from tests.workers.kinds.diagram.forge.samples import bordered, checkout, every_shape, example, graph, photo, shop
from tests.workers.kinds.diagram.readers.test_drawio import PLACEHOLDERS, with_data
from workyard.workers.kinds.diagram.forge import draw
from workyard.workers.kinds.diagram.manifests.manifest import Edge, Manifest, Node

pytestmark = pytest.mark.slow

pytestmark = pytest.mark.slow

# Shows the picture and the model from the same origin, and measures each cell in both.
COMPARE = """svg => {
  const file = new DOMParser().parseFromString(svg, "image/svg+xml").documentElement;
  document.body.innerHTML = '<div style="position:absolute;left:0;top:0"></div>'.repeat(2);
  const [pictureHolder, modelHolder] = document.body.children;
  const picture = pictureHolder.appendChild(document.importNode(file, true));
  const graph = new Graph(modelHolder);
  const model = Editor.extractGraphModel(file);
  new mxCodec(model.ownerDocument).decode(model, graph.getModel());
  const middle = node => {
    const range = document.createRange();
    // A row's columns are wider than their words, so it is the words that are measured.
    const columns = [...node.querySelectorAll("span[title]")].filter(span => span.textContent.trim());
    const boxes = (columns.length ? columns : [node]).map(part => {
      range.selectNodeContents(part);
      return range.getBoundingClientRect();
    });
    const span = (low, high) => (Math.min(...boxes.map(b => b[low])) + Math.max(...boxes.map(b => b[high]))) / 2;
    return [span("left", "right"), span("top", "bottom")];
  };
  const cells = Object.values(graph.getModel().cells).filter(cell => cell.vertex || cell.edge);
  return {
    pictured: picture.querySelectorAll("[data-cell-id]").length,
    cells: cells.map(cell => {
      const state = graph.view.getState(cell), group = picture.querySelector(`[data-cell-id="${cell.id}"]`);
      const path = group.querySelector("path"), text = group.querySelector("text");
      const label = text && [...state.text.node.querySelectorAll("div")].pop();
      const shape = state.style.participant || state.style.shape;
      const found = {
        id: cell.id, shape, known: shape in mxCellRenderer.defaultShapes, words: label?.textContent ?? "",
        texts: text && [middle(text), middle(label)],
      };
      if (cell.parent.edge) return found;
      found.markers = [state.style.startArrow, state.style.endArrow].filter(name => name && name != "none")
        .map(name => name in mxMarker.markers);
      if (cell.vertex && !path) return found;
      if (cell.vertex) {
        const {e, f} = group.transform.baseVal[0].matrix;
        const boxes = [...group.querySelectorAll("path")].map(part => part.getBBox());
        const far = [Math.max(...boxes.map(b => b.x + b.width)), Math.max(...boxes.map(b => b.y + b.height))];
        return {...found, picture: [[e, f], [e + far[0], f + far[1]]],
                model: [[state.x, state.y], [state.x + state.width, state.y + state.height]]};
      }
      const steps = Math.ceil(path.getTotalLength() / 2);
      const line = Array.from({length: steps + 1}, (_, n) => path.getPointAtLength(2 * n)).map(p => [p.x, p.y]);
      return {...found, line, route: state.absolutePoints.map(p => [p.x, p.y])};
    }),
  };
}"""


@pytest.fixture(scope="module")
def viewer(browser):  # noqa: F811
    (script,) = (file for file in files("jupyterlab-drawio-render-extension") if file.name == "viewer-static.min.js")
    page = browser.new_page(offline=True)
    page.route("**/*", lambda route: route.abort())
    page.set_content("<!doctype html><body></body>")
    page.add_script_tag(path=script.locate())
    yield page
    page.close()


def wordy():
    labels = [
        "A label long enough that it has to be wrapped over three lines or so",
        "注文を受け付けて在庫を引き当て、配送を手配する",
    ]
    nodes = [Node(id=str(index), label=label) for index, label in enumerate(labels)]
    return Manifest(nodes=nodes, edges=[Edge(source="0", target="1", label=labels[0])])


def counted():
    manifest = shop()
    for edge in manifest.edges:
        edge.source_label, edge.target_label = "1", "0..*"
    return manifest


SAMPLES = {
    "nested groups": (shop(title="Shop"), 0),
    "right to left": (shop(direction="RL"), 0),
    "grid": (shop(), 9),
    "every shape": (every_shape(), 0),
    "every shape sideways": (every_shape("LR"), 0),
    "edges of groups": (graph("G>a G>G:again b>G:in a>c", {"G": "a c"}), 0),
    "edges that stop at a group": (bordered(), 0),
    "edges that stop at a group, sideways": (bordered(direction="LR"), 0),
    "photo": (Manifest(nodes=[Node(id="p", label="A caption", shape="photo", image=photo())]), 0),
    "wrapped labels": (wordy(), 0),
    "labels at the ends": (counted(), 0),
    "sequence": (checkout(), 0),
    "states": (example("order-states"), 0),
    "states sideways": (example("order-states"), 4),
    "classes": (example("payments"), 0),
    "entities": (example("library"), 0),
}


@pytest.mark.parametrize(("manifest", "attempt"), SAMPLES.values(), ids=SAMPLES)
def test_drawio_puts_every_vertex_edge_and_label_where_the_picture_has_it(viewer, manifest, attempt):
    drawing = draw(manifest, attempt=attempt)
    seen = viewer.evaluate(COMPARE, drawing.svg.decode())

    assert len(seen["cells"]) == seen["pictured"] == drawing.cells
    for cell in seen["cells"]:
        assert cell["known"] or cell["shape"] == "text", cell
        assert all(cell.get("markers", [])), cell
        if cell["texts"]:
            assert math.dist(*cell["texts"]) < 6, cell
        if "route" in cell:
            # The picture's line stops at its arrowheads and rounds its corners.
            assert math.dist(cell["route"][0], cell["line"][0]) < 20, cell
            assert math.dist(cell["route"][-1], cell["line"][-1]) < 20, cell
            assert all(min(math.dist(bend, at) for at in cell["line"]) < 6 for bend in cell["route"][1:-1]), cell
        elif "picture" in cell:
            assert math.dist(cell["picture"][0], cell["model"][0]) < 0.5, cell
            # These do not reach the far corner of their box.
            assert math.dist(cell["picture"][1], cell["model"][1]) < (
                12 if cell["shape"] in ("cloud", "line", "startState") else 2
            ), cell


def test_markup_and_reserved_names_stay_plain_text_in_drawio(viewer):
    labels = {"1": "List<T>", "map": "<b>bold</b> &amp; more", "constructor": '<img src="x">'}
    manifest = Manifest(
        nodes=[Node(id=name, label=label) for name, label in labels.items()],
        edges=[Edge(source="1", target="map", label="a < b")],
    )
    seen = viewer.evaluate(COMPARE, draw(manifest).svg.decode())

    assert sorted(cell["words"] for cell in seen["cells"]) == sorted([*labels.values(), "a < b"])


@pytest.mark.parametrize(("attributes", "shown"), [case for case in PLACEHOLDERS if "%page" not in case[0]])
def test_drawio_shows_the_labels_that_our_reader_is_held_to(viewer, attributes, shown):
    script = """xml => {
      const graph = new Graph(document.createElement("div")), model = mxUtils.parseXml(xml).documentElement;
      new mxCodec(model.ownerDocument).decode(model, graph.getModel());
      return graph.getLabel(graph.getModel().getCell("a"));
    }"""
    assert viewer.evaluate(script, with_data(attributes)) == shown
