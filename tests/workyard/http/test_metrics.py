import re
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

ROOT = Path(__file__).parents[3]


def scrape(api):
    samples = [s for family in text_string_to_metric_families(api.get("/metrics").text) for s in family.samples]
    return lambda metric, **labels: next(
        s.value for s in samples if (s.name, s.labels) == (f"workyard_{metric}", labels)
    )


def test_metrics_follow_jobs_queues_phases_and_slots(api):
    api.yard.run("echo")
    api.yard.run("echo", {"fail": True})
    for title in "abc":
        api.yard.start("tool", {"tool": "show", "args": {"title": title}})
    api.start_job("ask")
    api.yard._store.skew += 60
    value = scrape(api)
    assert value("jobs", kind="ask", status="queued") == value("queue_depth", queue="ask") == 1
    assert value("queue_oldest_seconds", queue="ask") >= 60
    finished = [value("jobs_finished_total", kind="echo", status=s) for s in ("completed", "failed", "canceled")]
    assert finished == [1, 1, 0]
    assert value("phase_duration_seconds_count", kind="echo", phase="write") == 2
    assert value("phase_duration_seconds_bucket", kind="echo", phase="finish", le="600.0") == 1
    slots = [value(name, type="group", name="monitor") for name in ("slots", "slots_in_use", "slots_waiting")]
    assert slots == [1, 1, 2]
    assert value("workers") == value("recoveries_total", reason="crash") == 0


def test_tokens_are_counted_by_kind(api_for, model_server):
    api = api_for(**model_server.settings)
    model_server.script("A thought")
    usage = api.yard.start("think", {"text": "Think"}).usage
    value = scrape(api)
    assert value("model_tokens_total", kind="think", direction="input") == usage.input_tokens > 0
    assert value("model_tokens_total", kind="think", direction="output") == usage.output_tokens > 0
    assert value("model_calls_total", kind="think") == 1


def test_the_docs_list_every_metric_and_every_route(api):
    page = "\n".join(path.read_text() for path in (ROOT / "docs/reference").rglob("*.md"))
    assert set(re.findall(r"`(workyard_\w+)` \|", page)) == set(re.findall(r"# TYPE (\w+)", api.get("/metrics").text))
    paths = api.get("/openapi.json").json()["paths"]
    assert [p for p in paths for method in paths[p] if f"`{method.upper()} {p}`" not in page] == []
