"""The alert rules, against the API's real metrics and in Prometheus's own evaluator."""

import re
import shutil
import subprocess
from collections import defaultdict

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.apps.storm_yard import app
from tests.harness.api import Api
from tests.harness.fleet import ROOT

FILE = ROOT / "deploy/alerts.yml"
RULES = {rule["alert"]: rule for group in yaml.safe_load(FILE.read_text())["groups"] for rule in group["rules"]}

# Each series has a value a minute, as (on a healthy fleet, on one in trouble).
SCENARIOS = {
    "WorkyardUnreachable": {'up{job="workyard"}': ("1x30", "0x30")},
    "WorkyardQueueHasNoWorker": {
        'workyard_queue_depth{queue="q"}': ("3x30", "3x30"),
        'workyard_queue_workers{queue="q"}': ("1x30", "0x30"),
    },
    "WorkyardQueueIsSlow": {'workyard_queue_oldest_seconds{queue="q"}': ("20x30", "0+60x30")},
    "WorkyardJobsAreFailing": {
        'workyard_jobs_finished_total{kind="k",status="failed"}': ("0+1x30", "0+1x30"),
        'workyard_jobs_finished_total{kind="k",status="completed"}': ("0+50x30", "0+4x30"),
    },
    "WorkyardWorkersAreCrashing": {'workyard_recoveries_total{reason="crash"}': ("0x20 1x10", "0+1x30")},
    "WorkyardToolIsSaturated": {'workyard_slots_waiting{type="tool",name="t"}': ("4x20 0 4x9", "4x30")},
    "WorkyardQuestionsAreWaiting": {'workyard_jobs{kind="k",status="waiting_confirm"}': ("0x27 1x3", "1x30")},
    "WorkyardJobsAreHeldBack": {
        'workyard_jobs_held{kind="k"}': ("2000x20 5x10", "2000x30"),
        'workyard_kind_paused{kind="k"}': ("0x30", "0x30"),
    },
    "WorkyardKindIsStillPaused": {
        'workyard_jobs_held{kind="k"}': ("3x30", "3x30"),
        'workyard_kind_paused{kind="k"}': ("0x20 1x10", "1x30"),
    },
    "WorkyardSchedulesAreLate": {"workyard_schedule_late_seconds": ("1x30", "0+60x30")},
    "WorkyardCallbacksAreDropped": {'workyard_webhook_attempts_total{outcome="dropped"}': ("0x30", "0x20 1x10")},
}


def test_the_rules_use_only_metrics_and_labels_that_the_api_reports(workyard):
    yard = workyard(app)
    yard.manager.start("mixed", {"name": "one", "flavor": "plain", "pause": 0})
    with Api(yard.manager) as api:
        families = text_string_to_metric_families(api.get("/metrics").text)
    reported = defaultdict(lambda: defaultdict(set))
    for sample in (sample for family in families for sample in family.samples):
        labels = reported[sample.name]
        for label, value in sample.labels.items():
            labels[label].add(value)

    uses = re.findall(r"(?:by \(([^)]*)\) \((?:increase\()?)?(workyard_\w+)(?:\{(.*?)\})?", FILE.read_text())
    assert len(uses) >= len(RULES)
    for grouping, metric, matchers in uses:
        assert metric in reported
        assert set(re.findall(r"\w+", grouping)) <= reported[metric].keys(), metric
        for label, values in re.findall(r'(\w+)=~?"(.*?)"', matchers):
            assert set(values.split("|")) <= reported[metric][label], metric


@pytest.mark.skipif(not shutil.which("promtool"), reason="Prometheus's promtool is not on PATH")
def test_each_alert_fires_on_its_trouble_and_not_on_a_healthy_fleet(tmp_path):
    assert SCENARIOS.keys() == RULES.keys()
    tests = [
        {
            "interval": "1m",
            "input_series": [{"series": name, "values": values[trouble]} for name, values in series.items()],
            "promql_expr_test": [
                {
                    "expr": f'count(ALERTS{{alertname="{alert}", alertstate="firing"}})',
                    "eval_time": "30m",
                    "exp_samples": [{"labels": "{}", "value": 1}] * trouble,
                }
            ],
        }
        for alert, series in SCENARIOS.items()
        for trouble in (0, 1)
    ]
    (tmp_path / "tests.yml").write_text(yaml.safe_dump({"rule_files": [str(FILE)], "tests": tests}))

    result = subprocess.run(["promtool", "test", "rules", tmp_path / "tests.yml"], capture_output=True, text=True)

    assert result.returncode == 0, result.stdout + result.stderr
