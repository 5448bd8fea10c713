"""What runs in a worker: the Celery app, the phase runner and the built-in kinds."""

import os
from typing import Any


def __getattr__(name: str) -> Any:
    """`celery -A workyard.workers` looks for `app`, which is built on demand from WORKYARD_APP."""
    if name != "app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from workyard.schemas.settings import load_settings
    from workyard.workers.apps import load_registry
    from workyard.workers.celery_app.app import make_celery

    os.environ.setdefault("FLOWER_ADDRESS", "127.0.0.1")  # Flower would bind every interface
    settings = load_settings()
    app = globals()["app"] = make_celery(load_registry(settings.app), settings)
    return app
