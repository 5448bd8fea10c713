import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.toolbox.bench import Bench
from workyard import App


def test_each_built_in_tool_exists_only_with_its_setting(monkeypatch, tmp_path):
    assert list(App(builtins=[]).toolbox.tools) == []
    monkeypatch.setenv("WORKYARD_WORKSPACE", str(tmp_path))
    assert list(App(builtins=[]).toolbox.tools) == ["read_file", "list_files", "write_file"]


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "work"
    (root / "notes").mkdir(parents=True)
    (tmp_path / "work-private").mkdir()
    (tmp_path / "work-private/secret.txt").write_text("secret")
    (root / "door").symlink_to(tmp_path / "work-private")
    (root / "dangling").symlink_to(tmp_path / "work-private/new.txt")
    (root / "loop").symlink_to("loop")
    (root / "shortcut").symlink_to("notes")
    return root


@pytest.fixture
def files(root, server, monkeypatch):
    monkeypatch.setenv("WORKYARD_WORKSPACE", str(root))
    with Bench(server) as bench:
        yield bench


def test_a_file_is_written_after_approval_and_read_back_the_same(files, root):
    job = files.call("write_file", path="shortcut/新/a.txt", content="one\r\ntwo ✓")
    assert not (root / "notes/新").exists()
    files.answer(job, "approve")
    assert files.output(files.call("read_file", path="notes/../notes/新/a.txt")) == "one\r\ntwo ✓"
    assert files.output(files.call("list_files", path="notes/新")) == ["notes/新/a.txt"]
    assert files.output(files.call("list_files")) == ["loop", "notes/", "shortcut/"]


def test_replacing_a_file_keeps_its_mode(files, root):
    (root / "run.sh").touch(0o700)
    files.answer(files.call("write_file", path="run.sh", content="true"), "approve")
    assert ((root / "run.sh").read_text(), (root / "run.sh").stat().st_mode & 0o777) == ("true", 0o700)


def test_no_path_leads_out_of_the_workspace(files, root):
    secret = root.parent / "work-private/secret.txt"
    for path in ["..", "../work-private/secret.txt", str(secret), "door/secret.txt", "dangling", "loop/../door/x"]:
        for tool, more in {"read_file": {}, "list_files": {}, "write_file": {"content": "x"}}.items():
            assert files.error(files.call(tool, path=path, **more)).code == "PATH_OUTSIDE_WORKSPACE", (tool, path)
    assert [(file.name, file.read_text()) for file in secret.parent.iterdir()] == [("secret.txt", "secret")]


def test_a_link_that_appears_while_a_person_decides_is_not_followed(files, root):
    job = files.call("write_file", path="later/a.txt", content="x")
    (root / "later").symlink_to(root.parent / "work-private")
    assert "outside the workspace" in files.answer(job, "approve").question.prompt
    assert not (root.parent / "work-private/a.txt").exists()


def test_what_cannot_be_read_is_explained(files, root):
    (root / "photo.png").write_bytes(b"\x89PNG\xff")
    os.mkfifo(root / "pipe")
    causes = {
        "photo.png": "not UTF-8",
        "pipe": "not a file",
        "notes": "not a file",
        "no": "No such",
        "a\0": "not a path",
    }
    for path, cause in (causes | {"loop": "symbolic links", "x" * 5000: "too long"}).items():
        message = files.error(files.call("read_file", path=path)).message
        assert cause in message
        assert str(root) not in message


def test_a_long_file_is_read_in_parts(files, root, monkeypatch):
    monkeypatch.setattr("workyard.toolbox.builtin.workspace.MAX_CHARACTERS", 4)
    (root / "long.txt").write_text("αβγδεζηθικ")
    assert files.output(files.call("read_file", path="long.txt", offset=4)) == "εζηθ\n[Cut here. Go on with offset=8.]"
    assert files.output(files.call("read_file", path="long.txt", offset=8)) == "ικ"


class SearXNG(BaseHTTPRequestHandler):
    """A query that is a number is the status to reply with."""

    def do_GET(self):
        address = urlsplit(self.path)
        query = parse_qs(address.query)
        text = query["q"][0]
        results = [{"title": f"{text} {n}", "url": f"https://example.org/{n}", "content": "…"} for n in range(9)]
        found = address.path == "/searx/search" and query["format"] == ["json"]
        self.send_response(404 if not found else int(text) if text.isdigit() else 200)
        self.end_headers()
        self.wfile.write(b"<html>" if text == "200" else json.dumps({"results": results}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def search(server, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), SearXNG) as engine:
        threading.Thread(target=engine.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("WORKYARD_SEARCH_URL", f"http://127.0.0.1:{engine.server_port}/searx/")
        with Bench(server, max_retries=0) as bench:
            bench.engine = engine
            yield bench
        engine.shutdown()


def test_a_search_returns_the_first_results(search):
    assert len(search.output(search.call("web_search", query="tea"))) == 5
    assert search.output(search.call("web_search", query="a&b=東", max_results=1)) == [
        {"title": "a&b=東 0", "url": "https://example.org/0", "snippet": "…"}
    ]


def test_a_search_that_fails_says_why(search):
    errors = {status: search.error(search.call("web_search", query=status)) for status in ("429", "503", "403", "200")}
    assert (errors["429"].code, errors["503"].category) == ("RATE_LIMIT_EXCEEDED", "transient")
    assert "search.formats" in errors["403"].message
    assert "did not reply with SearXNG's JSON" in errors["200"].message
    search.engine.shutdown()
    search.engine.server_close()
    assert search.error(search.call("web_search", query="tea")).code == "NETWORK_ERROR"
