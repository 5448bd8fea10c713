"""The routes for limits, pauses, schedules and bulk actions, and their metrics."""

import pytest

from tests.apps.invoices import app
from tests.harness.api import Api
from tests.harness.ledger import until
from tests.workyard.http.conftest import refusal
from tests.workyard.http.test_metrics import scrape

LIMITS = "/v1/kinds/invoice/limits"


@pytest.fixture
def api(api_for):
    return api_for(app)


def job(api, job_id):
    return api.get(f"/v1/jobs/{job_id}").json()


def count(api, **filters):
    return api.get("/v1/jobs/count", params=filters).json()["count"]


def test_a_limit_is_overridden_for_one_key_and_null_takes_that_back(api):
    api.patch(LIMITS, json={"key": "a", "concurrency": 1, "weight": 3})
    ids = [api.start_job("invoice", {"tenant": tenant}) for tenant in "aabb"]

    assert [(job(api, i)["waiting"] or {}).get("reason") for i in ids] == [None, "concurrency", None, None]
    rows = [(k["key"], k["concurrency"], k["weight"], k["active"], k["held"]) for k in api.get(LIMITS).json()["keys"]]
    assert rows == [("a", 1, 3, 1, 1), ("b", 2, 1, 2, 0)]

    first = api.patch(LIMITS, json={"key": "a", "concurrency": None}).json()["keys"][0]
    assert (first["concurrency"], first["weight"], first["held"]) == (2, 3, 0)


@pytest.mark.parametrize(("body", "other"), [(None, "queued"), ({"key": "a"}, "completed")])
def test_a_pause_holds_jobs_back_until_it_is_resumed(api, body, other):
    api.post("/v1/kinds/invoice/pause", json=body)
    ids = [api.start_job("invoice", {"tenant": tenant}) for tenant in "ab"]
    api.yard.work()
    assert [job(api, ids[0])["waiting"]["reason"], job(api, ids[1])["status"]] == ["paused", other]
    value = scrape(api)
    assert (value("kind_paused", kind="invoice"), value("jobs_held", kind="invoice")) == ((0, 1) if body else (1, 2))

    api.post("/v1/kinds/invoice/resume", json=body)
    api.yard.work()
    value = scrape(api)
    assert count(api, status="completed") == 2
    assert value("kind_paused", kind="invoice") == value("jobs_held", kind="invoice") == 0


def test_a_job_past_a_limit_that_rejects_gets_429(api):
    api.start_job("export", {"tenant": "a"})

    response = api.post("/v1/jobs", json={"kind": "export", "input": {"tenant": "a"}})

    assert (refusal(response), response.headers["retry-after"]) == ((429, "CONCURRENCY_LIMIT"), "5")


def test_a_debounced_start_gives_the_same_job_a_newer_input(api):
    first, second = (
        api.post("/v1/jobs", json={"kind": "report", "input": {"day": day}, "debounce": "d", "delay": 30})
        for day in ("old", "new")
    )

    assert (first.status_code, second.status_code, first.json()["id"]) == (201, 200, second.json()["id"])
    assert api.yard.finish(first.json()["id"]).output == "new"


def test_a_schedule_is_made_paused_triggered_resumed_and_removed(api):
    def listed():
        return [s for s in api.get("/v1/schedules").json()["items"] if not s["in_code"]]

    path = "/v1/schedules/tenant:a"
    made = api.put(path, json={"kind": "report", "input": {"day": "Monday"}, "cron": "0 9 1 1 *"}).json()
    assert listed() == [made]
    assert made["next_run"].endswith("-01-01T09:00:00Z")
    assert api.post(f"{path}/pause").json()["next_run"] is None

    triggered = api.post(f"{path}/trigger")
    started = api.get(triggered.headers["location"]).json()
    assert (triggered.status_code, started["labels"]) == (201, {"schedule": "tenant:a"})
    assert api.yard.finish(started["id"]).output == "Monday"

    resumed = api.post(f"{path}/resume").json()
    assert (resumed["next_run"], resumed["last_job_id"]) == (made["next_run"], started["id"])
    assert (api.delete(path).status_code, listed()) == (204, [])


def test_a_schedule_that_no_worker_runs_is_late(api):
    assert scrape(api)("schedule_late_seconds") == 0
    api.yard._store.skew = -600
    api.put("/v1/schedules/often", json={"kind": "report", "every": 60})

    assert 530 < scrape(api)("schedule_late_seconds") < 600


