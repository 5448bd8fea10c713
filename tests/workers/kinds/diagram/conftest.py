from contextlib import closing

import pytest

from tests.harness.server import Server
from tests.workers.kinds.diagram.studio import Studio


@pytest.fixture(scope="module")
def shared_server():
    with closing(Server()) as server:
        yield server


@pytest.fixture
def studio(shared_server, monkeypatch):
    """`studio(**settings)` gives the diagram kind on a real server, in a namespace of its own."""
    opened = []

    def open_studio(**settings):
        opened.append(Studio(shared_server, monkeypatch, **settings))
        return opened[-1]

    yield open_studio
    for each in opened:
        each.close()
