import pytest
from pydantic import BaseModel

from workyard import App


class Count(BaseModel):
    n: int = 0
    trail: list[str] = []


@pytest.fixture
def app():
    return App(builtins=[])


@pytest.fixture
def define(app):
    """Register the kind "job" with these functions as its phases."""

    def register(*phases, **options):
        workflow = app.workflow("job", **{"state": Count} | options)
        for phase in phases:
            workflow.phase(phase)
        return app

    return register


def add(state, ctx):
    state.n += 1


def double(state, ctx):
    state.n *= 2