@pytest.mark.slow
def test_a_tick_that_is_refused_a_job_is_counted_and_says_why(fleet):
    served = fleet("tests.apps.invoices:app")
    served.worker()
    with Api(served.manager) as api:
        assert scrape(api)("schedules_refused") == 0
        api.post("/v1/kinds/export/pause")
        api.put("/v1/schedules/s", json={"kind": "export", "input": {"tenant": "a"}, "every": 1, "overlap": "allow"})

        until(lambda: scrape(api)("schedules_refused") == 1)
        assert "concurrency" in api.get("/v1/schedules").json()["items"][-1]["error"]


@pytest.mark.parametrize(("action", "left"), [("retry", {"failed": 1, "queued": 2}), ("delete", {"failed": 1})])
def test_a_bulk_action_reaches_only_what_matches(api, action, left):
    for error in ("BANK", "BANK", "OTHER"):
        api.yard.run("invoice", {"error": error})
    api.post("/v1/kinds/invoice/pause")
    assert count(api, error_code="BANK") == 2

    response = api.post(f"/v1/bulk/{action}", json={"kind": "invoice", "error_code": "BANK", "rate": "100/s"})

    assert api.yard.finish(response.json()["id"]).output == {"matched": 2, "done": 2, "skipped": 0}
    assert {status: n for status, n in api.yard.manager.counts("invoice").items() if n} == left


def test_jobs_are_found_by_their_titles_canceled_and_deleted(api):
    march, _ = (api.start_job("invoice", {"title": f"{month} bill"}, delay=600) for month in ("March", "May"))
    assert [found["id"] for found in api.get("/v1/jobs?search=bill+march").json()["items"]] == [march]
    assert refusal(api.delete(f"/v1/jobs/{march}")) == (409, "NOT_DELETABLE")

    api.yard.finish(api.post("/v1/bulk/cancel", json={"search": "march"}).json()["id"])

    assert (api.delete(f"/v1/jobs/{march}").status_code, count(api, kind="invoice")) == (204, 1)


def test_a_kind_is_forgotten_only_when_it_has_no_unfinished_job(api):
    api.start_job("report")
    assert refusal(api.delete("/v1/kinds/report")) == (409, "KIND_IN_USE")
    api.yard.work()

    assert api.delete("/v1/kinds/report").status_code == 204
    assert refusal(api.get("/v1/kinds/report/limits")) == (422, "UNKNOWN_KIND")


def test_a_mistake_is_refused_with_its_cause_and_changes_nothing(api):
    mistakes = [
        ("PATCH", LIMITS, {}, 422, "needs concurrency"),
        ("PATCH", LIMITS, {"concurrency": 0}, 422, "above 0"),
        ("PATCH", LIMITS, {"weight": 2}, 422, "needs a key"),
        ("POST", "/v1/kinds/report/pause", {"key": "a"}, 422, "has no keys"),
        ("POST", "/v1/kinds/invoice/pause", {"tenant": "a"}, 422, "tenant"),
        ("PUT", "/v1/schedules/s", {"kind": "report", "cron": "61 * * * *"}, 422, "Bad minute"),
        ("PUT", "/v1/schedules/s", {"kind": "report", "every": 5, "timezone": "Mars"}, 422, "no time zone"),
        ("PUT", "/v1/schedules/s", {"kind": "export", "every": 5}, 422, "'tenant' is a required"),
        ("POST", "/v1/schedules/s/trigger", None, 404, "no schedule"),
        ("POST", "/v1/bulk/delete", {}, 422, "needs a filter"),
        ("POST", "/v1/bulk/delete", {"kind": "", "status": ["failed"]}, 422, "kind of delete_all is empty"),
        ("POST", "/v1/bulk/delete", {"knid": "report", "status": ["failed"]}, 422, "knid"),
        ("POST", "/v1/jobs", {"kind": "workyard-bulk", "input": {"action": "delete", "filters": {}}}, 422, "filters"),
        ("POST", "/v1/jobs", {"kind": "report", "max_delay": 5}, 422, "needs debounce"),
    ]
    before = api.get(LIMITS).json(), api.get("/v1/schedules").json()

    for method, path, body, status, cause in mistakes:
        response = api.request(method, path, json=body)
        assert (refusal(response)[0], cause in response.json()["detail"]) == (status, True), response.text

    assert (api.get(LIMITS).json(), api.get("/v1/schedules").json(), count(api)) == (*before, 0)
