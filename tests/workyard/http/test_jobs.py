import base64
import json
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.apps.api import SVG
from tests.harness.ledger import until
from tests.workyard.http.conftest import refusal

JSON = {"content-type": "application/json"}


def ids(response):
    return [job["id"] for job in response.json()["items"]]


def waiters(server):
    return server.client.pubsub_channels("*:ended:*")


def test_a_job_is_started_followed_and_collected(api):
    body = {"kind": "echo", "input": {"text": "안녕"}, "priority": "high", "labels": {"team": "a"}}
    created = api.post("/v1/jobs", json=body)
    location = created.headers["location"]
    assert (created.status_code, api.get(location).json()) == (201, created.json())
    assert (created.json()["priority"], created.json()["labels"]) == ("high", {"team": "a"})
    early = api.get(f"{location}/result")
    assert (early.status_code, early.json()["status"]) == (202, "queued")
    api.yard.work()
    result = api.get(f"{location}/result")
    assert (result.status_code, result.json()["output"]) == (200, "안녕")
    assert [c["phase"] for c in api.get(f"{location}/checkpoints").json()["items"]] == [None, "write", "finish"]
    assert {status: n for status, n in api.get("/v1/counts").json().items() if n} == {"completed": 1}


def test_fifty_concurrent_posts_with_one_key_make_one_job(api_for):
    servers, together = [api_for(), api_for()], threading.Barrier(50)

    def post(n):
        together.wait()
        return servers[n % 2].post("/v1/jobs", json={"kind": "echo"}, headers={"Idempotency-Key": "once"})

    with ThreadPoolExecutor(50) as pool:
        responses = list(pool.map(post, range(50)))
    assert sorted(response.status_code for response in responses) == [200] * 49 + [201]
    assert [*{response.json()["id"] for response in responses}] == ids(servers[0].get("/v1/jobs"))


@pytest.mark.parametrize("change", [{"input": {"text": "b"}}, {"priority": "low"}, {"kind": "ask"}])
def test_a_key_with_another_body_is_refused(api, change):
    body, key = {"kind": "echo", "input": {"text": "a"}}, {"Idempotency-Key": "k"}
    api.post("/v1/jobs", json=body, headers=key)
    assert refusal(api.post("/v1/jobs", json=body | change, headers=key)) == (422, "IDEMPOTENCY_CONFLICT")


def test_a_bad_body_is_refused_by_its_cause_and_queues_nothing(api):
    cases = [
        (b'{"kind": ', 400, "MALFORMED_REQUEST", "not JSON"),
        (b'{"kind": "\xff"}', 400, "MALFORMED_REQUEST", "body"),
        (b"", 422, "INVALID_INPUT", "body"),
        (b"[]", 422, "INVALID_INPUT", "body"),
        (b'{"kind": "nope"}', 422, "UNKNOWN_KIND", "echo"),
        (b'{"kind": "\\ud800"}', 422, "UNKNOWN_KIND", "echo"),
        (b'{"kind": "echo", "lables": {}}', 422, "INVALID_INPUT", "lables"),
        (b'{"kind": "echo", "\\ud800": {}}', 422, "INVALID_INPUT", ""),
        (b'{"kind": "echo", "input": {"lines": "3"}}', 422, "INVALID_INPUT", "lines"),
        (b'{"kind": "echo", "input": {"lines": NaN}}', 422, "INVALID_INPUT", "not JSON"),
        (b'{"kind": "echo", "input": {"text": "\\ud800"}}', 422, "INVALID_INPUT", "Unicode"),
        (b'{"kind": "echo", "labels": {"a": "\\ud800"}}', 422, "INVALID_INPUT", "label"),
        (b'{"kind": "echo", "delay": Infinity}', 422, "INVALID_INPUT", "delay"),
        (b'{"kind": "echo", "delay": true}', 422, "INVALID_INPUT", "delay"),
        (b'{"kind": "echo", "callback_url": "http://localhost/"}', 422, "INVALID_INPUT", "WORKYARD_CALLBACK_HOSTS"),
        (b'{"kind": "echo", "input": {"a": %s}}' % (b"[" * 99 + b"]" * 99), 413, "LIMIT_EXCEEDED", "MAX_JSON_DEPTH"),
        (b"[" * 100_000, 413, "LIMIT_EXCEEDED", "MAX_JSON_DEPTH"),
    ]
    for content, status, code, words in cases:
        response = api.post("/v1/jobs", content=content, headers=JSON)
        assert refusal(response) == (status, code), content[:80]
        assert words in response.json()["detail"], content[:80]
    assert refusal(api.post("/v1/jobs", data={"kind": "echo"})) == (415, "UNSUPPORTED_MEDIA_TYPE")
    assert ids(api.get("/v1/jobs")) == []


