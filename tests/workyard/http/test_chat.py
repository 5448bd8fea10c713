from urllib.parse import quote

from tests.apps.chat import app
from tests.workyard.http.conftest import refusal


def test_a_conversation_is_carried_on_and_read_back_from_any_server(api_for):
    first, second, name = api_for(app), api_for(app), "팀 a/b:1"
    started = first.post("/v1/chat", json={"conversation": name, "text": "<b>A</b> -> B"}).json()
    canceled = second.post("/v1/chat", json={"conversation": name, "text": "cancel it"}).json()
    assert (started["intent"], canceled["intent"], canceled["job_ids"]) == ("start", "cancel", started["job_ids"])
    (job,) = first.get("/v1/jobs", params={"label": f"conversation:{name}"}).json()["items"]
    assert [job["id"], job["status"]] == [*started["job_ids"], "canceled"]
    turns = first.get(f"/v1/chat/{quote(name, safe='')}").json()["items"]
    assert [turn["role"] for turn in turns] == ["user", "assistant"] * 2
    assert [turn["text"] for turn in turns] == ["<b>A</b> -> B", started["text"], "cancel it", canceled["text"]]
    assert set(turns[1]) == {"role", "text", "job_ids", "at", "idempotency_key"}
    assert refusal(first.post("/v1/chat", json={"text": " "})) == (422, "INVALID_INPUT")
