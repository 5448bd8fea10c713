import asyncio
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest
import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.types import ToolAnnotations

from tests.harness.fleet import ROOT
from tests.harness.ledger import FOLDER, until
from tests.toolbox.bench import is_gone
from workyard import App, DefinitionError
from workyard.toolbox.mcp.session import close_sessions

COMMAND = [sys.executable, "-m", "tests.apps.tools_stdio"]


@pytest.fixture(autouse=True)
def _no_session_outlives_its_test():
    yield
    close_sessions()


@pytest.fixture
def stdio(ledger):
    return {"command": COMMAND, "env": {FOLDER: str(ledger.folder), "PYTHONPATH": str(ROOT)}}


def test_only_read_only_tools_run_unasked_and_nothing_is_cached_unasked(bench, stdio, ledger):
    bench.app.mcp("files", **stdio)
    assert [bench.output(bench.call("look")) for _ in range(2)] == ["echo", "echo"]
    assert bench.answer(bench.call("files_write"), "approve").status == "completed"
    assert len(ledger.read("served")) == 3
    lister, kept = ledger.read("server up")
    assert is_gone(lister["pid"])
    assert not is_gone(kept["pid"])


def test_a_cached_call_does_not_reach_the_server_and_a_write_is_not_cached(bench, stdio, ledger):
    bench.app.mcp("files", **stdio, cache=True, confirm=False)
    assert bench.output(bench.call("look")) == bench.output(bench.call("look", do="echo"))
    bench.call("files_write", do="write"), bench.call("files_write", do="write")
    assert [entry["do"] for entry in ledger.read("served")] == ["echo", "write", "write"]
    (key,) = bench.server.client.keys("workyard:cache:*")
    assert 7 * 86400 - 180 < bench.server.client.ttl(key) <= 7 * 86400


@pytest.mark.parametrize("group", [None, "disk"])
def test_a_capacity_is_shared_by_all_of_a_servers_tools(bench, stdio, group):
    bench.app.group("disk", capacity=5)
    bench.app.mcp("files", **stdio, capacity=1, group=group, prefix="my_", confirm=lambda tool, args: tool != "look")
    write, look = bench.call("my_files_write"), bench.call("my_look")
    assert (bench.status(look), bench.holders(group or "files")) == ("waiting_lock", [(write, "confirming")])
    bench.answer(write, "approve")
    assert (bench.status(look), bench.leftovers()) == ("completed", [])


def test_errors_pictures_and_bad_arguments_come_through(bench, stdio, ledger):
    bench.app.mcp("files", **stdio, capacity=1, tools=["look"])
    assert list(bench.app.toolbox.tools) == ["look"]
    assert bench.error(bench.call("look", do="fail")).message == 'Tool "look" failed: fail'
    assert bench.output(bench.call("look", do="draw"))[1] == {"type": "image", "data": "AA==", "mimeType": "image/png"}
    error = bench.error(bench.phase(lambda ctx: ctx.call_tool("look", {"do": 1})))
    assert (error.code, len(ledger.read("served")), bench.leftovers()) == ("INVALID_ARGUMENTS", 2, [])


def test_a_server_that_dies_in_a_write_leaves_the_outcome_to_a_person(bench, stdio):
    bench.app.mcp("files", **stdio, capacity=1, confirm=False)
    question = bench.question(bench.call("files_write", do="die"))
    assert (question.type, bench.leftovers()) == ("unknown_outcome", [])
    assert 'MCP server "files" failed' in question.prompt
    assert bench.output(bench.call("look")) == "echo"


def test_a_server_that_died_while_idle_is_started_again_without_a_question(bench, stdio, ledger):
    bench.app.mcp("files", **stdio, confirm=False)
    bench.call("look")
    os.kill(pid := ledger.wait_for("served")["pid"], signal.SIGKILL)
    until(lambda: is_gone(pid))
    assert bench.output(bench.call("files_write")) == "echo"


def test_a_server_that_no_longer_starts_is_a_clear_error_and_leaks_no_slot(bench, stdio, ledger):
    bench.app.mcp("files", **stdio, capacity=1)
    ledger.open_gate("broken")
    job = bench.call("files_write")
    bench.answer(job, "approve")
    error = bench.finish(job).error
    assert (error.code, bench.leftovers()) == ("MCP_UNAVAILABLE", [])
    assert 'MCP server "files" cannot be reached' in error.message


def test_a_call_that_times_out_keeps_its_slot_until_the_server_has_ended(bench, stdio, ledger):
    bench.app.mcp("files", **stdio, capacity=1, timeout=0.2)
    job = bench.call("look", do="hang")
    assert bench.manager.errors(job)[0].error_code == "MCP_TIMEOUT"
    until(lambda: not bench.leftovers(), "the slot to be freed")
    assert is_gone(ledger.read("server up")[-1]["pid"])


