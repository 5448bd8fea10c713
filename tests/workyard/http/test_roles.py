import re
import time

import pytest

from tests.workyard.http.conftest import refusal
from workyard import App, Conflict, Context, DefinitionError, Forbidden, InvalidInput
from workyard.http import access, throttle

app = App()


@app.function()
def note(text: str, ctx: Context) -> str:
    ctx.save_artifact("note.txt", text)
    return text


@app.function()
def asks(ctx: Context) -> str:
    return ctx.ask("Who?")


@app.function()
def parent(ctx: Context) -> None:
    ctx.wait([ctx.start(note, {"text": "child"})])


@app.function(key="branch", concurrency=1, overflow="cancel_oldest")
def build(branch: str, ctx: Context) -> str:
    return ctx.ask("Go on?")


@app.function()
def support(ctx: Context) -> str:
    return ctx.start("agent", {"goal": "Help", "thread": "admin"}, on_parent_end="abandon")


@app.tool(capacity=1, confirm=True)
def lathe() -> None: ...


@app.tool(confirm=True, approvers=["cfo"])
def pay(cents: int) -> int:
    return cents


EVERYONE = {"viewer", "producer", "approver", "admin"}
PRODUCERS, APPROVERS = {"producer", "admin"}, {"approver", "admin"}
OPEN = {"/healthz", "/readyz", "/v1/login", "/v1/logout"}
CHANGES = {
    "/v1/jobs": PRODUCERS,
    "/v1/jobs/batch": PRODUCERS,
    "/v1/chat": PRODUCERS,
    "/v1/jobs/{id}/cancel": PRODUCERS,
    "/v1/jobs/{id}/retry": PRODUCERS,
    "/v1/jobs/{id}/signals/{name}": PRODUCERS,
    "/v1/jobs/{id}/answers": APPROVERS,
    "/v1/jobs/{id}/stop-other": APPROVERS,
}
FOR_TENANTS = re.compile(r"/v1/(jobs|chat|bulk|threads)\b.*|/v1/(me|events|counts|kinds|tools)")


@pytest.fixture
def api(api_for):
    api = api_for(app)
    api.token = lambda name, role, label=None: {
        "authorization": f"Bearer {api.yard.manager.create_token(name, role, label=label)}"
    }
    return api


def routes(api, admin):
    paths = api.get("/openapi.json", headers=admin).json()["paths"]
    return [(method, path) for path in sorted(paths.keys() - OPEN) for method in paths[path]]


def ask(api, method, path, job_id, headers):
    """The status and the beginning of the reply, which may be a stream with no end."""
    url = re.sub(r"\{\w+\}", "note", path.replace("{id}", job_id).replace("{action}", "cancel"))
    with api.stream(method, url, headers=headers, json=None if method == "get" else {}) as response:
        return response.status_code, next(response.iter_text(), "")


def test_every_route_lets_in_only_the_roles_that_it_is_for(api):
    tokens = {role: api.token(role, role) for role in EVERYONE}
    walked = routes(api, tokens["admin"])
    assert len(walked) > 45
    for method, path in walked:
        reading = method == "get" and path != "/v1/audit"
        expected = EVERYONE if reading else CHANGES.get(path, {"admin"}) if method == "post" else {"admin"}
        job = api.yard.start(note, {"text": "a"}).id
        let_in = {role for role, token in tokens.items() if ask(api, method, path, job, token)[0] not in (401, 403)}
        assert let_in == expected, (method, path)
        assert ask(api, method, path, job, {})[0] == 401


def test_no_route_shows_or_changes_another_tenants_job(api):
    admin, other = api.token("root", "admin"), api.token("b", "admin", "tenant:b")
    job = api.yard.start(asks, labels={"tenant": "a"}, idempotency_key="note")
    for method, path in routes(api, admin):
        status, text = ask(api, method, path, job.id, other)
        if not FOR_TENANTS.fullmatch(path):
            assert status == 403, (method, path)
        elif "{id}" in path:
            assert (status, "JOB_NOT_FOUND" in text) == (404, True), (method, path)
        else:
            assert job.id not in text, (method, path)
    api.yard.work()
    assert api.yard.manager.status(job.id) == job


