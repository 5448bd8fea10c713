"""Signals, keys, batches and compensation over HTTP."""

import pytest

from tests.apps.signals import app
from tests.workyard.http.conftest import refusal


@pytest.fixture
def api(api_for):
    return api_for(app, max_signals=2)


@pytest.mark.parametrize("data", [{"ref": "x"}, [1, 2], "text", 0, False, None])
def test_the_body_is_the_signals_data(api, data):
    job = api.yard.start("order", {"item": "a"}, idempotency_key="orders/A 1")
    found = api.get("/v1/jobs/find", params={"idempotency_key": "orders/A 1"}).json()
    assert (found["id"], found["waiting"]["signal"], found["progress"]["done"]) == (job.id, "paid", 1)
    assert api.post(f"/v1/jobs/{job.id}/signals/paid", json=data).status_code == 200
    result = api.yard.finish(job.id)
    assert (result.status, result.output) == ("completed", data)


def test_a_signal_is_sent_once_per_key_and_refused_by_cause(api):
    job_id = api.start_job("order", {"item": "a"})
    path, key = f"/v1/jobs/{job_id}/signals/paid", {"Idempotency-Key": "event-1"}
    assert [api.post(path, json=1, headers=key).status_code for _ in range(3)] == [200] * 3
    assert refusal(api.post(path, json=2, headers=key)) == (422, "IDEMPOTENCY_CONFLICT")
    assert refusal(api.post(path, data={"ref": "x"})) == (415, "UNSUPPORTED_MEDIA_TYPE")
    assert refusal(api.post(f"{path} twice")) == (422, "INVALID_INPUT")
    assert api.post(path, json=2).status_code == 200
    assert refusal(api.post(path, json=3)) == (429, "INBOX_FULL")
    assert api.yard.finish(job_id).output == 1
    assert api.post(path, json=1, headers=key).status_code == 200
    assert refusal(api.post(path)) == (409, "JOB_ENDED")
    assert refusal(api.get("/v1/jobs/find?idempotency_key=none")) == (404, "JOB_NOT_FOUND")


@pytest.mark.parametrize(("body", "status"), [(None, "compensating"), ({"compensate": False}, "canceled")])
def test_a_cancel_compensates_unless_told_not_to(api, body, status):
    job = api.yard.start("order", {"item": "a"})
    assert api.post(f"/v1/jobs/{job.id}/cancel", json=body).json()["status"] == status
    assert api.get("/v1/counts").json()[status] == 1
    assert f'workyard_jobs{{kind="order",status="{status}"}} 1.0' in api.get("/metrics").text
    assert api.yard.finish(job.id).status == "canceled"


def test_a_retry_may_name_its_phase(api_for):
    api = api_for()
    job = api.yard.start("echo", {"fail": True})
    assert refusal(api.post(f"/v1/jobs/{job.id}/retry", json={"phase": "nope"})) == (422, "INVALID_INPUT")
    assert api.post(f"/v1/jobs/{job.id}/retry", json={"phase": "write"}).json()["phase"] == "write"


def test_a_batch_starts_its_jobs_in_order_and_once_per_key(api):
    items = [{"input": {"item": str(n)}, "idempotency_key": f"k{n}", "labels": {"n": str(n)}} for n in range(1000)]
    body = {"kind": "order", "items": items, "labels": {"team": "a"}}
    first, again = (api.post("/v1/jobs/batch", json=body) for _ in range(2))
    assert first.status_code == 201
    assert [job["labels"] for job in first.json()["items"]] == [{"team": "a", "n": str(n)} for n in range(1000)]
    assert again.json() == first.json()
    assert api.yard.manager.counts()["queued"] == 1000
    assert refusal(api.post("/v1/jobs/batch", json=body | {"items": [*items, {}]})) == (422, "INVALID_INPUT")
    assert refusal(api.post("/v1/jobs/batch", json=body, headers={"Idempotency-Key": "k"})) == (422, "INVALID_INPUT")


@pytest.mark.parametrize(
    "bad", [{"input": {}}, {"inptu": {}}, {"input": {"item": "b"}, "idempotency_key": "taken"}, {"labels": {"a:": ""}}]
)
def test_one_bad_item_refuses_the_batch_and_is_named(api, bad):
    api.yard.manager.start("order", {"item": "a"}, idempotency_key="taken")
    response = api.post("/v1/jobs/batch", json={"kind": "order", "items": [{"input": {"item": "a"}}] * 150 + [bad]})
    assert refusal(response)[0] == 422
    assert response.json()["detail"].startswith(("Item 150: ", "items.150."))
    assert api.yard.manager.counts()["queued"] == 1
