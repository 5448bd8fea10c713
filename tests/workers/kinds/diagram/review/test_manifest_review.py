import pytest

from tests.workers.kinds.diagram.forge.samples import checkout, graph, shop
from workyard.workers.kinds.diagram.manifests.manifest import Edge, Group, Manifest, Message, Node
from workyard.workers.kinds.diagram.review import review_manifest

STRAY = {"nodes": [Node(id="x", label="x", group="nowhere")]}
TWIN = {"nodes": [Node(id="Orders", label="Other orders")]}
DANGLING = {"edges": [Edge(source="Orders", target="Warehouse")]}


def plus(manifest, *additions):
    for addition in additions:
        for field, parts in addition.items():
            getattr(manifest, field).extend(parts)
    return manifest


@pytest.mark.parametrize("manifest", [shop(), checkout()], ids=["graph", "sequence"])
def test_a_sound_manifest_has_full_marks(manifest):
    assert review_manifest(manifest, None).score == review_manifest(manifest, manifest).score == 100


@pytest.mark.parametrize(
    ("manifest", "issue"),
    [
        (plus(shop(), DANGLING), 'not defined: "Warehouse"'),
        (plus(shop(), STRAY), 'not defined: "nowhere"'),
        (plus(shop(), TWIN), 'more than once: "Orders"'),
        (plus(shop(), {"groups": [Group(id="x", label="x", parent="x")]}), 'inside themselves: "x"'),
        (plus(shop(), {"nodes": [Node(id="x", label="x", shape="photo", group="Cloud")]}), 'no image: "x"'),
        (plus(checkout(), {"steps": [Message(edge=99)]}), "edge 99"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_reference_goes_back_to_the_gateway_by_name(manifest, issue):
    review = review_manifest(manifest, None)
    assert (review.action, review.revision_target) == ("fix_and_retry", "manifest_gateway")
    assert issue in review.issues[0]


@pytest.mark.parametrize(
    ("answer", "issue"),
    [
        (graph("web>api api>db", {"cloud": "api db"}), 'does not: "cache"'),
        (graph("web>api api>db cache>api", {"cloud": "api db"}), 'missing: "api" to "cache"'),
        (graph("web>api api>db api>cache", {"cloud": "api"}), 'asked for: "db"'),
    ],
)
def test_what_the_request_had_and_the_manifest_lacks_fails_it(answer, issue):
    review = review_manifest(answer, graph("web>api api>db api>cache", {"cloud": "api db"}))
    assert review.score < 85
    assert any(issue in found for found in review.issues), review.issues


def test_a_model_may_reword_names_and_find_more_than_the_rules_did():
    assert review_manifest(graph("Web-App>Orders-API>Ledger"), graph("web>api")).score == 100


def test_untidiness_costs_a_model_a_little_and_an_author_nothing():
    manifest = graph("a>b a>b lonely", {"empty": ""})
    assert 90 <= review_manifest(manifest, None).score < 100
    assert review_manifest(manifest, manifest).score == 100


@pytest.mark.parametrize(
    ("manifest", "action"),
    [
        (shop(), "proceed"),
        (
            Manifest(
                nodes=[Node(id=n, label="\x07") for n in "abcdefghij"],
                groups=[Group(id=name, label=name) for name in "XY"],
                edges=[Edge(source="a", target="a")] * 2,
            ),
            "proceed_with_note",
        ),
        (plus(shop(), DANGLING), "fix_and_retry"),
        (plus(shop(), DANGLING, TWIN), "auto_simplify"),
        (plus(shop(), DANGLING, DANGLING, DANGLING, DANGLING, DANGLING, TWIN, STRAY), "partial_success"),
        (Manifest(), "escalate"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_manifest_reaches_every_band(manifest, action):
    assert review_manifest(manifest, None).action == action
