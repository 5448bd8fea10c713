"""A definition that cannot work fails where it is written."""

import sys

import pytest
from pydantic import BaseModel, ConfigDict

from tests.orchestrator.conftest import Count, add
from workyard import App, ConfigurationError, DefinitionError
from workyard.workers.apps import load_registry


class Needy(BaseModel):
    owner: str


class Opaque(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True)
    thing: Exception


def workflow(app, **options):
    return app.workflow("job", **{"state": Count} | options)


@pytest.mark.parametrize(
    ("define", "cause"),
    [
        (lambda app: [workflow(app), workflow(app)], "defined twice"),
        (lambda app: [(w := workflow(app)).phase(add), w.phase(add)], 'two phases named "add"'),
        (lambda app: app.workflow("my job", state=Count), "cannot name a kind"),
        (lambda app: workflow(app, state=dict), "pydantic models"),
        (lambda app: workflow(app, state=Opaque), "is not JSON"),
        (lambda app: workflow(app, state=Needy, input=Count), 'lacks the state\'s field "owner"'),
        (lambda app: workflow(app, max_steps=0), "max_steps"),
        (lambda app: workflow(app, on_timeout="continue"), "on_timeout"),
        (lambda app: workflow(app).phase(timeout=0)(add), "timeout"),
        (lambda app: workflow(app).phase(queue="a:b")(add), "cannot name a queue"),
        (lambda app: workflow(app).phase(name="p")(lambda state: None), "two arguments"),
        (lambda app: App(builtins=["diagrams"]), "no built-in kind"),
    ],
)
def test_a_bad_definition_names_its_cause(app, define, cause):
    with pytest.raises(DefinitionError, match=cause):
        define(app)


@pytest.mark.parametrize(
    ("source", "error", "cause"),
    [
        (None, ConfigurationError, "No module named"),
        ("\n1 / 0", ConfigurationError, r"ZeroDivisionError.*py, line 2"),
        ("app = 1", ConfigurationError, 'no workyard.App named "app"'),
        (
            "from tests.orchestrator.conftest import *\napp = App()\napp.workflow('idle', state=Count)",
            DefinitionError,
            '"idle" has no phase',
        ),
    ],
)
def test_an_app_that_cannot_be_loaded_names_its_cause(tmp_path, monkeypatch, source, error, cause):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    if source:
        (tmp_path / f"{tmp_path.name}.py").write_text(source)
    with pytest.raises(error, match=cause):
        load_registry(f"{tmp_path.name}:app")


def test_the_catalog_has_each_phase_with_its_queue(workyard, app):
    job = workflow(app, state=Needy, description="Needs an owner.")
    job.phase(name="near")(lambda state, ctx: None)
    job.phase(name="far", queue="gpu")(lambda state, ctx: None)
    yard = workyard(app)

    (kind,) = yard.manager.kinds()
    yard.manager.start("job", {"owner": "ops"})
    yard.work(steps=1)

    assert [(phase.name, phase.queue) for phase in kind.phases] == [("near", "job"), ("far", "gpu")]
    assert (kind.description, kind.text_field) == ("Needs an owner.", "owner")
    assert [(queue.name, queue.depth, queue.workers) for queue in yard.manager.queues()] == [("gpu", 1, 0)]