def test_a_label_is_stamped_on_jobs_and_their_children_and_bounds_lists_counts_and_bulk_actions(api):
    a, b = api.token("a", "admin", "tenant:a"), api.token("b", "producer", "tenant:b")
    mine = api.post("/v1/jobs", json={"kind": "parent"}, headers=a).json()["id"]
    theirs = api.post("/v1/jobs/batch", json={"kind": "asks", "items": [{}]}, headers=b).json()["items"][0]["id"]
    api.yard.work()
    assert [job["labels"] for job in api.get("/v1/jobs", headers=a).json()["items"]] == [{"tenant": "a"}] * 2
    assert api.get("/v1/jobs/count", headers=b).json()["count"] == 1
    assert sum(api.get("/v1/counts", params={"parent_id": mine}, headers=b).json().values()) == 0
    assert refusal(api.get("/v1/jobs", params={"label": "tenant:b"}, headers=a)) == (403, "FORBIDDEN")
    assert api.post("/v1/jobs", json={"kind": "asks", "labels": {"tenant": "b"}}, headers=a).status_code == 403

    bulk = {"kind": "workyard-bulk", "input": {"action": "cancel", "filters": {"kind": "asks"}}}
    assert refusal(api.post("/v1/jobs", json=bulk, headers=b)) == (403, "FORBIDDEN")
    own = api.post("/v1/jobs", json={"kind": "asks"}, headers=a).json()["id"]
    assert api.post("/v1/bulk/cancel", json={"kind": "asks"}, headers=a).status_code == 201
    api.yard.work()
    assert [api.yard.manager.status(job).status for job in (own, theirs)] == ["canceled", "waiting_input"]


def test_tenants_keys_and_conversations_never_meet(api):
    a, b = api.token("a", "producer", "tenant:a"), api.token("b", "producer", "tenant:b")
    body = {"kind": "note", "input": {"text": "a"}}
    for send in (
        lambda token: api.post("/v1/jobs", json=body, headers=token | {"idempotency-key": "k"}),
        lambda token: api.post("/v1/jobs", json=body | {"debounce": "d", "delay": 60}, headers=token),
        lambda token: api.post("/v1/jobs", json={"kind": "diagram", "input": {"text": "A -> B"}}, headers=token),
    ):
        first, other, again = (send(token).json()["id"] for token in (a, b, a))
        assert first == again != other
    assert api.get("/v1/jobs/find?idempotency_key=k", headers=b).json()["labels"] == {"tenant": "b"}

    (drawing,) = api.post("/v1/chat", json={"text": "Draw X -> Y"}, headers=a).json()["job_ids"]
    assert api.get("/v1/chat/default", headers=b).json()["items"] == []
    for text in ("List my jobs", f"cancel {drawing}", f"status of {drawing[:8]}"):
        assert api.post("/v1/chat", json={"text": text}, headers=b).json()["job_ids"] == []
    api.post("/v1/chat", json={"text": f"cancel {drawing[:8]}"}, headers=a)
    assert api.yard.manager.status(drawing).error.message == "The job was canceled by a."


def test_a_tenants_start_displaces_only_its_own_jobs(api):
    a, b = (api.token(name, "producer", f"tenant:{name}") for name in "ab")
    order = {"kind": "build", "input": {"branch": "main"}}
    ids = [api.post("/v1/jobs", json=order, headers=token).json()["id"] for token in (a, b, b)]
    assert [api.yard.manager.status(job).status == "canceled" for job in ids] == [False, True, False]


def test_a_childs_thread_is_its_tenants_own(api_for, model_server):
    api = api_for(app, **model_server.settings)
    model_server.script("For a.", "For b.")
    for name in "ab":
        token = {"authorization": f"Bearer {api.yard.manager.create_token(name, 'producer', label=f'tenant:{name}')}"}
        parent_id = api.post("/v1/jobs", json={"kind": "support"}, headers=token).json()["id"]
        api.yard.finish(api.yard.finish(parent_id).output)
        (turn,) = api.get("/v1/threads/admin", headers=token).json()["turns"]
        assert [message["text"] for message in turn["messages"]] == ["Help", f"For {name}."]