def test_a_busy_server_ends_when_the_process_that_started_it_is_killed(stdio, ledger):
    guard = ROOT / "toolbox/mcp/guard.py"
    guarded = f"[sys.executable, '-I', {str(guard)!r}, str(os.getpid()), *{COMMAND}]"
    parent = f"import os, subprocess, sys; subprocess.run({guarded})"
    with subprocess.Popen([sys.executable, "-c", parent], stdin=subprocess.PIPE, env=stdio["env"]) as process:
        process.stdin.write(b'{"id": 1, "method": "tools/call", "params": {"arguments": {"do": "hang"}}}\n')
        process.stdin.flush()
        try:
            server = ledger.wait_for("served")
        finally:
            process.kill()
    until(lambda: is_gone(server["pid"]) and is_gone(server["parent"]), "the server and its guard to end")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"command": "no-such-server --flag"}, "no-such-server: No such file"),
        ({"command": [sys.executable, "-c", "exit('No token.')"]}, "It said: No token."),
        ({"command": None}, "either `command` or `url`"),
        ({"command": None, "env": None, "url": "localhost:80"}, "http://"),
        ({"group": "disk"}, "unknown group"),
        ({"confirm": ["write"]}, "Its tools are: files.write, look"),
        ({"confirm": lambda args: True}, "a tool's name and its arguments"),
        ({"tools": "look"}, "list of names"),
        ({"tools": ["files.write"], "cache": True}, "no tool read-only"),
        ({"prefix": "my_"}, "Give it a `prefix`"),
    ],
)
def test_a_server_that_cannot_work_fails_at_import(stdio, options, cause):
    app = App(builtins=[])
    app.tool(name="my_look")(lambda: None)
    with pytest.raises(DefinitionError, match=cause):
        app.mcp("files", **stdio | options)


def test_an_app_can_be_imported_inside_a_running_loop(stdio):
    async def load():
        app.mcp("files", **stdio)

    app = App(builtins=[])
    asyncio.run(load())
    assert list(app.toolbox.tools) == ["look", "files_write"]


@pytest.fixture
def port(monkeypatch):
    """A port that stays ours, and refuses connections unless `serving`."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with reusable_socket(0) as reserved:
        yield reserved.getsockname()[1]


def reusable_socket(port):
    made = socket.socket()
    made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    made.bind(("127.0.0.1", port))
    return made


@contextmanager
def serving(port):
    server = MCPServer("sums", log_level="WARNING")

    @server.tool(annotations=ToolAnnotations(read_only_hint=True))
    async def add(a: int, b: int, ctx: Context) -> dict[str, int | str]:
        await ctx.report_progress(1, 2, "Carrying")
        return {"sum": a + b, "caller": ctx.request_context.request.headers["x-caller"]}

    web = uvicorn.Server(
        uvicorn.Config(server.streamable_http_app(), log_config=None, ws="none", timeout_graceful_shutdown=1)
    )
    with reusable_socket(port) as listener:
        thread = threading.Thread(target=web.run, args=([listener],))
        thread.start()
        try:
            until(lambda: web.started, "the MCP server to start")
            yield
        finally:
            web.should_exit = True
            thread.join()


def test_an_http_server_may_be_down_at_import_and_later(bench, port):
    def add(ctx):
        return ctx.call_tool("add", {"a": 1, "b": 2})

    bench.app.mcp("sums", url=f"http://127.0.0.1:{port}/mcp", headers={"X-Caller": "ada"}, capacity=1)
    early = bench.phase(add)
    assert (bench.status(early), bench.manager.errors(early)[0].error_code) == ("waiting", "MCP_UNAVAILABLE")
    with serving(port):
        assert bench.finish(early).output == {"sum": 3, "caller": "ada"}
        assert until(lambda: bench.events(early, "tool.log"))[0]["message"] == "Carrying"
    late = bench.finish(bench.phase(add))
    assert (late.error.code, bench.leftovers()) == ("MCP_UNAVAILABLE", [])
    with serving(port):
        bench.retry(late.id)
        assert bench.output(late.id)["sum"] == 3
        close_sessions()


def test_a_refusal_over_http_names_its_status_and_not_the_url(bench, port):
    with serving(port):
        bench.app.mcp("sums", url=f"http://127.0.0.1:{port}/wrong?token=secret")
        (error,) = bench.manager.errors(bench.phase(lambda ctx: ctx.call_tool("add")))
    assert error.error_message.endswith('MCP server "sums" cannot be reached: it replied 404 Not Found.')
