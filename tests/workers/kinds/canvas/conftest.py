import sys
from types import SimpleNamespace

import pytest
from celery import _state

from tests.apps import celery_tasks
from tests.harness.ledger import until
from tests.harness.stepped import RealYard
from workyard import App


@pytest.fixture(autouse=True)
def _restore_the_current_app(monkeypatch):
    monkeypatch.setattr(_state._tls, "current_app", _state._tls.current_app)


@pytest.fixture
def celery(server, ledger):
    """The user's app, with the test's server for a broker and no result backend."""
    with celery_tasks.make_celery(server.url) as app:
        yield app


@pytest.fixture
def t(celery):
    """Its tasks."""
    return SimpleNamespace(**{name: task for name, task in celery.tasks.items() if "." not in name})


@pytest.fixture
def app(celery):
    return App(builtins=(), celery=celery)


@pytest.fixture
def open_yard(app, server):
    """For a test that first adds tasks or kinds."""
    opened = []
    yield lambda: opened.append(RealYard(app, server)) or opened[-1]
    for yard in opened:
        yard.close()
    assert not server.client.exists("celery"), "A message reached the user's broker."


@pytest.fixture
def yard(open_yard):
    return open_yard()


def get(yard, signature, *args, **kwargs):
    job = yard.manager.start_canvas(signature, args, kwargs)
    yard.finish(job.id)
    return yard.manager.canvas_result(job.id)


def calls(ledger):
    return [entry["task"] for entry in ledger.read("call")]


def celery_worker(fleet, url):
    """An ordinary one, of the same tasks."""
    command = [sys.executable, "-m", "celery", "-A", celery_tasks.__name__, "worker", "-c1", "--without-mingle"]
    worker = fleet.spawn([*command, "--without-gossip"], {celery_tasks.URL: url})
    until(lambda: fleet.ledger.read("ready", pid=worker.pid), "Celery's worker to start", 90)
    return worker
