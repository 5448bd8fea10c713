"""Run an app's jobs in a test: the real engine and its Lua, in this process, on fakeredis.

Put `pytest_plugins = ["workyard.testing"]` in conftest.py, and ask for the fixture `workyard`.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack

import pytest

from workyard.testing.yard import Yard

__all__ = ["Yard", "workyard"]


@pytest.fixture
def workyard() -> Iterator[Callable[..., Yard]]:
    """`yard = workyard(app)` gives a `Yard` with an empty Redis of its own, which is closed after the test."""
    with ExitStack() as stack:
        yield lambda app, **options: stack.enter_context(Yard(app, **options))
