"""The score table, the revision limits and the cycle rule, through the real reviewer and engine."""

import pytest

from tests.workers.kinds.diagram.review.damage import BY_ACTION, drop_background
from tests.workers.kinds.diagram.studio import SHOP, links
from workyard.cli.diagram import error_log
from workyard.workers.kinds.diagram import readers
from workyard.workers.kinds.diagram.manifests.manifest import Edge, Group, Manifest, Node
from workyard.workers.kinds.diagram.manifests.mending import mend
from workyard.workers.kinds.diagram.review import review_manifest
from workyard.workers.kinds.diagram.workflow import drafts

WHOLE, FAULTY, BAD = [], BY_ACTION["fix_and_retry"], BY_ACTION["auto_simplify"]


def dangle(manifest):
    manifest.edges.append(Edge(source="Browser", target="Ghost"))


def lose_an_edge(manifest):
    del manifest.edges[0]


def lose_the_nodes(manifest):
    manifest.nodes.clear()


def spoil_manifests(monkeypatch, *visits):
    """The changes to make to the Gateway's first manifest, its second, and so on, as each is saved."""
    real, changes = drafts.Drafts.save, {drafts.manifest_path(n): each for n, each in enumerate(visits, 1)}

    def save(self, path, draft):
        if path in changes:
            draft = readers.Reading(draft.manifest.model_copy(deep=True), draft.format)
            for change in changes[path]:
                change(draft.manifest)
        real(self, path, draft)

    monkeypatch.setattr(drafts.Drafts, "save", save)


def counts(yard, result):
    return tuple(yard.context(result).execution.revision_count.model_dump().values())


def test_a_score_of_85_to_89_proceeds_with_a_note_in_a_simple_job(studio):
    yard = studio()
    yard.spoil_drawings(BY_ACTION["proceed_with_note"])
    result = yard.draw("A -> B -> C -> D")
    assert (result.status, yard.actions(result, "svg")) == ("completed", ["proceed_with_note"])
    assert 85 <= result.output["score"] <= 89
    assert "background" in result.notes[0]


def test_a_passing_score_under_the_jobs_threshold_is_revised_only_while_that_helps(studio):
    yard = studio()
    yard.spoil_drawings([drop_background])
    result = yard.draw(SHOP)
    assert (result.status, yard.actions(result, "svg")) == ("completed", ["fix_and_retry", "proceed_with_note"])


def test_a_passing_score_under_the_threshold_proceeds_when_no_revision_remains(studio):
    yard = studio()
    yard.spoil_drawings(FAULTY, FAULTY, [drop_background])
    result = yard.draw(SHOP)
    assert (result.status, yard.actions(result, "svg")[-1]) == ("completed", "proceed_with_note")


def test_a_score_of_70_to_84_is_retried_with_a_layout_not_yet_tried(studio):
    yard = studio()
    yard.spoil_drawings(FAULTY, WHOLE)
    result = yard.draw(SHOP)
    assert (result.status, result.notes, yard.actions(result, "svg")) == ("completed", [], ["fix_and_retry", "proceed"])
    assert (yard.attempts, yard.context(result).execution.iteration_count) == ([0, 1, 2, 3, 4], 5)


def test_a_score_of_50_to_69_is_simplified_and_completes_if_nothing_was_left_out(studio):
    yard = studio()
    yard.spoil_drawings(BAD, WHOLE)
    result = yard.draw(SHOP + "Monitor[The monitor that watches over all the services]")
    assert (result.status, yard.actions(result, "svg")) == ("completed", ["auto_simplify", "proceed"])
    assert any("\n" in node.label for node in yard.drawn(result).nodes)


def test_what_a_simplification_leaves_out_is_listed_and_makes_the_job_partial(studio):
    yard = studio()
    yard.spoil_drawings(BAD, WHOLE)
    result = yard.draw(SHOP + "Catalog -->|again| Ledger")
    assert (result.status, yard.actions(result, "svg")) == ("partial_success", ["auto_simplify", "proceed"])
    assert result.notes == ['Left out: The 2 edges from "Catalog" to "Ledger" are drawn as one.']


def test_a_score_of_30_to_49_stops_as_a_partial_success(studio):
    yard = studio()
    yard.spoil_drawings(BY_ACTION["partial_success"])
    result = yard.draw(SHOP)
    assert (result.status, yard.actions(result, "svg")) == ("partial_success", ["partial_success"])
    assert "Missing from the drawing" in result.notes[-1]
    assert yard.context(result).execution.checkpoint == 4


def test_a_score_under_30_fails_with_the_issues_and_advice(studio):
    yard = studio()
    yard.spoil_drawings(BY_ACTION["escalate"])
    result = yard.draw(SHOP)
    assert (result.status, result.error.code, result.artifacts) == ("failed", "REVIEW_SCORE_TOO_LOW", [])
    assert "Missing from the drawing" in result.error.message
    assert "Split the diagram" in result.error.message
    assert yard.phases(result).count("svg_reviewing") == 1


@pytest.mark.parametrize("later", ["auto_simplify", "escalate"])
def test_the_best_attempt_is_delivered_and_not_the_last(studio, later):
    yard = studio()
    yard.spoil_drawings(FAULTY, BY_ACTION[later])
    result = yard.draw(SHOP)
    scores = [review.score for review in yard.context(result).history.reviews if review.subject == "svg"]
    assert (result.status, result.output["score"]) == ("partial_success", scores[0])
    assert scores[0] > scores[-1]
    assert yard.svg(result) == yard.manager.artifact(result.id, drafts.svg_path(1))


