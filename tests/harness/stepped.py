"""A `Yard` on a real server: the real Lua engine, with a worker and a clock that move only when told to."""

from workyard.schemas.settings import load_settings
from workyard.store.connection import connect
from workyard.testing import Yard


class RealYard(Yard):
    def __init__(self, app, server, **settings):
        loaded = load_settings(redis_url=server.url, **settings)
        self._open(app, connect(loaded), loaded)
