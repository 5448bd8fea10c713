import os
import signal
from contextlib import ExitStack, closing

import pytest

from tests.harness.fleet import Fleet
from tests.harness.ledger import FOLDER, Ledger
from tests.harness.server import Server

pytest_plugins = ["workyard.testing", "tests.harness.model_server"]

for name in [name for name in os.environ if name.startswith("WORKYARD_")]:
    del os.environ[name]  # a developer's own fleet must never be touched
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # the tests start hundreds of processes
# A shell ignores Ctrl-C for what it runs in the background, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests that are marked slow")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.fixture
def ledger(tmp_path, monkeypatch):
    monkeypatch.setenv(FOLDER, str(tmp_path))
    return Ledger(tmp_path)


@pytest.fixture
def server():
    with closing(Server()) as started:
        yield started


@pytest.fixture
def fleet(tmp_path, ledger):
    """`fleet("tests.apps.faults:app", lease=2)` gives a `Fleet` with a server and no worker yet."""
    with ExitStack() as stack:
        yield lambda app=None, **settings: stack.enter_context(closing(Fleet(tmp_path, app, **settings)))