def test_a_body_is_cut_off_at_its_limit_and_attachments_have_room(api_for):
    api = api_for(max_input_bytes=1000, max_attachments=1, max_attachment_bytes=600_000)
    api.start_job("echo", {"attachments": [{"name": "a", "data": base64.b64encode(bytes(600_000)).decode()}]})
    for content in (
        b" " * 300_000,
        b" " * 1_300_000,
        iter([b" " * 100_000] * 13),
        b'{"kind":"echo","input":{"text":"%s"}}' % (b"x" * 1000),
    ):
        response = api.post("/v1/jobs", content=content, headers=JSON)
        assert refusal(response) == (413, "LIMIT_EXCEEDED")
        assert "WORKYARD_MAX_INPUT_BYTES" in response.json()["detail"]


def test_a_full_queue_says_when_to_come_back(api_for):
    api = api_for(max_unfinished_jobs=1)
    api.start_job("echo")
    response = api.post("/v1/jobs", json={"kind": "echo"})
    assert refusal(response) == (429, "TOO_MANY_JOBS")
    assert int(response.headers["retry-after"]) > 0


def test_a_list_is_filtered_and_paged(api):
    old = api.start_job("echo", labels={"url": "http://a", "n": "1"})
    failed = api.start_job("echo", {"fail": True}, labels={"url": "http://a"})
    api.yard.work()
    new = api.start_job("ask")
    assert ids(api.get("/v1/jobs?status=failed&status=queued")) == [new, failed]
    assert ids(api.get("/v1/jobs?kind=echo&label=url:http://a&label=n:1")) == [old]
    assert ids(api.get("/v1/jobs", params={"parent_id": old})) == []
    created = api.get(f"/v1/jobs/{new}").json()["created_at"]
    assert ids(api.get("/v1/jobs", params={"since": created})) == [new]
    assert ids(api.get("/v1/jobs", params={"until": created.removesuffix("Z")})) == [failed, old]
    first = api.get("/v1/jobs?limit=2")
    rest = api.get("/v1/jobs", params={"limit": 2, "cursor": first.json()["next_cursor"]})
    assert (ids(first), ids(rest), rest.json()["next_cursor"]) == ([new, failed], [old], None)
    for query in ("status=done", "label=x", "label=a:1&label=a:2", "limit=0", "cursor=x", "since=monday", "until=2026"):
        assert refusal(api.get(f"/v1/jobs?{query}")) == (422, "INVALID_INPUT"), query


def test_what_does_not_exist_is_a_problem_document(api):
    for job_id in (uuid.uuid4(), "x:states"):
        for path in ("", "/result?wait=5", "/events", "/errors", "/checkpoints", "/artifacts/a"):
            assert refusal(api.get(f"/v1/jobs/{job_id}{path}")) == (404, "JOB_NOT_FOUND"), path
    assert refusal(api.get(f"/v1/jobs/{api.start_job('echo')}/artifacts/a")) == (404, "ARTIFACT_NOT_FOUND")
    assert refusal(api.get("/v2")) == (404, "NOT_FOUND")
    wrong = api.delete("/v1/jobs")
    assert (*refusal(wrong), wrong.headers["allow"]) == (405, "METHOD_NOT_ALLOWED", "GET, POST")


def test_a_long_poll_returns_when_the_job_ends(api, server):
    job_id = api.start_job("echo", {"text": "late"})
    assert api.get(f"/v1/jobs/{job_id}/result?wait=0.05").status_code == 202
    until(lambda: not waiters(server))
    with ThreadPoolExecutor() as pool:
        poll = pool.submit(api.get, f"/v1/jobs/{job_id}/result?wait=100000")
        until(lambda: waiters(server))
        api.yard.work()
        assert poll.result().json()["output"] == "late"


