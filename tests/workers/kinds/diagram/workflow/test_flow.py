import json
from itertools import product
from typing import get_args

import pytest
from jsonschema import Draft7Validator

from tests.workers.kinds.diagram.published_schema import schema_of_the_model
from tests.workers.kinds.diagram.review.damage import BY_ACTION
from tests.workers.kinds.diagram.studio import SHOP, links
from workyard.schemas.errors import FatalError
from workyard.workers.kinds.diagram import readers
from workyard.workers.kinds.diagram.analyzing import analysis
from workyard.workers.kinds.diagram.forge import drawing
from workyard.workers.kinds.diagram.forge.layout.graphviz_process import LayoutFailure
from workyard.workers.kinds.diagram.manifests import gateway
from workyard.workers.kinds.diagram.review import reviewing
from workyard.workers.kinds.diagram.workflow.answers import Answer
from workyard.workers.kinds.diagram.workflow.context import Phase, Place
from workyard.workers.kinds.diagram.workflow.contract import SCHEMA_FILE
from workyard.workers.kinds.diagram.workflow.moves import check_move

SCHEMA = json.loads(SCHEMA_FILE.read_text())
MINUTE = 60


def names(result):
    return [artifact.name for artifact in result.artifacts]


def test_a_job_passes_five_phases_and_five_checkpoints_that_fit_the_schema(studio):
    yard = studio()
    result = yard.draw("Browser -> API -> Postgres")
    assert (result.status, result.notes, names(result)) == ("completed", [], ["browser-api-postgres.drawio.svg"])
    assert links(yard.drawn(result)) == ["Browser>API", "API>Postgres"]
    states = [checkpoint.state for checkpoint in yard.manager.checkpoints(result.id)[1:]]
    assert yard.phases(result) == list(get_args(Phase))
    assert [state["execution"]["checkpoint"] for state in states] == [1, 2, 3, 4, 5]
    assert states[-1]["execution"]["phase"] == "completed"
    for state in states:
        Draft7Validator(SCHEMA).validate(state)
        assert (state["workflow_id"], state["input"]) == (result.id, states[0]["input"])
        for name, entries in state["history"].items():
            assert states[-1]["history"][name][: len(entries)] == entries


def test_the_published_schema_is_in_step_with_the_model():
    Draft7Validator.check_schema(SCHEMA)
    assert schema_of_the_model() == SCHEMA, "Run python -m tests.workers.kinds.diagram.published_schema"
    assert SCHEMA["required"] == ["workflow_id", "input_hash", "input", "execution"]
    assert SCHEMA["properties"]["execution"]["required"] == ["phase", "checkpoint", "revision_count"]
    counts = SCHEMA["properties"]["execution"]["properties"]["revision_count"]["properties"]
    assert {name: count["maximum"] for name, count in counts.items()} == {"manifest": 2, "svg": 2, "total": 4}


def test_a_context_that_breaks_the_schema_fails_the_job_at_that_checkpoint(studio, monkeypatch):
    real = gateway.make_manifest

    def careless(visit):
        visit.execution.revision_count.svg = 3
        return real(visit)

    monkeypatch.setattr(gateway, "make_manifest", careless)
    error = studio().draw("A -> B").error
    assert error.code == "SCHEMA_VALIDATION_ERROR"
    assert "v5.schema.json at execution.revision_count.svg" in error.message


def test_a_makers_answer_is_validated(studio, monkeypatch):
    with pytest.raises(ValueError, match="a success has data"):
        Answer(success=True, metrics={"duration_ms": 1, "tokens_used": 0}, next_action="proceed")
    real = drawing.Drawing
    monkeypatch.setattr(drawing, "Drawing", lambda svg, layout, cells, attempt: real(svg, layout, -1, attempt))
    error = studio().draw("A -> B").error
    assert (error.code, "mxcell_count" in error.message) == ("SCHEMA_VALIDATION_ERROR", True)


