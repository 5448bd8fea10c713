import pytest

from tests.apps.chat import app
from tests.harness.stepped import RealYard


@pytest.fixture
def yard(server):
    with RealYard(app, server) as made:
        yield made