def test_a_long_poll_is_released_when_its_server_stops(api, server):
    job_id = api.start_job("echo")
    with ThreadPoolExecutor() as pool:
        poll = pool.submit(api.get, f"/v1/jobs/{job_id}/result?wait=200")
        until(lambda: waiters(server))
        api.stop_server()
        assert poll.result().status_code == 202


def test_a_job_is_canceled_and_retried(api):
    path = f"/v1/jobs/{api.start_job('echo', {'fail': True})}"
    assert refusal(api.post(f"{path}/retry")) == (409, "NOT_RETRYABLE")
    assert [api.post(f"{path}/cancel").json()["status"] for _ in range(2)] == ["canceled"] * 2
    assert api.post(f"{path}/retry").json()["status"] == "queued"
    api.yard.work()
    assert "As asked" in api.get(f"{path}/errors").json()["items"][-1]["error_message"]
    assert refusal(api.post(f"{path}/retry", json={"after_step": 10**30})) == (404, "CHECKPOINT_NOT_FOUND")
    assert api.post(f"{path}/retry", json={"after_step": 0}).json()["phase"] == "write"


def test_a_question_is_answered_once_with_edited_arguments(api):
    path = f"/v1/jobs/{api.start_job('tool', {'tool': 'show', 'args': {'title': 'a'}})}"
    api.yard.work()
    answer = {"question_id": api.get(path).json()["question"]["id"], "choice": "approve", "by": "kim"}
    for wrong in ({"args": {"title": 1}}, {"choice": "yes"}, {"by": "\ud800"}):
        response = api.post(f"{path}/answers", content=json.dumps(answer | wrong), headers=JSON)
        assert refusal(response) == (422, "INVALID_INPUT")
    assert api.post(f"{path}/answers", json=answer | {"args": {"title": "b"}}).status_code == 200
    assert refusal(api.post(f"{path}/answers", json=answer)) == (409, "QUESTION_CLOSED")
    api.yard.work()
    assert api.get(f"{path}/result").json()["output"] == "b"


def test_an_artifact_is_served_whole_and_sandboxed(api):
    path = f"/v1/jobs/{api.start_job('echo')}/artifacts"
    api.yard.work()
    picture, page = api.get(f"{path}/out/그림 1.svg"), api.get(f"{path}/page.html")
    assert (picture.text, picture.headers["content-type"]) == (SVG, "image/svg+xml")
    assert picture.headers["content-disposition"] == "inline; filename*=UTF-8''%EA%B7%B8%EB%A6%BC%201.svg"
    assert page.headers["content-disposition"].startswith("attachment")
    for response in (picture, page):
        assert {"sandbox", "default-src 'none'"} <= set(response.headers["content-security-policy"].split("; "))
        assert response.headers["x-content-type-options"] == "nosniff"


def test_redis_being_down_is_a_503_until_it_is_back(api, server):
    job_id = api.start_job("echo")
    server.kill()
    for path in ("/readyz", "/v1/jobs", "/v1/events", "/metrics", f"/v1/jobs/{job_id}/result?wait=100"):
        assert refusal(api.get(path)) == (503, "REDIS_UNAVAILABLE"), path
    assert refusal(api.post("/v1/jobs", json={"kind": "echo"})) == (503, "REDIS_UNAVAILABLE")
    assert str(server.folder) not in api.get("/readyz").text
    assert api.get("/healthz").status_code == 200
    server.start()
    assert api.get("/readyz").status_code == api.get(f"/v1/jobs/{job_id}").status_code == 200


def test_a_misspelt_filter_is_refused_by_name_rather_than_listing_every_job(api):
    response = api.get("/v1/jobs?labels=team:red")
    assert refusal(response) == (422, "INVALID_INPUT")
    assert "labels" in response.json()["detail"]


def test_a_probe_may_use_head(api):
    assert [api.head(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]


def test_a_body_of_many_tiny_values_is_refused_before_it_is_parsed(api):
    body = b'{"kind": "echo", "input": {"a": [' + b"{}," * 3_000_000  # not even whole, so it was never parsed
    response = api.post("/v1/jobs", content=body, headers={"content-type": "application/json"})
    assert refusal(response) == (413, "LIMIT_EXCEEDED")


def test_a_put_has_the_same_limit_as_a_post(api):
    response = api.put("/v1/schedules/a", content=b" " * 4_000_000, headers={"content-type": "application/json"})
    assert refusal(response) == (413, "LIMIT_EXCEEDED")
