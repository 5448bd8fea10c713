import re
import time

import pytest

from tests.workyard.http.conftest import refusal
from workyard.http.access import COOKIE, login_cookie

BEARER = {"authorization": "Bearer second"}
OPEN = {"/healthz", "/readyz", "/v1/login", "/v1/logout"}


@pytest.fixture
def guarded(api_for):
    return api_for(api_tokens="first,second")


def test_without_a_token_nothing_can_be_read_or_changed(guarded):
    job = guarded.yard.manager.start("echo")
    paths = guarded.get("/openapi.json", headers=BEARER).json()["paths"] | {"/openapi.json": ["get"]}
    routes = [(method, path) for path in paths.keys() - OPEN for method in paths[path]]
    assert len(routes) > 18
    strangers = [{}, {"authorization": "Bearer secon"}, {"authorization": "Bearer"}, {"authorization": "Basic first"}]
    strangers += [{"authorization": b"Bearer \xe9"}, {"cookie": f"{COOKIE}=first"}]
    for method, path in routes:
        for headers in strangers:
            url = re.sub(r"\{\w+\}", job.id, path)
            response = guarded.request(method, url, headers=headers, json={"kind": "echo"})
            assert refusal(response) == (401, "UNAUTHORIZED"), (method, path, headers)
            assert response.headers["www-authenticate"] == "Bearer"
    assert guarded.yard.manager.list().items == [job]


def test_health_and_the_dashboards_files_need_no_token(guarded):
    assert [guarded.get(path).status_code for path in ("/healthz", "/readyz", "/", "/static/index.html")] == [200] * 4
    policy = guarded.get("/").headers["content-security-policy"]
    assert "script-src 'self';" in policy
    assert "unsafe" not in policy
    for path in ("/static/%2e%2e/v1/jobs", "/static/%2e%2e/app.py", "/static/%00"):
        assert refusal(guarded.get(path)) == (404, "NOT_FOUND")


def test_a_token_works_under_any_host_name(guarded):
    assert guarded.get("/v1/jobs", headers=BEARER | {"host": "jobs.example"}).status_code == 200


def test_the_login_cookie_reads_but_changes_things_only_from_its_own_origin(guarded):
    assert refusal(guarded.post("/v1/login", json={"token": "third"})) == (401, "UNAUTHORIZED")
    cookie = guarded.post("/v1/login", json={"token": "first"}).headers["set-cookie"].lower()
    assert ("httponly" in cookie, "samesite=strict" in cookie, "first" in cookie) == (True, True, False)
    assert guarded.get("/v1/jobs").status_code == 200

    def post(**headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return guarded.post("/v1/jobs", json={"kind": "echo"}, headers=headers)

    for foreign in (post(), post(origin="null"), post(origin="http://127.0.0.1:1"), post(sec_fetch_site="same-site")):
        assert refusal(foreign) == (403, "FOREIGN_ORIGIN")
    assert post(origin=guarded.url).status_code == 201
    assert post(origin="https://proxy.example", sec_fetch_site="same-origin").status_code == 201
    guarded.post("/v1/logout")
    assert guarded.get("/v1/jobs").status_code == 401


def test_a_cookie_is_secure_when_the_page_is(guarded):
    headers = {"origin": "https://jobs.example", "host": "jobs.example"}
    assert "Secure" in guarded.post("/v1/login", json={"token": "first"}, headers=headers).headers["set-cookie"]


def test_a_cookie_ends_with_its_time_or_its_token(guarded):
    soon = int(time.time()) + 600
    stretched = f"{soon + 1}.{login_cookie('first', soon).partition('.')[2]}"
    cookies = [login_cookie("first", soon), login_cookie("first", soon - 601), login_cookie("gone", soon), stretched]
    statuses = [guarded.get("/v1/jobs", headers={"cookie": f"{COOKIE}={c}"}).status_code for c in cookies]
    assert statuses == [200, 401, 401, 401]


def test_without_tokens_a_foreign_host_or_origin_is_turned_away(api):
    for host in ("localhost", "LOCALHOST:8000", "127.0.0.1:9", "[::1]:8000"):
        assert api.get("/v1/jobs", headers={"host": host}).status_code == 200
    for host in (
        "other.example",
        "localhost.other.example",
        "127.0.0.1.other.example",
        "localhost:1@other.example",
        "",
    ):
        assert refusal(api.get("/v1/jobs", headers={"host": host})) == (403, "FOREIGN_HOST")
    for origin in ("https://other.example", "null", "http://127.0.0.1:1"):
        assert refusal(api.get("/v1/jobs", headers={"origin": origin})) == (403, "FOREIGN_ORIGIN")
        assert refusal(api.post("/v1/jobs", json={"kind": "echo"}, headers={"origin": origin}))[0] == 403
    assert api.get("/v1/jobs", headers={"origin": api.url}).json()["items"] == []
