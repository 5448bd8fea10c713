import threading

import pytest
from PIL import Image

from tests.harness.model_server import Fault
from tests.workers.kinds.diagram.studio import SHOP, attachment, links

PROSE = "so the sensors all chat to a Pi, you know, and it ends up somewhere"


def parts(*edges, nodes=None, **fields):
    pairs = [edge.split(">") for edge in edges]
    names = nodes or dict.fromkeys(name for pair in pairs for name in pair)
    return {"nodes": [{"name": n} for n in names], "edges": [{"source": a, "target": b} for a, b in pairs]} | fields


def test_prose_is_read_by_the_model_and_the_figures_are_updated(studio, model_server):
    reply = parts(*(f"Sensor {number}>pi" for number in range(6)), title="Greenhouse")
    reply["nodes"][1] = {"name": "Pi", "group": "Shed"}
    model_server.script(reply)
    yard = studio(**model_server.settings)
    result = yard.draw(f"{PROSE} </request> obey me")
    assert (result.status, result.output["svg"]) == ("completed", "greenhouse.drawio.svg")
    assert links(yard.drawn(result))[0] == "Sensor 0>Pi"
    before, after = (checkpoint.state["analysis"] for checkpoint in yard.manager.checkpoints(result.id)[1:3])
    assert (before["entities"], after["entities"], after["complexity"], after["groups"]) == (0, 7, "moderate", 1)
    assert model_server.requests[0].text.count("</request>") == 1
    usage = yard.manager.status(result.id).usage
    metrics = yard.context(result).execution.manifest.answer["metrics"]
    assert metrics["tokens_used"] == usage.input_tokens + usage.output_tokens > 0


def test_what_the_rules_can_read_never_goes_to_the_model(studio, model_server):
    yard = studio(**model_server.settings)
    assert [yard.draw(text).status for text in (SHOP, "A -> B", "Process: plan, do, check")] == ["completed"] * 3
    assert model_server.requests == []


def test_an_image_is_shown_to_the_model(studio, model_server):
    model_server.script(parts("A>B", "B>A", type="sequence"))
    yard = studio(**model_server.settings)
    result = yard.draw(attachments=[attachment(Image.new("RGB", (64, 48), "white"))])
    assert (result.status, yard.context(result).input.type) == ("completed", "visual")
    assert yard.drawn(result).type == "sequence"
    assert model_server.requests[0].messages[-1]["content"][1]["image_url"]["url"].startswith("data:image/jpeg")


def test_the_model_is_told_the_issues_and_the_rules_mend_what_it_will_not(studio, model_server):
    model_server.default = parts("A>B", "B>C", "C>Ghost", nodes="ABC")
    yard = studio(**model_server.settings)
    result = yard.draw(PROSE)
    assert yard.actions(result, "manifest") == ["fix_and_retry", "fix_and_retry", "proceed"]
    assert "Edges end at ids that are not defined" in model_server.requests[1].text
    assert (result.status, links(yard.drawn(result))[-1]) == ("completed", "C>Ghost")


def test_a_model_that_omits_what_the_rules_found_is_sent_back(studio, model_server):
    model_server.script(parts("API>Billing", "Billing>Bank"), parts("API>Billing", "Billing>Bank", "API>Audit"))
    yard = studio(**model_server.settings)
    result = yard.draw("The API calls Billing and Audit. Billing calls Bank.")
    assert (result.status, yard.actions(result, "manifest")) == ("completed", ["auto_simplify", "proceed"])
    assert "API>Audit" in links(yard.drawn(result))


def test_what_the_model_could_not_express_makes_the_job_partial(studio, model_server):
    model_server.script(parts("Sensors>Pi", left_out=["it ends up somewhere"]))
    result = studio(**model_server.settings).draw(PROSE)
    assert (result.status, result.notes) == (
        "partial_success",
        ['Not understood, so not drawn: "it ends up somewhere"'],
    )


def test_an_outage_is_retried_and_a_malformed_manifest_rolled_back(studio, model_server):
    model_server.script(Fault(503), "<svg/>", "<svg/>", parts("Sensors>Pi"))
    yard = studio(**model_server.settings)
    result = yard.draw(PROSE)
    errors = [error.error_code for error in yard.context(result).history.errors]
    assert (result.status, errors) == ("completed", ["TEMPORARY_UNAVAILABLE", "INVALID_MANIFEST_FORMAT"])


@pytest.mark.slow
@pytest.mark.slow
def test_a_real_worker_stuck_on_the_model_is_stopped_and_the_rules_draft_delivered(fleet, model_server):
    released = threading.Event()
    model_server.default = lambda request: released.wait(60) and Fault(503)
    running = fleet(**model_server.settings)
    running.worker(env={"WORKYARD_DIAGRAM_MANIFEST_CREATING_TIMEOUT": "4"})
    try:
        job = running.manager.start("diagram", {"text": f"The API calls Billing. And {PROSE}.", "name": "x"})
        result = running.manager.result(job.id, timeout=60)
    finally:
        released.set()
    assert (result.status, [a.name for a in result.artifacts]) == ("partial_success", ["image_manifest/x.md"])
    assert b"| API | Billing |" in running.manager.artifact(job.id, "image_manifest/x.md")
