from contextlib import ExitStack, closing

import pytest

from tests.apps.api import app
from tests.harness.api import Api
from tests.harness.stepped import RealYard


@pytest.fixture
def api_for(server):
    """`api_for(**settings)` gives a client of a new HTTP server. Its `yard` runs jobs when told to."""
    with ExitStack() as stack:

        def start(app=app, **settings):
            yard = stack.enter_context(RealYard(app, server, **settings))
            api = stack.enter_context(closing(Api(yard.manager)))
            api.yard = yard
            return api

        yield start


@pytest.fixture
def api(api_for):
    return api_for()


def refusal(response):
    """The status and code of a problem document, once its form is checked."""
    assert response.headers["content-type"] == "application/problem+json", response.text
    problem = response.json()
    assert problem["status"] == response.status_code
    assert problem["title"]
    assert problem["detail"]
    return response.status_code, problem["code"]