def test_every_move_outside_the_table_is_refused():
    def allowed(origin, target, fast_path):
        try:
            check_move(origin, target, fast_path=fast_path)
        except FatalError:
            return False
        return True

    phases, pairs = get_args(Phase), list(product(get_args(Phase), get_args(Place)))
    expected = {(phase, "failed") for phase in phases} | {(phase, "partial_success") for phase in phases[1:]}
    expected |= set(zip(phases, [*phases[1:], "completed"], strict=True))
    expected |= {("manifest_reviewing", "manifest_creating"), ("svg_reviewing", "manifest_creating")}
    expected |= {("svg_reviewing", "svg_generating")}
    assert {pair for pair in pairs if allowed(*pair, False)} == expected
    assert {pair for pair in pairs if allowed(*pair, True)} == expected | {("manifest_creating", "svg_generating")}


def test_a_slow_analysis_fails_the_job(studio):
    yard = studio()
    yard.slow_down(analysis, "measure", 31)
    result = yard.draw(SHOP)
    assert (result.status, result.error.code, names(result)) == ("failed", "ANALYSIS_TIMEOUT", [])


def test_a_phase_limit_is_a_setting(studio, monkeypatch):
    monkeypatch.setenv("WORKYARD_DIAGRAM_ANALYZING_TIMEOUT", "600")
    yard = studio()
    yard.slow_down(analysis, "measure", 31)
    assert yard.draw(SHOP).status == "completed"


def test_a_slow_gateway_delivers_its_draft_manifest_and_says_that_the_picture_is_missing(studio):
    yard = studio()
    yard.slow_down(gateway, "review_against_request", 10 * MINUTE + 1)
    result = yard.draw(SHOP, name="shop")
    assert (result.status, names(result)) == ("partial_success", ["image_manifest/shop.md"])
    assert "manifest_creating ran past its 600 s" in result.notes[0]
    assert "There is no picture" in result.notes[1]
    draft = yard.manager.artifact(result.id, "image_manifest/shop.md").decode()
    assert readers.read(draft).manifest == readers.read(SHOP).manifest
    assert [error.error_code for error in yard.context(result).history.errors] == ["PHASE_TIMEOUT"]


def test_a_slow_gateway_with_no_draft_fails(studio):
    yard = studio()
    yard.slow_down(gateway, "make_manifest", 10 * MINUTE + 1)
    result = yard.draw(SHOP)
    assert (result.status, result.error.code, names(result)) == ("failed", "PHASE_TIMEOUT", [])


@pytest.mark.parametrize(
    ("function", "milestones"), [("review_against_request", [1, 2, 4, 5]), ("review_svg", [1, 2, 3, 4])]
)
def test_a_slow_review_is_passed_over_with_a_warning_and_no_milestone(studio, function, milestones):
    yard = studio()
    yard.slow_down(reviewing, function, 2 * MINUTE + 1)
    result = yard.draw(SHOP, name="shop")
    assert (result.status, names(result)) == ("completed", ["shop.drawio.svg"])
    assert "went on without that review" in result.notes[0]
    assert [milestone.checkpoint for milestone in yard.context(result).history.checkpoints] == milestones


def test_a_revision_that_was_never_reviewed_is_delivered_if_the_forge_found_it_better(studio):
    yard = studio()
    yard.spoil_drawings(BY_ACTION["fix_and_retry"], [])
    yard.slow_down(reviewing, "review_svg", 2 * MINUTE + 1, on_call=2)
    result = yard.draw(SHOP)
    assert (result.status, result.output["score"]) == ("completed", 100)


def test_each_makers_answer_is_kept_in_the_context(studio):
    yard = studio()
    result = yard.draw("A -> B")
    execution = yard.context(result).execution
    assert execution.manifest.answer["data"] == {
        "manifest_path": "drafts/manifest-1.json",
        "early_quality_score": 100,
        "entities_extracted": 2,
        "layout_selected": "TB",
    }
    data = execution.svg.answer["data"]
    assert (execution.svg.answer["next_action"], data["self_validation_passed"]) == ("proceed", True)
    assert (data["mxcell_count"], data["file_size_bytes"]) == (3, len(yard.svg(result)))
    assert yard.manager.artifact(result.id, data["svg_path"]) == yard.svg(result)


