from contextlib import closing

import pytest

from tests.toolbox.bench import Bench


@pytest.fixture
def bench(server):
    with closing(Bench(server)) as made:
        yield made
