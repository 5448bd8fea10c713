"""Runs each page's Python examples in order, as one module, on a real server. CONTRIBUTING.md has the conventions."""

import inspect
import io
import os
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from types import ModuleType

import pytest

from tests.docs.pages import PAGES, ROOT, examples, name_of
from tests.harness.stepped import RealYard
from workyard import App, GeneralManager


@pytest.fixture
def run_page(request, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("WORKYARD_REDIS_URL", server.url)
    module = ModuleType("example")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    names = vars(module)

    def run_example(page, example):
        if file := re.match(r"# (\w+)\.py\n", example.code):  # so that a later example can import it
            monkeypatch.setitem(sys.modules, file[1], module)
        before, printed = dict(names), io.StringIO()
        names["print"] = partial(print, file=printed)
        with worker(names.get("app") or App(), server):
            exec(compile("\n" * example.line + example.code, str(page), "exec"), names)
        for name, value in list(names.items()):
            if value is before.get(name):
                continue
            if isinstance(value, GeneralManager):
                stack.callback(value.close)
            elif name.startswith("test_"):
                value(*map(request.getfixturevalue, inspect.signature(value).parameters))
        if example.output is not None:
            assert printed.getvalue() == example.output, f"{page}, line {example.line}"

    def run(page):
        if "WORKYARD_MODEL" in page.read_text("utf-8"):
            model_server = request.getfixturevalue("model_server")
            model_server.default = any_reply
            for name, value in model_server.settings.items():
                monkeypatch.setenv(f"WORKYARD_{name.upper()}", value)
        for example in examples(page):
            run_example(page, example)
        with RealYard(App(builtins=[]), server) as real:  # a bare manager would reach the yard of the page's own test
            assert [job.error for job in real.manager.list(status="failed").items] == []

    with ExitStack() as stack:
        yield run


@contextmanager
def worker(app, server):
    """Serve `app` from a thread, and finish the steps that are ready at the end."""
    yard, done = RealYard(app, server, lease=120), threading.Event()

    def work():
        with yard:
            while not done.wait(0.01):
                yard.advance(0)
            yard.work()

    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(work)
        try:
            yield
        finally:
            done.set()
            working.result()


def any_reply(request):
    """Text, or text in each required field of the schema that was asked for."""
    if not request.schema:
        return "A scripted reply."
    return dict.fromkeys(request.body["response_format"]["json_schema"]["schema"]["required"], "A scripted reply.")


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=name_of)
@pytest.mark.slow
def test_the_examples_of_a_page_run(page, run_page):
    run_page(page)


BROKEN_JOB = """```python
from pydantic import BaseModel
from workyard import App, GeneralManager
class Empty(BaseModel): ...
app = App(builtins=[])
app.workflow("broken", state=Empty).phase(name="only")(lambda state, ctx: ctx.renamed)
```
```python
manager = GeneralManager()
manager.start("broken", {})
```"""


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("```python\nfrom workyard import Renamed\n```", ImportError, "Renamed"),
        ("<!-- not run: -->\n```python\n1 / 0\n```", ZeroDivisionError, "zero"),
        ("```python\nprint(1)\n```\n```text output\n2\n```", AssertionError, "line 1"),
        ("```python\ndef test_it(workyard):\n    raise KeyError('ran')\n```", KeyError, "ran"),
        (BROKEN_JOB, AssertionError, "UNEXPECTED_ERROR"),
    ],
    ids=["a name is gone", "an exemption has no reason", "the output differs", "its test fails", "its job fails"],
)
def test_a_stale_example_is_caught(run_page, tmp_path, text, error, message):
    (page := tmp_path / "page.md").write_text(text)

    with pytest.raises(error, match=message):
        run_page(page)
