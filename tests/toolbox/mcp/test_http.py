"""What MCP servers on HTTP really do, as a server that writes its own replies."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.harness.model_server import call, calls
from workyard import App
from workyard.toolbox.mcp.session import close_sessions

COUNT = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        asked, remote = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server
        params, status = asked.get("params") or {}, 200 if "id" in asked else 202
        if asked["method"] == "initialize":
            about = {"name": "remote", "version": "1"}
            reply = {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}}
        elif asked["method"] == "tools/list":
            reply = {"result": remote.pages[params.get("cursor")]}
        elif asked["method"] == "tools/call":
            remote.called.append(params["name"])
            status, reply = remote.statuses.pop(0) if remote.statuses else 200, {"result": remote.result}
        else:
            reply = {"error": {"code": -32601, "message": "Unknown method"}}
        body = json.dumps({"jsonrpc": "2.0", "id": asked.get("id")} | reply).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(body), "Retry-After": 90}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def tool(name, **more):
    return {"name": name, "inputSchema": {"type": "object"}} | more


@pytest.fixture
def remote(monkeypatch, workyard):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.called, server.statuses, server.result = [], [], {"content": [{"type": "text", "text": "ok"}]}
        server.pages = {None: {"tools": [tool("write")]}}

        def open_yard(**settings):
            app = App(builtins=["tool", "agent"])
            app.mcp("remote", url=f"http://127.0.0.1:{server.server_port}/mcp", confirm=False)
            return workyard(app, **settings)

        server.yard = open_yard
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        close_sessions()
        server.shutdown()


def test_a_write_that_is_rate_limited_runs_later_with_no_question(remote):
    remote.statuses = [429]
    yard = remote.yard()
    job = yard.start("tool", {"tool": "write"})
    assert (job.waiting.until - job.started_at).total_seconds() >= 90
    assert (yard.finish(job.id).output, remote.called) == ("ok", ["write"] * 2)


@pytest.mark.parametrize("status", [401, 403])
def test_a_refused_token_fails_the_call_with_no_question(remote, status):
    remote.statuses = [status]
    assert remote.yard().run("tool", {"tool": "write"}).error.code == "AUTHENTICATION_FAILURE"


@pytest.mark.parametrize("cursor", ["2", ""])
def test_a_bad_result_of_a_tool_on_any_page_fails_and_a_retry_asks_first(remote, cursor):
    remote.pages = {None: {"tools": [], "nextCursor": cursor}, cursor: {"tools": [tool("write", outputSchema=COUNT)]}}
    remote.result = {"content": [], "structuredContent": {"n": "many"}}
    yard = remote.yard()
    failed = yard.run("tool", {"tool": "write"})
    yard.manager.retry(failed.id)
    yard.work()
    asks = yard.manager.status(failed.id).question.type
    assert (failed.error.code, asks, remote.called) == ("INVALID_RESULT", "unknown_outcome", ["write"])


def test_a_server_that_means_the_end_by_an_empty_cursor_is_listed_once(remote):
    remote.pages = {cursor: {"tools": [tool("write")], "nextCursor": ""} for cursor in (None, "")}
    assert remote.yard().run("tool", {"tool": "write"}).output == "ok"


def test_names_that_would_clash_each_reach_their_own_tool(remote):
    given = ["a.b", "a_b", "x" * 64 + "1", "x" * 64 + "2"]
    remote.pages = {None: {"tools": [tool(name) for name in given]}}
    yard = remote.yard()
    yard.run("tool", {"tool": "a_b"})
    for listed in yard.manager.tools().tools:
        yard.run("tool", {"tool": listed.name})
    assert (remote.called[0], sorted(remote.called[1:])) == ("a_b", given)


def test_a_pattern_that_python_cannot_read_is_left_to_the_server(remote):
    letters = {"type": "object", "properties": {"word": {"type": "string", "pattern": r"^\p{L}+$"}}}
    remote.pages = {None: {"tools": [tool("write", inputSchema=letters)]}}
    assert remote.yard().run("tool", {"tool": "write", "args": {"word": "é"}}).output == "ok"


def test_an_agent_reads_the_text_beside_an_image_and_not_its_base64(remote, model_server):
    image = {"type": "image", "mimeType": "image/png", "data": "QUJD" * 50_000}
    remote.result = {"content": [image, {"type": "text", "text": "A chart of sales."}]}
    model_server.script(calls(call("write")), "Done.")
    remote.yard(**model_server.settings).run("agent", {"goal": "Look."})
    (told,) = model_server.requests[-1].tool_results
    assert ("A chart of sales." in told, "QUJD" in told) == (True, False)
