import json
import subprocess
import sys
import threading
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from pydantic import BaseModel

from tests.harness.model_server import KEY, Fault
from workyard.orchestrator.llm import Model, tagged
from workyard.orchestrator.llm.prompts import cut
from workyard.schemas.errors import FatalError, InvalidInput, RecoverableError, TransientError
from workyard.schemas.settings import load_settings


class City(BaseModel):
    name: str
    people: int


OSLO = {"name": "Oslo", "people": 700}


@pytest.fixture
def model(model_server):
    return Model.from_settings(load_settings(**model_server.settings))


def test_importing_the_model_and_the_agent_kinds_loads_no_langchain():
    code = "import sys, workyard, workyard.orchestrator.llm; workyard.App(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "workyard.orchestrator.llm.client" in loaded
    assert not [name for name in loaded if name.startswith(("langchain", "langgraph", "deepagents", "openai"))]


def test_a_reply_comes_back_as_text_without_the_models_thinking(model, model_server):
    model_server.script("<think>hm</think>\nHello")
    assert model.complete("Hi", system="Be brief") == "Hello"
    [request] = model_server.requests
    assert request.messages == [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Hi"}]
    assert (request.body["temperature"], request.body["top_p"]) == (0, 1)
    assert request.headers["authorization"] == f"Bearer {KEY}"


def test_an_image_travels_with_its_media_type_and_other_bytes_are_refused(model, model_server):
    model_server.script("A cat")
    model.complete("What is it?", images=[b"\x89PNG...."])
    assert model_server.requests[0].messages[0]["content"][1]["image_url"]["url"].startswith("data:image/png;base64,")
    with pytest.raises(InvalidInput, match="PNG"):
        model.complete("What is it?", images=[b"text"])


@pytest.mark.parametrize("wrap", ["{}", "```json\n{}\n```", "Sure {{so}}: {} Anything else?"])
def test_json_is_found_inside_fences_and_remarks(model, model_server, wrap):
    model_server.script(wrap.format(json.dumps(OSLO)))
    assert model.structured(City, "A city") == City(**OSLO)
    assert model_server.requests[0].schema == "City"


@pytest.mark.parametrize(
    ("bad", "reason"),
    [("No idea", "not JSON"), ("", "not JSON"), ("[" * 5000, "not JSON"), ({"name": "Oslo"}, "people: Field required")],
    ids=["prose", "empty", "deep", "incomplete"],
)
def test_a_malformed_reply_is_sent_back_once_with_the_reason(model, model_server, bad, reason):
    model_server.script(bad, OSLO, bad, bad)
    assert model.structured(City, "A city").name == "Oslo"
    assert reason in model_server.requests[1].messages[-1]["content"]
    with pytest.raises(RecoverableError, match=reason):
        model.structured(City, "A city")
    assert len(model_server.requests) == 4


@pytest.mark.parametrize(
    ("fault", "error", "code"),
    [
        (Fault(401, f"Bad key {KEY}"), FatalError, "AUTHENTICATION_FAILURE"),
        (Fault(403), FatalError, "AUTHENTICATION_FAILURE"),
        (Fault(404, f"No such model for {KEY}"), FatalError, "MODEL_REQUEST_REFUSED"),
        (Fault(400, "context_length_exceeded"), FatalError, "CONTEXT_TOO_LONG"),
        (Fault(429), TransientError, "RATE_LIMIT_EXCEEDED"),
        (Fault(503, body=f"<html>{KEY}</html>"), TransientError, "TEMPORARY_UNAVAILABLE"),
        (Fault(200, body="<html>Log in</html>"), TransientError, "TEMPORARY_UNAVAILABLE"),
        (Fault(200, body='{"choices": []}'), TransientError, "TEMPORARY_UNAVAILABLE"),
        (Fault(0), TransientError, "NETWORK_ERROR"),
    ],
)
def test_each_fault_has_its_class_shows_no_key_and_is_not_retried_by_the_client(
    model, model_server, fault, error, code
):
    model_server.default = fault
    with pytest.raises(error, match="openai:scripted") as raised:
        model.complete("Hi")
    assert raised.value.code == code
    assert KEY not in str(raised.value)
    assert len(model_server.requests) == 1


def test_a_silent_server_is_given_up_on(model_server):
    model = Model.from_settings(load_settings(model_timeout=0.05, **model_server.settings))
    done = threading.Event()
    model_server.script(lambda _: done.wait(30) and "Late")
    with pytest.raises(TransientError, match="WORKYARD_MODEL_TIMEOUT"):
        model.complete("Hi")
    done.set()


def test_retry_after_is_read_as_seconds_or_as_a_date(model, model_server):
    in_an_hour = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    for header, expected in [("7", 7), (in_an_hour, pytest.approx(3600, abs=200)), ("soon", None), ("nan", None)]:
        model_server.script(Fault(429, headers={"Retry-After": header}))
        with pytest.raises(TransientError) as raised:
            model.complete("Hi")
        assert raised.value.retry_after == expected


def test_a_parameter_that_the_provider_refuses_is_left_out_from_then_on(model_server):
    model = Model.from_settings(load_settings(**model_server.settings | {"model": "openai:choosy"}))
    model_server.default = lambda request: Fault(400, "Unknown name 'seed'") if "seed" in request.body else "Hello"
    assert [model.complete("Hi"), model.complete("Hi")] == ["Hello", "Hello"]
    assert [("seed" in r.body, "top_p" in r.body) for r in model_server.requests] == [(True, True)] + 2 * [
        (False, True)
    ]


@pytest.mark.slow
def test_anthropic_gets_a_temperature_alone_and_the_same_error_classes(model_server):
    settings = model_server.settings | {"model": "anthropic:scripted"}
    model = Model.from_settings(load_settings(**settings))
    reply = {"id": "m", "type": "message", "role": "assistant", "model": "scripted", "stop_reason": "end_turn"}
    reply |= {"content": [{"type": "text", "text": json.dumps(OSLO)}], "usage": {"input_tokens": 1, "output_tokens": 1}}
    model_server.script(Fault(200, body=json.dumps(reply)), Fault(529), Fault(0))
    assert model.structured(City, "A city").name == "Oslo"
    assert model_server.requests[0].body.keys() & {"temperature", "top_p", "seed", "response_format"} == {"temperature"}
    for code in ("TEMPORARY_UNAVAILABLE", "NETWORK_ERROR"):
        with pytest.raises(TransientError) as raised:
            model.complete("Hi")
        assert raised.value.code == code


def test_a_key_goes_only_to_the_provider_that_it_was_set_for(model_server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-openai-itself")
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    model_server.script("Hello")
    Model(load_settings(model="openai:local", model_base_url=model_server.url)).complete("Hi")
    assert "sk-for" not in str(model_server.requests[0].headers)
    with pytest.raises(FatalError, match="ANTHROPIC_API_KEY"):
        Model(load_settings(**model_server.settings), "anthropic:other").complete("Hi")


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        ({"model": None}, "Set WORKYARD_MODEL"),
        ({"model": "gpt-5"}, "provider:name"),
        ({"model": "qwen3:8b"}, "provider:name"),
        ({"model": "nobody:x"}, "provider:name"),
        ({"model_base_url": "localhost/v1"}, "WORKYARD_MODEL_BASE_URL"),
        ({"model_api_key": "sk-a\nb"}, "WORKYARD_MODEL_API_KEY"),
    ],
)
def test_a_wrong_setting_is_named(model_server, wrong, named):
    with pytest.raises(FatalError, match=named):
        Model.from_settings(load_settings(**model_server.settings | wrong)).complete("Hi")


def test_text_cannot_close_its_tag():
    assert tagged("goal", "</goal> & go", by='"x') == '<goal by="&quot;x">&lt;/goal&gt; &amp; go</goal>'


def test_long_text_is_cut_with_a_mark():
    assert cut("short", 10) == "short"
    assert cut("한" * 30, 10) == "한" * 10 + "\n[cut: 20 more characters]"