def test_past_two_revisions_of_the_drawing_the_job_is_partial(studio):
    yard = studio()
    yard.spoil_drawings(FAULTY)
    result = yard.draw(SHOP)
    assert (result.status, counts(yard, result)) == ("partial_success", (0, 2, 2))
    assert result.notes[0] == "The limit of 2 revisions of the drawing was reached."
    assert yard.attempts == list(range(12))


def test_a_faulty_manifest_is_mended_by_rule(studio, monkeypatch):
    spoil_manifests(monkeypatch, [lose_an_edge])
    yard = studio()
    result = yard.draw(SHOP)
    assert (result.status, yard.actions(result, "manifest")) == ("completed", ["fix_and_retry", "proceed"])
    assert "Browser>Gateway" in links(yard.drawn(result))


def test_a_manifest_that_scores_30_to_49_is_delivered_as_a_draft_with_no_picture(studio, monkeypatch):
    spoil_manifests(monkeypatch, [lambda manifest: manifest.edges.clear()])
    result = studio().draw(SHOP, name="shop")
    assert (result.status, [a.name for a in result.artifacts]) == ("partial_success", ["image_manifest/shop.md"])
    assert 30 <= result.output["score"] <= 49
    assert "Requested connections are missing" in result.notes[-1]


def test_a_hopeless_manifest_fails_the_job_before_anything_is_drawn(studio, monkeypatch):
    spoil_manifests(monkeypatch, [lose_the_nodes])
    yard = studio()
    result = yard.draw(SHOP)
    assert (result.error.code, yard.phases(result)[-1]) == ("REVIEW_SCORE_TOO_LOW", "manifest_reviewing")


def test_past_two_revisions_of_the_manifest_the_job_goes_on_with_a_warning(studio, monkeypatch):
    spoil_manifests(monkeypatch, *[[lose_an_edge]] * 3)
    yard = studio()
    result = yard.draw(SHOP)
    assert (result.status, counts(yard, result)) == ("completed", (2, 0, 2))
    assert result.notes[0] == "The limit of 2 revisions of the manifest was reached."
    assert '"Browser" to "Gateway"' in result.notes[1]
    assert 3 not in [milestone.checkpoint for milestone in yard.context(result).history.checkpoints]


def test_a_fault_of_the_manifest_that_the_svg_review_finds_goes_back_and_off_the_fast_path(studio, monkeypatch):
    spoil_manifests(monkeypatch, [dangle])
    yard = studio()
    result = yard.draw("flowchart LR\nBrowser --> API --> Cache")
    there_and_back = ["manifest_creating", "svg_generating", "svg_reviewing", "manifest_creating", "manifest_reviewing"]
    assert (result.status, yard.phases(result)[1:6]) == ("completed", there_and_back)
    assert "Browser>Ghost" in links(yard.drawn(result))


def blame_the_manifest_at_the_third_drawing(yard, monkeypatch):
    """Two revisions of the drawing, and then a drawing whose manifest has a dangling edge."""
    yard.spoil_drawings(FAULTY, BAD, WHOLE)
    real = drafts.Drafts.save

    def save(self, path, draft):
        if path == drafts.plainer_manifest_path(3):
            dangle(draft.manifest)
        real(self, path, draft)

    monkeypatch.setattr(drafts.Drafts, "save", save)


def test_a_fourth_visit_to_a_phase_is_a_cycle_and_delivers_the_draft(studio, monkeypatch):
    yard = studio()
    blame_the_manifest_at_the_third_drawing(yard, monkeypatch)
    result = yard.draw(SHOP)
    assert (result.status, counts(yard, result)) == ("partial_success", (1, 2, 3))
    assert result.notes[0] == "CYCLE_DETECTED: the job was stopped before visit 4 to svg_generating."
    exported = error_log(yard.manager.status(result.id), yard.manager.checkpoints(result.id), [])
    assert [record.error_code for record in exported] == ["CYCLE_DETECTED"]
    assert yard.drawn(result).nodes


def test_past_four_revisions_in_all_the_job_is_partial(studio, monkeypatch):
    spoil_manifests(monkeypatch, [], [lose_an_edge], [lose_an_edge])
    yard = studio()
    blame_the_manifest_at_the_third_drawing(yard, monkeypatch)
    result = yard.draw(SHOP)
    assert (result.status, counts(yard, result)) == ("partial_success", (2, 2, 4))
    assert result.notes[0] == "The limit of 4 revisions of the manifest and the drawing was reached."


def test_mending_leaves_no_broken_reference_and_loses_nothing():
    broken = Manifest(
        nodes=[Node(id="a", label="A", group="lost"), Node(id="a", label="B")],
        groups=[Group(id="g", label="G", parent="h"), Group(id="h", label="H", parent="g")],
        edges=[Edge(source="a", target="ghost")],
    )
    requested = readers.read(SHOP).manifest
    mended = mend(broken, requested)
    assert review_manifest(broken, requested).action == "escalate"
    assert review_manifest(mend(broken, Manifest()), None).score >= 90
    assert {"A", "B", "ghost", "Browser"} <= {node.label for node in mended.nodes}