def test_only_an_admin_chooses_the_phase_of_a_retry(api):
    job = api.yard.manager.cancel(api.yard.start(asks).id).id
    producer, admin = api.token("p", "producer"), api.token("a", "admin")
    assert refusal(api.post(f"/v1/jobs/{job}/retry", json={"phase": "run"}, headers=producer)) == (403, "FORBIDDEN")
    assert api.post(f"/v1/jobs/{job}/retry", json={"phase": "run"}, headers=admin).status_code == 200


def test_a_tenant_neither_sees_nor_stops_anothers_holder(api):
    a, b = api.token("a", "admin", "tenant:a"), api.token("b", "admin", "tenant:b")
    holder, stranger, kin = (api.yard.start("tool", {"tool": "lathe"}, labels={"tenant": name}) for name in "aba")
    for path in (f"/v1/jobs/{stranger.id}", f"/v1/jobs/{stranger.id}/events", f"/v1/jobs/{stranger.id}/result"):
        assert holder.id not in api.get(path, headers=b).text
    for path in ("/v1/jobs", "/v1/tools"):
        assert (holder.id in api.get(path, headers=a).text, holder.id in api.get(path, headers=b).text) == (True, False)
    assert api.get(f"/v1/jobs/{stranger.id}", headers=b).json()["question"]["choices"] == ["wait", "cancel"]
    stop = {"question_id": stranger.question.id, "choice": "stop_other"}
    assert api.post(f"/v1/jobs/{stranger.id}/answers", json=stop, headers=b).status_code == 403
    assert api.post(f"/v1/jobs/{stranger.id}/stop-other", json={"holder_id": holder.id}, headers=b).status_code == 404
    assert api.yard.manager.status(holder.id).status == "waiting_confirm"
    assert api.post(f"/v1/jobs/{kin.id}/stop-other", json={"holder_id": holder.id}, headers=a).status_code == 200
    assert api.yard.manager.status(holder.id).error.message.startswith("It was stopped by a so that")


def test_a_tenants_stream_has_its_own_events_and_ends_when_its_token_is_revoked(api, monkeypatch):
    monkeypatch.setattr(access, "RECHECK", 0)
    with api.events("/v1/events", headers=api.token("a", "viewer", "tenant:a")) as stream:
        _, mine = (api.yard.start(note, {"text": "a"}, labels={"tenant": name}) for name in "ba")
        assert {event["job_id"] for event in stream.through("job.completed")} == {mine.id}
        api.yard.manager.revoke_token("a")
        api.yard.start(note, {"text": "a"}, labels={"tenant": "a"})
        with pytest.raises(Exception, match="incomplete chunked read"):
            stream.through("job.created")


def test_only_a_named_approver_lets_the_call_run_and_the_name_cannot_be_claimed(api_for):
    api = api_for(app, api_tokens="shared")
    manager = api.yard.manager
    job = api.yard.start("tool", {"tool": "pay", "args": {"cents": 5}})
    answer = {"question_id": job.question.id, "choice": "approve", "by": "cfo"}
    statuses = [
        api.post(f"/v1/jobs/{job.id}/answers", json=answer | more, headers={"authorization": f"Bearer {secret}"})
        for secret, more in [
            ("shared", {}),
            (manager.create_token("root", "admin"), {}),
            (manager.create_token("cfo", "approver"), {"by": "someone"}),
        ]
    ]
    assert [response.status_code for response in statuses] == [403, 403, 200]
    assert [e.data["by"] for e in manager.events(job.id) if e.type == "question.closed"] == ["cfo"]
    other = api.yard.start("tool", {"tool": "pay", "args": {"cents": 6}})
    with pytest.raises(Forbidden, match="Only cfo may approve pay"):
        api.yard.answer(other.id, "approve")
    assert api.yard.answer(other.id, "reject").status == "canceled"
    assert manager.result(job.id).output == 5


