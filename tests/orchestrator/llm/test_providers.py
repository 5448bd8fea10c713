"""What providers really send: replies that are not whole, their own errors, and reasoning that must come back."""

import hashlib
import json

import pytest
from pydantic import BaseModel

from tests.harness.model_server import Fault, Raw, call
from workyard import App
from workyard.orchestrator.llm import Model
from workyard.schemas.errors import FatalError, TransientError
from workyard.schemas.settings import load_settings

GOAL = {"goal": "Tidy up."}


@pytest.fixture
def purged():
    return []


@pytest.fixture
def app(purged):
    app = App(builtins=["agent"])

    @app.tool(idempotent=True)
    def purge(folder: str, words: int = 0) -> str:
        purged.append(folder)
        return "gone " * words

    return app


@pytest.fixture
def model(model_server):
    return Model.from_settings(load_settings(**model_server.settings))


def purge_call(**more):
    return {"id": "a", "type": "function", "function": call("purge", folder="/data")} | more


def refusing(status, **error):
    return Fault(status, body=json.dumps({"error": {"message": "No."} | error}))


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        (Raw({"content": "First, back"}, "length"), "MODEL_REPLY_CUT_OFF"),
        (Raw({"content": None, "tool_calls": [purge_call()]}, "length"), "TOOL_CALL_CUT_OFF"),
        (Raw({"content": None, "refusal": "I will not."}), "MODEL_REFUSED"),
        (Raw({"content": "Well,"}, "content_filter"), "MODEL_REFUSED"),
    ],
)
def test_a_reply_that_is_not_whole_fails_the_job_is_paid_for_and_is_asked_again_on_retry(
    workyard, app, model_server, purged, reply, code
):
    model_server.script(reply, "Done.")
    yard = workyard(app, **model_server.settings)
    failed = yard.run("agent", GOAL)
    assert (failed.error.code, purged, yard.manager.status(failed.id).usage.model_calls) == (code, [], 1)
    assert yard.finish(yard.manager.retry(failed.id).id).output == {"answer": "Done."}


def test_json_that_is_cut_off_is_asked_for_again(model, model_server):
    class Count(BaseModel):
        n: int

    model_server.script(Raw({"content": '{"n": 1'}, "length"), {"n": 12})
    assert model.structured(Count, "Count.").n == 12


def test_a_large_budget_limits_the_reply_unless_the_models_own_limit_is_lower(model, model_server):
    model.limit(max_tokens=50_000)
    model_server.script("One", refusing(400, message="max_tokens is too large"), "Two")
    assert [model.complete("Hi"), model.complete("Hi")] == ["One", "Two"]
    first, _, unlimited = (request.body.get("max_completion_tokens") for request in model_server.requests)
    assert (49_900 < first < 50_000, unlimited) == (True, None)


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        (refusing(429, code="insufficient_quota"), "QUOTA_EXCEEDED"),
        (refusing(400, code="context_length_exceeded"), "CONTEXT_TOO_LONG"),
        (refusing(400, code=400, type="exceed_context_size_error"), "CONTEXT_TOO_LONG"),
    ],
)
def test_a_providers_own_code_says_that_waiting_will_not_help(model, model_server, fault, code):
    model_server.script(fault)
    with pytest.raises(FatalError) as raised:
        model.complete("Hi")
    assert raised.value.code == code


def test_a_wait_in_milliseconds_is_honoured(model, model_server):
    model_server.script(Fault(429, headers={"retry-after-ms": "1500", "retry-after": "2"}))
    with pytest.raises(TransientError) as raised:
        model.complete("Hi")
    assert raised.value.retry_after == 1.5


def test_arguments_may_be_an_object_and_reasoning_comes_back_with_its_call(workyard, app, model_server, purged):
    signed = {"google": {"thought_signature": "signed"}}
    made = purge_call(extra_content=signed, function={"name": "purge", "arguments": {"folder": "/data"}})
    model_server.script(Raw({"content": None, "reasoning_content": "Hm.", "tool_calls": [made]}, "tool_calls"), "Done.")
    assert workyard(app, **model_server.settings).run("agent", GOAL).status == "completed"
    (again,) = (message for message in model_server.requests[1].messages if message["role"] == "assistant")
    assert (purged, again["reasoning_content"], again["tool_calls"][0]["extra_content"]) == (["/data"], "Hm.", signed)


def as_claude(request, content):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "m", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage}
    if not request.body.get("stream"):
        return Fault(200, body=json.dumps(message | {"content": content, "stop_reason": "end_turn"}))
    events = [{"type": "message_start", "message": message}]
    for index, block in enumerate(content):
        empty, delta = {
            "text": ({"text": ""}, {"type": "text_delta", "text": block.get("text")}),
            "thinking": ({"signature": ""}, {"type": "signature_delta", "signature": block.get("signature")}),
            "tool_use": ({"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block.get("input"))}),
        }[block["type"]]
        events += [
            {"type": "content_block_start", "index": index, "content_block": block | empty},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    events += [
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]
    body = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return Fault(200, headers={"Content-Type": "text/event-stream"}, body=body)


@pytest.mark.parametrize("words", [0, 900], ids=["reminded", "summarised"])
def test_claudes_thinking_comes_back_only_after_the_history_that_it_followed(workyard, app, model_server, words):
    turns, returned = [], []

    def signature(body, messages):
        return hashlib.sha256(json.dumps([body["system"], body["tools"], messages]).encode()).hexdigest()

    def claude(request):
        body, content = request.body, [{"type": "text", "text": "Done."}]
        for n, message in enumerate(body["messages"] if "tools" in body else ()):
            for block in (b for b in message["content"] if isinstance(b, dict) and b["type"] == "thinking"):
                if block["signature"] != signature(body, body["messages"][:n]):
                    return Fault(400, "Invalid signature in thinking block")
                returned.append(block)
        if "tools" in body and len(turns) < 6:
            turns.append({"folder": str(words * len(turns)), "words": words})
            thought = {"type": "thinking", "thinking": "", "signature": signature(body, body["messages"])}
            content = [thought, {"type": "tool_use", "id": f"t{len(turns)}", "name": "purge", "input": turns[-1]}]
        return as_claude(request, content)

    model_server.default = claude
    settings = model_server.settings | {"model": "anthropic:scripted", "model_context_tokens": 5000}
    result = workyard(app, **settings).run("agent", GOAL)
    edited = "Summarise this history" if words else "same calls twice"
    assert (result.output, bool(returned)) == ({"answer": "Done."}, True)
    assert any(edited in json.dumps(request.body) for request in model_server.requests)
