"""A scripted OpenAI-compatible server on loopback, which the real client talks to.

    model_server.script(calls(call("WeatherTool", city="Oslo")), Fault(429), "Sunny.", {"some": "json"})
    yard = workyard(app, **model_server.settings)        # or fleet("tests.apps.x:app", **model_server.settings)

A reply is text, a dict (sent as JSON text), `calls(...)`, `Raw`, a `Fault`, or a function of the `Request` for one.
"""

import json
import re
import threading
from collections import deque
from contextlib import closing, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

KEY = "sk-scripted-0123456789abcdef"


@dataclass
class Request:
    body: dict
    headers: dict

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def text(self):
        """The text of all the messages."""
        return "\n".join(text_of(message) for message in self.messages)

    @property
    def tools(self):
        return [tool["function"]["name"] for tool in self.body.get("tools", [])]

    @property
    def tool_results(self):
        return [text_of(message) for message in self.messages if message["role"] == "tool"]

    @property
    def schema(self):
        """The name of the pydantic model that was asked for, if any."""
        return self.body.get("response_format", {}).get("json_schema", {}).get("schema", {}).get("title")

    @property
    def tokens(self):
        return len(json.dumps([self.messages, self.body.get("tools")], ensure_ascii=False)) // 4


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


@dataclass
class Fault:
    """An HTTP error. With `body` it is sent as it is, and a status of 0 drops the connection."""

    status: int
    message: str = "Scripted fault"
    headers: dict = field(default_factory=dict)
    body: str | None = None


@dataclass
class Calls:
    functions: tuple
    text: str | None = None


@dataclass
class Raw:
    """A message exactly as given, with the reason why it ended."""

    message: dict
    ending: str = "stop"


@dataclass
class Pieces:
    """Text as it is streamed. A function among the pieces is called there, and None breaks the reply off."""

    pieces: list


def call(name, /, **arguments):
    return {"name": name, "arguments": json.dumps(arguments)}


def calls(*functions, text=None):
    return Calls(functions, text)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(body, {name.lower(): value for name, value in self.headers.items()})
        reply = self.server.reply_to(request)
        if isinstance(reply, Fault):
            status, headers = reply.status, reply.headers
            text = reply.body or json.dumps({"error": {"message": reply.message}})
        elif body.get("stream"):
            return self._stream(request, reply)
        else:
            status, headers, text = 200, {}, json.dumps(_completion(request, reply))
        if status:
            with suppress(ConnectionError):  # the worker may have been killed
                self.send_response(status)
                for name, value in ({"Content-Type": "application/json"} | headers).items():
                    self.send_header(name, value)
                self.send_header("Content-Length", str(len(text.encode())))
                self.end_headers()
                self.wfile.write(text.encode())
        return None

    def _stream(self, request, reply):
        with suppress(ConnectionError):
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for chunk in chunks_of(request, reply):
                self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())

    def log_message(self, *_):
        pass


def chunks_of(request, reply):
    """Text comes by the word, and a call's arguments in two halves."""
    whole = _completion(request, reply)
    message, ending = whole["choices"][0]["message"], whole["choices"][0]["finish_reason"]

    def chunk(delta, ending=None):
        return whole | {"usage": None, "choices": [{"index": 0, "delta": delta, "finish_reason": ending}]}

    yield chunk({name: value for name, value in message.items() if name not in ("content", "tool_calls")})
    for piece in (
        reply.pieces if isinstance(reply, Pieces) else re.findall(r"\s*\S+\s*|\s+", message.get("content") or "")
    ):
        if piece is None:
            return
        if callable(piece):
            piece()
        else:
            yield chunk({"content": piece})
    for index, made in enumerate(message.get("tool_calls") or ()):
        text = made["function"].get("arguments")
        first, rest = (text[: len(text) // 2], text[len(text) // 2 :]) if isinstance(text, str) else (text, None)
        yield chunk({"tool_calls": [made | {"index": index, "function": made["function"] | {"arguments": first}}]})
        yield chunk({"tool_calls": [{"index": index, "function": {"arguments": rest}}]})
    yield chunk({}, ending)
    yield whole | {"choices": []}


def _completion(request, reply):
    if isinstance(reply, Pieces):
        reply = "".join(piece for piece in reply.pieces if isinstance(piece, str))
    if isinstance(reply, Raw):
        message = reply.message
    elif isinstance(reply, Calls):
        turn = len(request.messages)
        made = [{"id": f"call_{turn}_{n}", "type": "function", "function": f} for n, f in enumerate(reply.functions)]
        message = {"content": reply.text, "tool_calls": made}
    else:
        message = {"content": reply if isinstance(reply, str) else json.dumps(reply)}
    written = len(json.dumps(message)) // 4
    ending = reply.ending if isinstance(reply, Raw) else "tool_calls" if isinstance(reply, Calls) else "stop"
    return {
        "id": "scripted",
        "object": "chat.completion",
        "created": 0,
        "model": request.body["model"],
        "choices": [{"index": 0, "message": {"role": "assistant", **message}, "finish_reason": ending}],
        "usage": {
            "prompt_tokens": request.tokens,
            "completion_tokens": written,
            "total_tokens": request.tokens + written,
        },
    }


class ModelServer(ThreadingHTTPServer):
    """Gives the replies of `script` in order, and then `default`. `requests` holds all that it was asked."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.settings = {"model": "openai:scripted", "model_base_url": self.url, "model_api_key": KEY}
        self.reset()
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def reset(self):
        self.requests = []
        self.default = Fault(400, "The script has no more replies")
        self._replies = deque()

    def script(self, *replies):
        self._replies.extend(replies)

    def reply_to(self, request):
        with self._lock:
            self.requests.append(request)
            reply = self._replies.popleft() if self._replies else self.default
        return reply(request) if callable(reply) else reply

    def close(self):
        self.shutdown()
        self.server_close()


@pytest.fixture
def model_server():
    with closing(ModelServer()) as server:
        yield server