def test_a_slow_forge_delivers_the_drawing_that_it_had_saved(studio):
    yard = studio()
    yard.spoil_drawings(BY_ACTION["fix_and_retry"])
    yard.slow_down(drawing, "review_svg", 15 * MINUTE + 1, on_call=2)
    result = yard.draw(SHOP, name="shop")
    assert (result.status, names(result)) == ("partial_success", ["shop.drawio.svg"])
    assert "svg_generating ran past its 900 s" in result.notes[0]
    assert 'Missing from the drawing: the edge from "Browser" to "Gateway"' in result.notes[1]


@pytest.mark.parametrize(
    ("module", "function", "status", "delivered"),
    [
        (gateway, "make_manifest", "failed", []),
        (drawing, "draw", "partial_success", ["image_manifest/shop.md"]),
        (reviewing, "review_svg", "partial_success", ["shop.drawio.svg"]),
    ],
)
def test_a_job_past_its_limit_delivers_the_last_checkpoints_draft_or_fails(
    studio, monkeypatch, module, function, status, delivered
):
    monkeypatch.setenv("WORKYARD_DIAGRAM_JOB_TIMEOUT", "100")
    yard = studio()
    yard.slow_down(module, function, 101)
    result = yard.draw(SHOP, name="shop")
    assert (result.status, names(result)) == (status, delivered)
    assert "The job ran past its 100 s" in (result.error.message if result.error else result.notes[0])


def crash_layouts(monkeypatch, crashes):
    real, attempts = drawing.draw, []

    def draw(manifest, *, attempt):
        attempts.append(attempt)
        if crashes(attempt):
            raise LayoutFailure("Graphviz crashed.")
        return real(manifest, attempt=attempt)

    monkeypatch.setattr(drawing, "draw", draw)
    return attempts


def test_a_forge_that_fails_is_rolled_back_and_tries_other_layouts(studio, monkeypatch):
    attempts, yard = crash_layouts(monkeypatch, lambda attempt: attempt < 5), studio()
    result = yard.draw(SHOP)
    assert (result.status, attempts) == ("completed", [0, 1, 2, 3, 4, 5])
    assert [error.error_code for error in yard.context(result).history.errors] == ["SVG_GENERATION_FAILURE"]


def test_a_forge_that_always_fails_is_rolled_back_twice_and_can_be_retried(studio, monkeypatch):
    broken, yard = [True], studio()
    crash_layouts(monkeypatch, lambda attempt: broken)
    result = yard.draw(SHOP)
    assert (result.error.code, yard.phases(result).count("svg_generating")) == ("SVG_GENERATION_FAILURE", 3)
    broken.clear()
    assert yard.finish(yard.manager.retry(result.id).id).status == "completed"
    assert yard.phases(result).count("analyzing") == 1


def test_a_revision_that_fails_delivers_the_attempt_before_it(studio, monkeypatch):
    yard = studio()
    yard.spoil_drawings(BY_ACTION["fix_and_retry"])
    crash_layouts(monkeypatch, lambda attempt: attempt >= 4)
    result = yard.draw(SHOP, name="shop")
    assert (result.status, names(result)) == ("partial_success", ["shop.drawio.svg"])
    assert "A revision failed (SVG_GENERATION_FAILURE)" in result.notes[0]


def test_what_was_not_understood_is_quoted_and_keeps_the_job_from_completing(studio):
    yard = studio()
    result = yard.draw("The API calls Billing.\nNobody knows why, or whether it should.")
    assert (result.status, links(yard.drawn(result))) == ("partial_success", ["API>Billing"])
    quotation, advice = result.notes
    assert quotation == 'Not understood, so not drawn: line 2: "Nobody knows why, or whether it should."'
    assert '"Web -> API: calls"' in advice


@pytest.mark.parametrize(
    ("text", "fields", "saved"),
    [
        (SHOP, {}, False),
        (SHOP, {"save_manifest": True}, True),
        (SHOP, {"reusable": True}, True),
        (" -> ".join(f"n{number}" for number in range(16)), {}, True),
    ],
)
def test_the_manifest_is_saved_if_complex_reusable_or_asked_for_and_draws_the_same(studio, text, fields, saved):
    yard = studio()
    result = yard.draw(text, name="x", **fields)
    assert names(result) == ["image_manifest/x.md"] * saved + ["x.drawio.svg"]
    if saved:
        again = yard.draw(yard.manager.artifact(result.id, "image_manifest/x.md").decode())
        assert yard.svg(again) == yard.svg(result)