def test_an_approval_from_before_a_deploy_that_named_approvers_is_asked_for_again(api_for):
    before = App()
    before.tool(confirm=True)(pay)
    old = api_for(before).yard
    job = old.start("tool", {"tool": "pay", "args": {"cents": 5}})
    old.manager.answer(job.id, job.question.id, "approve", by="intern")
    new = api_for(app, namespace=old.manager.settings.namespace).yard
    new.work()
    assert new.manager.status(job.id).question.approvers == ["cfo"]
    assert new.answer(job.id, "approve", by="cfo").status == "completed"


def test_approvers_need_a_confirmation_and_a_list():
    with pytest.raises(DefinitionError, match="confirm"):
        App().tool(approvers=["cfo"])(pay)
    with pytest.raises(DefinitionError, match="list of the names"):
        App().tool(confirm=True, approvers="cfo")(pay)


def test_changes_are_recorded_under_the_tokens_name_and_refusals_are_not(api):
    admin, viewer = api.token("root", "admin"), api.token("eye", "viewer")
    job = api.yard.start(asks)
    api.post("/v1/kinds/note/pause", headers=viewer)
    api.post("/v1/tools/lathe/capacity", json={"capacity": -1}, headers=admin)
    api.post(
        "/v1/tools/lathe/capacity", content='{"capacity": 2}', headers=admin | {"content-type": "application/json"}
    )
    api.post(f"/v1/jobs/{job.id}/cancel", headers=admin)
    log = [
        (entry["by"], entry["action"], entry["body"]) for entry in api.get("/v1/audit", headers=admin).json()["items"]
    ]
    assert log == [("root", "cancel_job", ""), ("root", "set_tool_capacity", '{"capacity": 2}')]
    assert api.yard.manager.status(job.id).error.message == "The job was canceled by root."


def test_redis_has_no_secret_and_revoking_the_last_token_ends_its_logins_and_opens_nothing(api, server):
    manager = api.yard.manager
    secret = manager.create_token("ann", "viewer")
    cookie = api.post("/v1/login", json={"token": secret}).cookies[access.COOKIE]
    assert api.get("/v1/me").json()["rights"] == ["read", "watch"]
    key, client = manager._store.key, server.client
    (login,) = client.keys(key("login", "*"))
    stored = repr([login, client.get(login), client.hgetall(key("tokens"))])
    assert (secret[-64:] in stored, cookie[3:] in stored) == (False, False)
    with pytest.raises(Conflict):
        manager.create_token("ann", "admin")

    manager.revoke_token("ann")
    assert api.get("/v1/me").status_code == 401
    manager.create_token("ann", "admin")
    assert api.get("/v1/me").status_code == 401
    assert api.get("/v1/me", headers={"authorization": f"Bearer {secret}"}).status_code == 401


@pytest.mark.parametrize(
    ("name", "role", "label"),
    [("a b", "admin", None), ("a", "boss", None), ("a", "admin", "acme"), ("a", "admin", ":x")],
)
def test_a_bad_token_is_refused(api, name, role, label):
    with pytest.raises(InvalidInput):
        api.yard.manager.create_token(name, role, label=label)
    assert api.yard.manager.tokens() == []


def test_guessing_is_throttled_but_locks_out_no_long_token(api_for, monkeypatch):
    api = api_for(app, api_tokens=f"short,{'x' * 32}")

    def status(secret):
        return api.get("/v1/me", headers={"authorization": f"Bearer {secret}"}).status_code

    assert {status("stale") for _ in range(20)} == {401}
    assert [status(f"guess{n}") for n in range(11)] == [401] * 9 + [429] * 2
    assert [status(secret) for secret in ("short", "x" * 32, api.yard.manager.create_token("a", "viewer"))] == [
        429,
        200,
        200,
    ]
    signed = access.login_cookie("short", int(time.time()) + 60)
    assert api.get("/v1/me", headers={"cookie": f"{access.COOKIE}={signed}"}).status_code == 429
    assert api.post("/v1/login", json={"token": "short"}).status_code == 429
    monkeypatch.setattr(throttle, "WINDOW", 0)
    assert status("short") == 200
